#pragma once

#include <set>

#include "hsa/image.h"
#include "hsa/new_vmem.h"
#include "replay/memory/rebuilt_memory.h"

namespace hsarr::replay {

// Makes a recorded call again from its row in the table of functions, with handles translated.
class Calls {
 public:
  Calls(Context& context, RebuiltMemory& memory) : context_(context), memory_(memory) {}

  // Whether replay() does anything with the function, and whether the GPU's work must catch up first.
  static bool reissues(const Function& function);
  static bool touches_memory(const Function& function);

  // Returns a divergence if the call fails but had succeeded. Throws Stop if later work depends on it.
  std::optional<Finding> replay(const Function& function, Event event);

  // Whether some memory of the vmem calls has been used, and now keeps its bytes where no address leads.
  bool has_unmapped_memory() const;

 private:
  // A call's arguments for this process, and the memory that they point to.
  struct Prepared {
    Arguments arguments{};
    std::vector<Bytes> data;
    MappedMemory view;
  };

  std::optional<Prepared> prepare(const Function& function, schema::Call::Reader call);
  bool translate_list(const Function& function, size_t position, Prepared& prepared);
  void bind_outputs(const Function& function, schema::Call::Reader call, const Prepared& prepared);
  void reserve(Range range);
  void replay_vmem(const Function& function, schema::Call::Reader call);
  void wipe_new_vmem(const Function& function, schema::Call::Reader call, const Prepared& prepared);
  void replay_image_life(const Function& function, schema::Call::Reader call);
  std::optional<Finding> replay_transfer(const Function& function, Event event);
  Prepared require_prepared(const Function& function, schema::Call::Reader call);

  Context& context_;
  Runtime& runtime_ = context_.runtime;
  RebuiltMemory& memory_;
  ImageShapes images_;
  NewVmem new_vmem_;
  std::map<uint64_t, RangeSet> mappings_of_;  // By handle, from its first mapping until it is released.
  std::set<FunctionId> refused_;              // Those that the debug log has named.
  struct Reservation {
    Range range;
  };
  std::map<uint64_t, Reservation> unplaced_;      // Reservations of plain host memory; see replay_vmem().
  std::map<uint32_t, uint32_t> transfer_status_;  // By thread, until the recorded call returns.
};

}  // namespace hsarr::replay

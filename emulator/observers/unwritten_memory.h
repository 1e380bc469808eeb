#pragma once

// What nothing has written of VRAM, and where such values have gone, from one dispatch to the next.

#include <set>

#include "emulator/observers/allocations.h"
#include "emulator/observers/search.h"
#include "emulator/observers/unknown_bytes.h"

namespace hsarr::isa {

// The read that first took a value that nothing wrote.
struct Origin {
  Subject subject;
  u64 pc = 0;
  std::array<u32, 3> workgroup{};
  u32 thread = 0;
  std::string_view operation;
  Space space = Space::global;
  u64 address = 0;  // Or the number of a register, with kVectorRegisters added to a scalar one's.

  void describe(Flaw& flaw) const;
};

class UnwrittenMemory {
 public:
  explicit UnwrittenMemory(const CheckRequest& request);

  // Each brings `bytes` up to date with the transfers, and may find that some took unknown values out.
  void start_dispatch(u64 correlation, FlawLog& log);
  void end_dispatch(u64 correlation, FlawLog& log);

  // The dispatch waits for something, so it may see what is written while it runs.
  void let_wait(u64 correlation);
  // A running dispatch uses a buffer that was made after its submission.
  void use_early(const Allocation& buffer) { used_early_.insert(buffer.address); }

  // These bytes are a result of that dispatch or copy.
  void judge_result(Range range, const Subject& taker, FlawLog& log, bool is_all_read = true);

  u32 add(const Origin& origin);
  const Origin& origin(u32 number) const { return origins_[number]; }
  size_t origins() const { return origins_.size(); }

  UnknownBytes bytes;

 private:
  void apply_up_to(u64 end, FlawLog& log);

  const CheckRequest& request_;
  u64 applied_ = 0;
  std::set<std::pair<u64, u64>> unfinished_;  // Each dispatch's transfers_before, and its correlation.
  std::set<u64> used_early_;
  std::vector<Origin> origins_{1};
};

}  // namespace hsarr::isa

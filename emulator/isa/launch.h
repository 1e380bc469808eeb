#pragma once

// What goes into a dispatch and what comes out, in terms that the queues and the engine know too.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "hsa/targets.h"

namespace hsarr::isa {

constexpr uint64_t kLdsAperture = uint64_t{1} << 48;
constexpr uint64_t kScratchAperture = uint64_t{2} << 48;

// Fine-grained memory is coherent while a kernel runs. It is local if it is the VRAM of the GPU that uses it.
enum class Grain : uint8_t { coarse, fine_local, fine_remote };

// GPU addresses [address, address + size) and the host bytes behind them.
struct Mapping {
  uint64_t address = 0;
  uint64_t size = 0;
  std::byte* host = nullptr;
  bool writable = true;
  Grain grain = Grain::coarse;
  bool is_exclusive = false;  // Nothing but this process's kernels may change it while one of them runs.
};

// The GPU's page table. What it returns stays valid until the running call of Dispatch::run returns.
// Several threads may search it at once.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;
  virtual std::optional<Mapping> find(uint64_t address) const = 0;
};

// The counters of a GPU's global wave sync. They outlive a dispatch, since one kernel sets them up for the next.
struct WaveSyncResource {
  uint32_t count = 0;
  uint32_t releases = 0;
};
HSARR_FIELDS(WaveSyncResource, count, releases);
using WaveSync = std::array<WaveSyncResource, 64>;

class Observer;
class Workgroup;

// Something that looks on while a kernel runs; see execute/observer.h.
struct Observation {
  enum class Detail {
    global_memory,  // Accesses to that, fences and inexact steps. Arithmetic keeps its speed.
    everything,
  };
  Detail detail = Detail::everything;
  std::function<std::unique_ptr<Observer>(const Workgroup&)>
      make_observer;  // For each workgroup as it starts, on any thread.
};

struct Launch {
  Processor gpu = kDefaultProcessor;
  uint64_t kernel_object = 0;
  uint64_t kernarg_address = 0;
  std::array<uint32_t, 3> grid{1, 1, 1};  // In work-items.
  std::array<uint32_t, 3> workgroup{1, 1, 1};
  uint32_t group_segment_size = 0;
  uint32_t private_segment_size = 0;
  uint64_t packet_address = 0;
  uint64_t queue_address = 0;  // Of the amd_queue_t.
  uint64_t dispatch_id = 0;
  uint32_t doorbell_id = 0;
  // Called, on any thread, when a wave interrupts the host. The device library has by then stored an event's id in its
  // mailbox, and passes the low bits of that id.
  std::function<void(uint32_t)> interrupt;
  WaveSync* wave_sync = nullptr;  // Without it, the instructions that use it are illegal.

  unsigned threads = 1;
  std::vector<Observation> observations;
  // With a seed, the kernel meets stale registers, LDS and private memory, another order, and other last bits.
  std::optional<uint64_t> chaos;
  bool follows_calls = false;   // Each wave's are noted, as they are for an observer of everything.
  bool looks_for_rest = false;  // See Dispatch::rest. Waves that wait for a time are then not kept to the host's.
};

enum class Space : uint8_t { global, lds, private_memory, registers };

// Where a wave is.
struct Place {
  uint64_t pc = 0;
  std::array<uint32_t, 3> workgroup{};
  uint32_t thread = 0;  // Flat index in the workgroup of the lane concerned, else of the first active one.
  std::string operation;
  std::vector<uint64_t> callers;  // The calls that led there, the latest first, if an observer saw everything.
  uint64_t ticks = 0;             // The workgroup's clock showed at least this.
};
HSARR_FIELDS(Place, pc, workgroup, thread, operation, callers, ticks);

// What some registers hold in one lane, the lowest first.
struct OperandValue {
  std::string name;
  std::vector<uint32_t> words;
};
HSARR_FIELDS(OperandValue, name, words);

struct Stop {
  enum class Kind { memory_fault, trap, illegal_instruction, unimplemented_instruction, out_of_host_memory };
  Kind kind = Kind::memory_fault;
  Place place;
  uint64_t address = 0;  // Of a memory fault.
  bool is_write = false;
  uint32_t trap_id = 0;
  std::vector<OperandValue> operands;  // Those that the instruction reads.
};

struct WaveState {
  Place place;
  bool at_barrier = false;
};
HSARR_FIELDS(WaveState, place, at_barrier);

struct AddressRange {
  uint64_t address = 0;
  uint64_t size = 0;
};
HSARR_FIELDS(AddressRange, address, size);

void normalise(std::vector<AddressRange>& ranges);                                // Sorts and merges.
void append_range(std::vector<AddressRange>& ranges, const AddressRange& range);  // Merges now and then.

// An operation whose results a GPU may give otherwise than the emulator does.
struct Inexact {
  enum class Cause {
    approximation,  // The manuals do not give its last bits.
    order_of_sums,  // An atomic that may add floats, whose rounding depends on which wave comes first.
    order,          // An atomic that tells a wave what the earlier ones did.
  };
  std::string operation;
  Cause cause = Cause::approximation;
  bool is_wide = false;  // It works on 64 bits.
  bool operator==(const Inexact&) const = default;
};
HSARR_FIELDS(Inexact, operation, cause, is_wide);

// A dispatch whose waves all wait for someone else.
struct Rest {
  bool is_stuck = false;  // They repeat themselves exactly. Otherwise they poll, but may be counting or working too.
  bool stores = false;
  std::vector<AddressRange> polled;  // As far as they read past the caches.
};

}  // namespace hsarr::isa

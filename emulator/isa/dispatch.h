#pragma once

// All that the queues know of the instruction set: give it a launch and the GPU's memory, and it runs the kernel.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace hsarr::isa {

enum class Gpu { gfx900, gfx906, gfx908, gfx90a, gfx942, gfx1030, gfx1100 };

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
using WaveSync = std::array<WaveSyncResource, 64>;

struct Launch {
  Gpu gpu = Gpu::gfx90a;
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
  bool track_accesses = false;
  bool track_nans = false;
  // With a seed, the kernel meets stale registers, LDS and private memory, another order, and other last bits.
  std::optional<uint64_t> chaos;
  bool looks_for_rest = false;  // See Dispatch::rest. Waves that wait for a time are then not kept to the host's.
};

// Where a wave is.
struct Place {
  uint64_t pc = 0;
  std::array<uint32_t, 3> workgroup{};
  uint32_t thread = 0;  // Flat index in the workgroup of the lane concerned, else of the first active one.
  std::string operation;
};

struct Stop {
  enum class Kind { memory_fault, trap, illegal_instruction, unimplemented_instruction, out_of_host_memory };
  Kind kind = Kind::memory_fault;
  Place place;
  uint64_t address = 0;  // Of a memory fault.
  bool is_write = false;
  uint32_t trap_id = 0;
};

struct WaveState {
  Place place;
  bool at_barrier = false;
};

struct AddressRange {
  uint64_t address = 0;
  uint64_t size = 0;
};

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

// Sorted, merged ranges of global memory. Atomics include the coherent (glc, sc1) loads and stores that the compiler
// emits for atomic and volatile accesses.
struct Accesses {
  std::vector<AddressRange> reads, writes, atomic_reads, atomic_writes;
  bool fenced = false;  // Some wave wrote back or invalidated the caches, as a fence beyond its workgroup does.
  std::vector<Inexact> inexact;  // Those that ran, each once, by name.
};

// A NaN that an operation made from other values, and that then reached memory.
struct NanBirth {
  Place place;
  uint64_t stored_at = 0;
};

// A dispatch whose waves all wait for someone else.
struct Rest {
  bool is_stuck = false;  // They repeat themselves exactly. Otherwise they poll, but may be counting or working too.
  bool stores = false;
  std::vector<AddressRange> polled;  // As far as they read past the caches.
};

// One kernel launch in progress. One thread at a time may use it.
class Dispatch {
 public:
  enum class State {
    running,
    waiting,  // Every wave only polls memory: the caller may sleep briefly before it goes on.
    finished,
    stopped,
  };

  Dispatch(const Launch& launch, const AddressSpace& memory);
  ~Dispatch();

  // Runs for a few milliseconds at most, so that other queues and changes to the page table get their turn.
  State run();

  // What the waves have come to since the last look_again(). run() returns at the round that shows it.
  const std::optional<Rest>& rest() const;
  // Call when memory may have changed. Polling waves that would see no change stay at rest, unless `insist` is set.
  void look_again(bool insist);
  // Whether anything was stored since the last call.
  bool take_stores();

  const Stop& stop() const;
  std::vector<WaveState> waves() const;
  Accesses accesses() const;
  std::optional<NanBirth> first_nan() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hsarr::isa

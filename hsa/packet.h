#pragma once

// What the 64 bytes of an AQL packet mean.

#include <hsa/hsa.h>

#include <array>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/range.h"

namespace hsarr {

bool condition_holds(uint32_t condition, int64_t value, int64_t compare_to);  // Of an hsa_signal_condition_t.

// Something that an operation waits for.
struct Dependency {
  uint64_t signal = 0;
  uint32_t condition = HSA_SIGNAL_CONDITION_EQ;
  int64_t value = 0;
  int64_t mask = -1;

  bool met_by(int64_t signal_value) const { return condition_holds(condition, signal_value & mask, value); }
};

// All the dependencies of one operation.
struct Gate {
  std::vector<Dependency> dependencies;
  bool any = false;  // One is enough.

  template <typename ValueOf>
  bool is_open(ValueOf value_of) const {
    const auto met = [&](const Dependency& dependency) { return dependency.met_by(value_of(dependency.signal)); };
    return dependencies.empty() ||
           (any ? std::ranges::any_of(dependencies, met) : std::ranges::all_of(dependencies, met));
  }
};

class Packet {
 public:
  enum class Kind { dispatch, agent_dispatch, barrier_and, barrier_or, barrier_value, pm4, unknown_vendor, malformed };

  Packet() = default;
  explicit Packet(ByteView bytes) : words_(value_at<decltype(words_)>(bytes)) {}

  ByteView bytes() const { return bytes_of(words_); }
  Kind kind() const;
  std::string_view kind_name() const;
  bool is_barrier() const;
  uint16_t header() const { return static_cast<uint16_t>(words_[0]); }
  bool has_barrier_bit() const { return (header() >> HSA_PACKET_HEADER_BARRIER & 1) != 0; }
  unsigned acquire_scope() const {
    return header() >> HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE & 3;
  }  // hsa_fence_scope_t
  unsigned release_scope() const { return header() >> HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE & 3; }
  uint64_t completion_signal() const { return words_[7]; }
  Gate gate() const;
  hsa_kernel_dispatch_packet_t dispatch() const { return value_at<hsa_kernel_dispatch_packet_t>(bytes()); }
  uint64_t kernarg_address() const { return words_[5]; }
  Range pm4_commands() const;

  void set_correlation(uint64_t number) { words_[6] = number; }  // A dispatch's reserved2, as profilers use it.
  void set_completion_signal(uint64_t signal) { words_[7] = signal; }

  template <typename Translate>
  void translate_dependencies(Translate translate) {
    for (size_t i = 1; i <= dependency_slots(); ++i) {
      if (words_[i] != 0) words_[i] = translate(words_[i]);
    }
  }

  // A barrier that does no work, with this packet's barrier bit, fences and completion signal.
  Packet hollowed() const;

  // Makes it leave what was written where the CPU can see it, and not in the GPU's cache.
  void release_to_system();

  // Stores it in a ring, header last, as a producer must.
  void publish(void* slot) const;

 private:
  size_t dependency_slots() const;

  std::array<uint64_t, 8> words_{};
};

}  // namespace hsarr

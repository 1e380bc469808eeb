#pragma once

// The structures that ROCr's newest calls take in arrays, as its hsa_ext_amd.h lays them out. The installed headers may
// be older than they are.

#include <hsa/hsa_ext_amd.h>

#include <array>

#include "capture/calls/handlers.h"

namespace hsarr::capture {

constexpr uint16_t kDescriptorVersion = 1;  // Of each of these.

// hsa_amd_queue_create_desc_t
struct QueueDescriptor {
  static constexpr uint16_t kInVram = 3;  // Flags: the ring, and the structure with the indices.
  static constexpr uint8_t kCompute = 0;

  uint16_t version;
  uint16_t flags;
  uint8_t engine;
  std::array<uint8_t, 3> reserved;
  uint32_t ring_bytes;
  uint32_t priority;
  uint64_t callback;
  uint64_t callback_data;
  uint64_t result;  // The queue; 0 if this one failed.

  // Of a compute queue.
  uint64_t compute_unit_mask;
  uint32_t type;
  uint32_t private_segment_size;
  uint32_t compute_unit_bits;
  std::array<uint8_t, 36> rest;
};
static_assert(sizeof(QueueDescriptor) == 96);

// hsa_amd_signal_create_desc_t
struct SignalDescriptor {
  static constexpr uint16_t kInVram = 1;

  uint16_t version;
  uint16_t flags;
  uint32_t reserved;
  int64_t initial_value;
  uint64_t attributes;
  std::array<uint64_t, 2> consumers;
  uint64_t result;  // The signal; 0 if this one failed.
  std::array<uint8_t, 16> rest;
};
static_assert(sizeof(SignalDescriptor) == 64);

// hsa_amd_memory_copy_op_t. With entries, `source`, `destination_agent`, `destination` and `size` point to lists of
// that length; but a broadcast has one source and one size.
struct CopyDescriptor {
  enum class Type : uint16_t { linear, broadcast, swap, indirect_source, indirect_destination, indirect, rectangle };

  // An entry of a rectangle's lists of sources and destinations. Its sizes are hsa_dim3_t.
  struct Corner {
    hsa_pitched_ptr_t memory;
    hsa_dim3_t offset;
  };

  uint16_t version;
  Type type;
  uint16_t entries;
  uint16_t traffic_class;
  uint64_t completion;
  uint64_t source;
  uint64_t source_agent;
  uint64_t destination_agent;
  uint64_t destination;
  uint64_t size;
  uint64_t second_size;  // Of the destination, in a swap with no entries.

  uint16_t wait_function;  // If not 0, the engine first polls a word of memory.
  std::array<uint8_t, 30> wait;
  uint16_t signal_operation;  // If not 0, it then changes one.
  std::array<uint8_t, 30> rest;
};
static_assert(sizeof(CopyDescriptor) == 128);

// An array of the program's. Empty if it is not all there, or is too long to be meant.
template <typename Item>
std::vector<Item> read_array(uint64_t address, uint64_t count) {
  constexpr uint64_t kMaxCount = 1 << 20;
  std::vector<Item> items(count <= kMaxCount ? count : 0);
  const Range range = Range::of(address, items.size() * sizeof(Item));
  if (items.empty() || try_access(range, [&] { std::memcpy(items.data(), pointer_to(address), range.size()); })) {
    return items;
  }
  return {};
}

// Empty too if the first is of another version, which may have another size.
template <typename Descriptor>
std::vector<Descriptor> read_descriptors(uint64_t address, uint64_t count) {
  if (read_array<uint16_t>(address, 1) != std::vector{kDescriptorVersion}) return {};
  return read_array<Descriptor>(address, count);
}

inline void note_unknown_descriptors(Recording& recording, const Call& call) {
  recording.log.note(schema::Note::Kind::UNREPLAYABLE,
                     "The program gave " + std::string(call.function().name) +
                         " a descriptor that is newer than hsarr; use a newer hsarr.");
}

// Passes a call on with these copies in place of the program's descriptors, and logs it. Then calls adopt(recording,
// descriptor) for each whose `result` the runtime has set, as it may though the call fails, and gives the program the
// results.
template <typename Descriptor, typename Adopt>
void record_creations(Recorder& recorder, Call& call, std::vector<Descriptor>& copies, Adopt adopt) {
  for (Descriptor& copy : copies) copy.result = 0;
  Arguments arguments = call.arguments();
  if (!copies.empty()) arguments[*call.function().position_of("descs")] = as_word(copies.data());
  call.forward(arguments);
  recorder.record([&](Recording& recording) {
    recording.log.add(call);
    if (copies.empty() && call.succeeded()) note_unknown_descriptors(recording, call);
    for (Descriptor& copy : copies) {
      if (copy.result != 0)
        copy.version == kDescriptorVersion ? adopt(recording, copy) : note_unknown_descriptors(recording, call);
    }
  });
  for (size_t i = 0; i < copies.size(); ++i) pointer_to<Descriptor>(call["descs"])[i].result = copies[i].result;
}

}  // namespace hsarr::capture

#pragma once

#include "emulator/isa/ops/memory/transfer.h"

namespace hsarr::isa {

// Four scalar registers that say where a buffer is and how it is laid out.
struct BufferDescriptor {
  BufferDescriptor(Processor gpu, const Wave& wave, unsigned first_register);

  u64 base;
  u32 stride;
  u32 records;
  u32 format_word;   // The fourth register.
  u32 data_format;   // Zero if no buffer is bound.
  u32 swizzle_size;  // How many bytes of a record stay together. Zero if the buffer is not swizzled.
  bool adds_lane_to_index;
};

// Where each lane finds `size` bytes that are `skip` bytes into its element. A lane that is out of range gets kNowhere.
// They need route_anywhere. Gives false if a lane's dwords may lie apart, or only some of them are in range.
bool buffer_addresses(const Instruction& in, const Gang& gang, u32 skip, u32 size, Addresses& addresses);

}  // namespace hsarr::isa

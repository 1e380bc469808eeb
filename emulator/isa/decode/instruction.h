#pragma once

// A decoded instruction. Differences between GPUs and formats end here.

#include <array>
#include <string_view>

#include "emulator/isa/decode/opcodes.h"
#include "emulator/isa/decode/semantics.h"

namespace hsarr::isa {

// Scalar registers, numbered as gfx10 does.
constexpr u16 kVcc = 106;
constexpr u16 kFirstTrapTemporary = 108;
constexpr u16 kWaveNumber = kFirstTrapTemporary + 8;  // On gfx12, in bits 25 to 29.
constexpr u16 kM0 = 124;
constexpr u16 kExec = 126;
constexpr u16 kDiscard = 128;  // Takes what is written to `null`.
constexpr u16 kScalarRegisters = kDiscard + 16;

// Vector registers. Behind the last there is room for the widest operand, so no index that decodes needs a check.
constexpr u16 kFirstAccumulator = 256;
constexpr u16 kSpareVector = 512;
constexpr u16 kLdsDirectVector = kSpareVector + 2;  // Holds the operand `lds_direct`.
constexpr u16 kVectorRegisters = kSpareVector + 32;

struct Operand {
  enum class Kind : u8 { none, vector, scalar, constant, scc, vcc_is_zero, exec_is_zero };

  Kind kind = Kind::none;
  Type type = Type::u32;
  u16 index = 0;  // Of a register.

  // The part of the register that is meant.
  u8 first_bit = 0;
  u8 bit_count = 32;
  u8 high_first_bit = 16;  // For the high half of a packed operation.
  bool sign_extends : 1 = false;
  bool keeps_rest : 1 = false;  // Of a destination.

  bool absolute : 1 = false;
  bool negated : 1 = false;
  bool high_negated : 1 = false;

  u64 constant = 0;

  bool is_vector() const { return kind == Kind::vector; }
  // How many vector registers an arithmetic operand takes.
  unsigned registers() const { return !is_vector() ? 0 : is_64_bit(type) ? 2 : 1; }
  explicit operator bool() const { return kind != Kind::none; }
};

// Which lane each lane takes its first source from.
struct Dpp {
  static constexpr i8 kNoLane = -1;
  std::array<i8, 64> source{};
  u64 enabled = ~u64{0};
  bool zero_if_invalid = false;  // Else a lane without a valid source is not written.
  bool reads_inactive = false;
};

struct ImageModifiers {
  u8 colours = 0;  // A bit for each.
  bool has_half_data = false, has_short_addresses = false;
  bool is_unnormalised = false;
  bool has_layer = false;
};

// What most instructions need comes first, in two cache lines.
struct alignas(64) Instruction {
  Handler execute = nullptr;
  LaneFunction lanes = nullptr;
  const Semantics* operation = nullptr;  // Null if it cannot run.
  i32 immediate = 0;                     // Also the offset of a memory instruction.
  u8 source_count = 0;
  bool is_plain = false;    // A vector operation on whole registers, without modifiers.
  bool is_simple = false;   // Plain, and has neither flags nor 64-bit operands.
  bool heeds_mode = false;  // Has floats among its operands.

  Operand result;
  std::array<Operand, 3> sources;  // Of a memory instruction: address, data, and second data or scalar offset.
  Operand flag_source, flag_result;
  Operand base;  // Scalar base address, or buffer or image descriptor.

  f32 output_scale = 1;
  bool clamp = false;
  bool has_dpp = false;
  bool returns = false;                        // An atomic that gives the old value.
  bool coherent = false;                       // Goes past the caches.
  bool has_index = false, has_offset = false;  // What a buffer instruction's address registers hold.
  bool to_lds = false;

  Processor gpu = kDefaultProcessor;
  Format format = Format::unknown;
  u8 size = 4;
  u64 pc = 0;
  u64 bits = 0;                      // The first eight bytes, for fields that only one family of operations has.
  std::array<u32, 3> extra_words{};  // Of an image instruction: a byte for each further address register.
  ImageModifiers image;
  u8 element_format = 0;          // Of a typed buffer instruction.
  std::array<Operand, 2> scales;  // Of A and B, in a scaled matrix instruction.
  std::string_view name;
  Dpp dpp;

  bool can_run() const { return operation != nullptr; }
  Widths widths(unsigned wave_size) const {
    if (operation->widths) return operation->widths(*this, wave_size);
    const auto width = [](const Operand& operand) -> u8 { return is_64_bit(operand.type) ? 2 : 1; };
    return {width(result), {width(sources[0]), width(sources[1]), width(sources[2])}};
  }
  bool reads_wave_number() const {
    return is_gfx12(gpu) && std::ranges::any_of(sources, [](const Operand& source) {
             return source.kind == Operand::Kind::scalar && source.index == kWaveNumber;
           });
  }
  u64 next_pc() const { return pc + size; }
};

}  // namespace hsarr::isa

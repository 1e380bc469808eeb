#pragma once

// Which operation the bits of an instruction name, on each GPU.

#include <string_view>
#include <vector>

#include "emulator/isa/launch.h"
#include "emulator/isa/numbers.h"

namespace hsarr::isa {

constexpr bool is_rdna(Processor gpu) { return target_of(gpu).is_rdna(); }
constexpr bool is_since_gfx11(Processor gpu) { return target_of(gpu).family >= Family::gfx11; }
constexpr bool is_gfx12(Processor gpu) { return target_of(gpu).family == Family::gfx12; }

enum class Format : u8 {
  sop1,
  sop2,
  sopc,
  sopk,
  sopp,
  smem,
  vop1,
  vop2,
  vopc,
  vop3,
  vop3p,
  vinterp,
  vopd,
  ds,
  flat,
  mubuf,
  mtbuf,
  mimg,
  vsample,  // gfx12's second encoding for images. Once decoded, they are all mimg.
  unknown,
};

constexpr bool is_vector_alu(Format format) { return format >= Format::vop1 && format <= Format::vopd; }

struct Semantics;

struct Opcode {
  std::string_view name;                 // Empty if the GPU has no such opcode.
  const Semantics* operation = nullptr;  // Null if the emulator cannot run it.
  Format format = Format::unknown;       // The shortest that has this operation.
  u64 bits = 0;                          // An instruction of that format with this opcode, and all other fields zero.
};

struct Identity {
  Format format = Format::unknown;
  Opcode opcode;
};

// Looks at the first eight bytes of an instruction. Of a dual-issue pair, it names the second operation.
Identity identify(Processor gpu, u64 bits);

std::vector<Opcode> all_opcodes(Processor gpu);

}  // namespace hsarr::isa

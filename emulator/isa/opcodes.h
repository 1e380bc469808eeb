#pragma once

// Which operation the bits of an instruction name, on each GPU.

#include <string_view>
#include <vector>

#include "emulator/isa/dispatch.h"
#include "emulator/isa/numbers.h"

namespace hsarr::isa {

constexpr size_t kGpuCount = static_cast<size_t>(Gpu::gfx1100) + 1;

constexpr bool is_rdna(Gpu gpu) { return gpu >= Gpu::gfx1030; }
constexpr bool is_gfx11(Gpu gpu) { return gpu == Gpu::gfx1100; }
// One file for vector and accumulation registers, which memory instructions can then reach.
constexpr bool has_unified_registers(Gpu gpu) { return gpu == Gpu::gfx90a || gpu == Gpu::gfx942; }
// Registers then have check bits, so a load cannot write half of one.
constexpr bool has_sram_ecc(Gpu gpu) { return gpu != Gpu::gfx900 && !is_rdna(gpu); }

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
  vopd,
  ds,
  flat,
  mubuf,
  mtbuf,
  mimg,
  unknown,
};

constexpr bool is_vector_alu(Format format) { return format >= Format::vop1 && format <= Format::vopd; }

struct Operation;

struct Opcode {
  std::string_view name;                 // Empty if the GPU has no such opcode.
  const Operation* operation = nullptr;  // Null if the emulator cannot run it.
  Format format = Format::unknown;       // The shortest that has this operation.
  u64 bits = 0;                          // An instruction of that format with this opcode, and all other fields zero.
};

struct Identity {
  Format format = Format::unknown;
  Opcode opcode;
};

// Looks at the first eight bytes of an instruction. Of a dual-issue pair, it names the second operation.
Identity identify(Gpu gpu, u64 bits);

std::vector<Opcode> all_opcodes(Gpu gpu);

}  // namespace hsarr::isa

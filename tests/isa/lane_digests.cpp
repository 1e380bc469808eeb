// Prints a digest of what each vector operation gives for random and extreme values.

#include <iostream>
#include <random>

#include "emulator/isa/ops/vector/vector_alu.h"

int main() {
  namespace isa = hsarr::isa;
  constexpr std::array<uint32_t, 16> kEdges = {0,          1,          31,         32,         0x3f800000, 0x3f000000,
                                               0x4f000000, 0x7f800000, 0x7f800001, 0x7fc00002, 0x7ff00000, 0x7ff80003,
                                               0x7f7fffff, 0x00800000, 0x007fffff, 0x7fffffff};
  std::mt19937 random(1);
  std::vector<isa::Rows<7>> inputs(16);
  for (auto& rows : inputs) {
    for (uint32_t& word : rows.lanes) word = random() % 4 == 0 ? random() : kEdges[random() % 16] ^ random() << 31;
  }
  using enum hsarr::Processor;
  for (const hsarr::Processor gpu : {gfx908, gfx942, gfx950, gfx1100, gfx1201}) {
    for (const isa::Opcode& opcode : isa::all_opcodes(gpu)) {
      if (!opcode.operation || !opcode.operation->lanes) continue;
      size_t digest = 0;
      for (const auto& rows : inputs) {
        isa::Rows<3> out{};
        const size_t every = ~size_t{0};
        opcode.operation->lanes({{{{rows[0], every}, {rows[2], every}, {rows[4], every}}},
                                 rows[6],
                                 out[0],
                                 reinterpret_cast<uint8_t*>(out[2]),
                                 isa::kRowLanes});
        digest = 3 * digest + std::hash<std::string_view>{}({reinterpret_cast<const char*>(&out), sizeof out});
      }
      std::cout << opcode.name << ' ' << digest << '\n';
    }
  }
}

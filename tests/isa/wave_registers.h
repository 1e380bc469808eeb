#pragma once

// Runs code on a wave whose every lane has values of its own, for instructions with too many for a worked example.

#include "tests/isa/machine.h"

namespace hsarr::test {

class WaveRegisters {
 public:
  static constexpr unsigned kFirst = 6, kEnd = 56;

  // `bit` counts through a lane's registers, from v`first`.
  void put(unsigned first, unsigned lane, unsigned bit, unsigned width, uint64_t value);
  uint64_t get(unsigned first, unsigned lane, unsigned bit, unsigned width) const;

  WaveRegisters after(const Target& target, const Code& code) const;

  bool operator==(const WaveRegisters&) const = default;

 private:
  std::vector<std::array<uint32_t, 64>> rows_{kEnd};
};

// The operand for that many bits, such as "v[8:11]".
std::string register_range(unsigned first, unsigned bits, char file = 'v');

}  // namespace hsarr::test

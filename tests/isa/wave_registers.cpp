#include "tests/isa/wave_registers.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

namespace hsarr::test {
namespace {

struct LoadsAndStores {
  explicit LoadsAndStores(const Target& target) {
    std::string before, after;
    for (unsigned i = WaveRegisters::kFirst; i < WaveRegisters::kEnd; ++i) {
      const std::string address = fmt::format("v_lshlrev_b32 v1, 2, v0; v_or_b32 v1, {}, v1;", 256 * i);
      before += fmt::format("{} global_load_dword v{}, v1, s[0:1];", address, i);
      after += fmt::format("{} global_store_dword v1, v{}, s[0:1];", address, i);
    }
    loads = assemble(target, before);
    stores = assemble(target, after + "s_endpgm");
  }

  Code loads, stores;
};

}  // namespace

void WaveRegisters::put(unsigned first, unsigned lane, unsigned bit, unsigned width, uint64_t value) {
  for (unsigned i = 0; i < width; ++i, ++bit) {
    uint32_t& word = rows_[first + bit / 32][lane];
    word = (word & ~(1U << bit % 32)) | (value >> i & 1) << bit % 32;
  }
}

uint64_t WaveRegisters::get(unsigned first, unsigned lane, unsigned bit, unsigned width) const {
  uint64_t value = 0;
  for (unsigned i = 0; i < width; ++i, ++bit) value |= uint64_t{rows_[first + bit / 32][lane] >> bit % 32 & 1} << i;
  return value;
}

WaveRegisters WaveRegisters::after(const Target& target, const Code& code) const {
  static std::map<std::string, LoadsAndStores> frames;
  const auto& [loads, stores] = frames.try_emplace(target.name(), target).first->second;
  Code whole = loads;
  for (const Code* part : {&code, &stores}) whole.insert(whole.end(), part->begin(), part->end());

  WaveRegisters result = *this;
  Machine machine;
  isa::Launch launch = machine.load(target, whole);
  launch.kernarg_address = machine.map(result.rows_);
  launch.group_segment_size = 4096;
  isa::Dispatch dispatch(launch, machine);
  EXPECT_EQ(run_to_end(dispatch), isa::Dispatch::State::finished);
  return result;
}

std::string register_range(unsigned first, unsigned bits, char file) {
  return fmt::format("{}[{}:{}]", file, first, first + (bits - 1) / 32);
}

}  // namespace hsarr::test

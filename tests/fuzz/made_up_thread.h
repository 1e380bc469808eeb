#pragma once

#include "analysis/variables/expression.h"

namespace hsarr::fuzz {

// A byte holds its address, plus 0x30 in LDS, 0x40 in private memory and 0x70 in vector registers. s33 holds 1024.
// Each name is a pointer to ints.
class MadeUpThread final : public analysis::Scope {
 public:
  bool read(analysis::Store store, uint64_t address, std::span<uint8_t> bytes) override {
    constexpr uint64_t kFramePointer = uint64_t{4} * 33;
    const uint8_t first = store == analysis::Store::vectors ? 0x70 : 16 * static_cast<uint8_t>(store);
    for (uint8_t& byte : bytes) {
      byte = store == analysis::Store::scalars ? (address == kFramePointer + 1 ? 4 : 0) : first + address;
      ++address;
    }
    return true;
  }

  unsigned lane() const override { return 5; }
  uint64_t load_base() const override { return 0; }
  uint64_t private_address(uint32_t pointer) const override { return pointer / 64; }

  analysis::Value look_up(const std::string& name) override {
    return analysis::Value::in_memory(analysis::pointer_to(*analysis::builtin_type("int")), analysis::Store::generic,
                                      name.size());
  }
};

}  // namespace hsarr::fuzz

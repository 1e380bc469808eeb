#pragma once

// Random numbers that depend on nothing but their keys, so that one seed gives one behaviour on any host.

#include <cstdint>
#include <cstring>
#include <span>

namespace hsarr::isa {

class Noise {
 public:
  template <typename... Keys>
  explicit Noise(uint64_t seed, Keys... keys) : state_(seed) {
    ((state_ = next() ^ keys), ...);
  }

  // SplitMix64.
  uint64_t next() {
    uint64_t bits = state_ += 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
    bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
    return bits ^ bits >> 31;
  }

  template <typename T>
  void fill(std::span<T> values) {
    std::span<std::byte> rest = std::as_writable_bytes(values);
    for (; rest.size() >= sizeof(uint64_t); rest = rest.subspan(sizeof(uint64_t))) {
      const uint64_t bits = next();
      std::memcpy(rest.data(), &bits, sizeof bits);
    }
    for (std::byte& byte : rest) byte = static_cast<std::byte>(next());
  }

  // std::shuffle gives another order with each library.
  template <typename T>
  void shuffle(std::span<T> values) {
    for (size_t count = values.size(); count > 1; --count) std::swap(values[count - 1], values[next() % count]);
  }

 private:
  uint64_t state_;
};

}  // namespace hsarr::isa

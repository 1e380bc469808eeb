#include "tests/bench/kernel_cases.h"

#include <numeric>
#include <random>
#include <stdexcept>

#include "emulator/isa/numbers.h"
#include "emulator/isa/simd.h"

namespace hsarr::test {
namespace {

using isa::widest;

constexpr uint32_t kStream = 16 << 20, kSide = 512, kSquare = kSide * kSide, kHashes = 1 << 20, kHashRounds = 64;
constexpr uint32_t kIndices = 4 << 20, kTable = 1 << 18, kBins = 4096, kRows = 4096, kWidth = 1024, kMostSteps = 400;

template <uint32_t kCount>
Words small_floats() {
  Words words(kCount);
  for (uint32_t i = 0; i < kCount; ++i) words.all()[i] = isa::to_bits(static_cast<float>(i % 7));
  return words;
}

Words floats_and_halves() {
  Words words = small_floats<3 * kSquare>();
  const auto* floats = reinterpret_cast<const float*>(words.all().data());
  auto* halves = reinterpret_cast<uint16_t*>(&words.all()[2 * kSquare]);
  for (uint32_t i = 0; i < kSquare; ++i) {
    halves[i] = isa::to_half(floats[i]);
    halves[kSquare + i % kSide * kSide + i / kSide] = isa::to_half(floats[kSquare + i]);
  }
  return words;
}

Words rows_of_halves() {
  Words words(kRows * kWidth / 2);
  for (uint32_t i = 0; uint32_t& word : words.all()) word = isa::to_half(static_cast<float>(i++ % 13)) * 0x10001;
  return words;
}

Words random_indices() {
  Words words(kIndices);
  std::mt19937 random(1);
  for (uint32_t& word : words.all()) word = random() % kTable;
  return words;
}

void saxpy(float* __restrict y, const float* __restrict x) {
  for (size_t i = 0; i < kStream; ++i) y[i] = std::fma(2.5F, x[i], y[i]);
}

void gemm(float* __restrict c, const float* __restrict a) {
  const float* b = a + kSquare;
  std::fill_n(c, kSquare, 0);
  for (size_t i = 0; i < kSide; ++i) {
    for (size_t k = 0; k < kSide; ++k) {
      for (size_t j = 0; j < kSide; ++j)
        c[i * kSide + j] = std::fma(a[i * kSide + k], b[k * kSide + j], c[i * kSide + j]);
    }
  }
}

// Each block of sums stays in registers.
template <size_t kColumns>
void blocked_gemm(float* __restrict c, const float* __restrict a) {
  constexpr size_t kN = kSide, kBlockRows = 4;
  const float* b = a + kN * kN;
  for (size_t column = 0; column < kN; column += kColumns) {
    for (size_t row = 0; row < kN; row += kBlockRows) {
      float sums[kBlockRows][kColumns] = {};
      for (size_t k = 0; k < kN; ++k) {
#pragma GCC unroll 4
        for (size_t i = 0; i < kBlockRows; ++i) {
          HSARR_LANES_ARE_INDEPENDENT
          for (size_t j = 0; j < kColumns; ++j)
            sums[i][j] = std::fma(a[(row + i) * kN + k], b[k * kN + column + j], sums[i][j]);
        }
      }
      for (size_t i = 0; i < kBlockRows; ++i) std::copy_n(sums[i], kColumns, &c[(row + i) * kN + column]);
    }
  }
}

void hash(uint32_t* __restrict out, const uint32_t* __restrict in) {
  for (size_t i = 0; i < kHashes; ++i) {
    uint32_t h = in[i];
    for (uint32_t round = 0; round < kHashRounds; ++round) {
      h = (h ^ h >> 16) * 0x85ebca6b;
      h = (h ^ h >> 13) * 0xc2b2ae35 + round;
    }
    out[i] = h;
  }
}

void rms_norm(float* __restrict out, const uint16_t* __restrict in) {
  for (size_t row = 0; row < kRows; ++row, in += kWidth, out += kWidth) {
    std::array<float, 64> sums{};
    for (size_t i = 0; i < kWidth; ++i) out[i] = isa::from_half(in[i]);
    for (size_t first = 0; first < kWidth; first += sums.size()) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += out[first + i] * out[first + i];
    }
    const float scale = 1 / std::sqrt(std::reduce(sums.begin(), sums.end()) / kWidth + 1);
    for (size_t i = 0; i < kWidth; ++i) out[i] *= scale;
  }
}

void gather(uint32_t* __restrict out, const uint32_t* __restrict in) {
  for (size_t i = 0; i < kIndices; ++i) out[i] = in[in[i]];
}

void collatz(uint32_t* out, const uint32_t*) {
  for (uint32_t i = 0; i < kSquare; ++i) {
    uint32_t steps = 0;
    for (uint32_t n = i; n > 1 && steps < kMostSteps; ++steps) n = n % 2 != 0 ? 3 * n + 1 : n / 2;
    out[i] = steps;
  }
}

void histogram(uint32_t* __restrict bins, const uint32_t* __restrict in) {
  for (size_t i = 0; i < kIndices; ++i) ++bins[in[i] % kBins];
}

template <auto Function>
void on_host(uint32_t* out, const uint32_t* in) {
  [&]<typename Out, typename In>(void (*function)(Out*, In*)) {
    function(reinterpret_cast<Out*>(out), reinterpret_cast<In*>(in));
  }(widest<Function>());
}

}  // namespace

void KernelCase::require_equal(std::span<const uint32_t> results, std::span<const uint32_t> expected) const {
  const auto agree = [&](uint32_t a, uint32_t b) { return std::max(a, b) - std::min(a, b) <= (is_exact ? 0 : 16); };
  if (!std::ranges::equal(results, expected, agree))
    throw std::runtime_error(name + " gives other results than the host");
}

std::vector<KernelCase> kernel_cases() {
  const auto blocked =
      isa::host_vectors() == isa::HostVectors::avx512 ? on_host<blocked_gemm<64>> : on_host<blocked_gemm<16>>;
  // clang-format off
  return {
      {"streaming", "saxpy", {kStream, 1, 1}, {256, 1, 1}, kStream, kStream, small_floats<kStream>, on_host<saxpy>},
      {"streaming, one wave", "saxpy_small", {kStream, 1, 1}, {64, 1, 1}, kStream, kStream, small_floats<kStream>, on_host<saxpy>},
      {"GEMM", "sgemm", {kSide, kSide, 1}, {16, 16, 1}, kSide, kSquare, floats_and_halves, on_host<gemm>},
      {"GEMM, one wave", "sgemm_small", {kSide, kSide, 1}, {8, 8, 1}, kSide, kSquare, floats_and_halves, on_host<gemm>},
      {"GEMM, matrix cores", "hgemm", {4 * kSide, kSide / 64, 1}, {256, 1, 1}, kSide, kSquare, floats_and_halves, on_host<gemm>, false},
      {"hashing", "hash", {kHashes, 1, 1}, {256, 1, 1}, kHashRounds, kHashes, random_indices, on_host<hash>},
      {"RMS norm, one wave", "rms_norm", {64 * kRows, 1, 1}, {64, 1, 1}, kWidth, kRows * kWidth, rows_of_halves, on_host<rms_norm>, false, false},
      {"gather", "gather", {kIndices, 1, 1}, {256, 1, 1}, 0, kIndices, random_indices, on_host<gather>},
      {"divergent loops", "collatz", {kSquare, 1, 1}, {128, 1, 1}, kMostSteps, kSquare, random_indices, on_host<collatz>},
      {"atomics", "histogram", {kIndices, 1, 1}, {256, 1, 1}, kBins - 1, kBins, random_indices, on_host<histogram>},
      {"SGEMM", "sgemm", {kSide, kSide, 1}, {16, 16, 1}, kSide, kSquare, floats_and_halves, blocked},
  };
  // clang-format on
}

}  // namespace hsarr::test

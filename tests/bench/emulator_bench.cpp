// Times some kernels on the emulator and as vectorised host code, and prints the ratios as one JSON object.
// Each figure is the best of several runs, and the results must be equal.

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <ctime>
#include <numeric>

#include "emulator/isa/simd.h"
#include "tests/isa/machine.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

constexpr int kRepeats = 9;
// For seconds on end, a virtual machine's two cores may be two threads of one real core.
constexpr int kSpeedUpRepeats = 80;
constexpr int kStreamLength = 16 << 20, kMatrixSize = 512, kHashCount = 1 << 20, kHashRounds = 64;

void saxpy(float* __restrict y, const float* __restrict x) {
  for (int i = 0; i < kStreamLength; ++i) y[i] = std::fma(2.5F, x[i], y[i]);
}

// Each block of sums stays in registers.
template <size_t kColumns>
void sgemm(float* __restrict c, const float* __restrict a) {
  constexpr size_t kN = kMatrixSize, kRows = 4;
  const float* b = a + kN * kN;
  for (size_t column = 0; column < kN; column += kColumns) {
    for (size_t row = 0; row < kN; row += kRows) {
      float sums[kRows][kColumns] = {};
      for (size_t k = 0; k < kN; ++k) {
#pragma GCC unroll 4
        for (size_t i = 0; i < kRows; ++i) {
          HSARR_LANES_ARE_INDEPENDENT
          for (size_t j = 0; j < kColumns; ++j)
            sums[i][j] = std::fma(a[(row + i) * kN + k], b[k * kN + column + j], sums[i][j]);
        }
      }
      for (size_t i = 0; i < kRows; ++i) std::copy_n(sums[i], kColumns, &c[(row + i) * kN + column]);
    }
  }
}

void hash(uint32_t* __restrict out, const uint32_t* __restrict in) {
  for (int i = 0; i < kHashCount; ++i) {
    uint32_t h = in[i];
    for (int round = 0; round < kHashRounds; ++round) {
      h = (h ^ h >> 16) * 0x85ebca6b;
      h = (h ^ h >> 13) * 0xc2b2ae35 + round;
    }
    out[i] = h;
  }
}

double seconds_of(clockid_t clock, const auto& work) {
  timespec start{}, end{};
  clock_gettime(clock, &start);
  work();
  clock_gettime(clock, &end);
  return static_cast<double>(end.tv_sec - start.tv_sec) + 1e-9 * static_cast<double>(end.tv_nsec - start.tv_nsec);
}

// A code object as it lies in memory.
struct Image {
  explicit Image(const std::string& path) : file(read_file(path)) {
    for (const Elf64_Shdr& section : sections()) {
      if ((section.sh_flags & SHF_ALLOC) == 0 || section.sh_type == SHT_NOBITS) continue;
      bytes.resize(std::max(bytes.size(), section.sh_addr + section.sh_size));
      std::memcpy(&bytes[section.sh_addr], &file[section.sh_offset], section.sh_size);
    }
  }

  std::span<const Elf64_Shdr> sections() const {
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(file.data());
    return {reinterpret_cast<const Elf64_Shdr*>(&file[header->e_shoff]), header->e_shnum};
  }

  uint64_t offset_of(const std::string& name) const {
    const Elf64_Shdr& table = *std::ranges::find(sections(), SHT_DYNSYM, &Elf64_Shdr::sh_type);
    const auto* symbol = reinterpret_cast<const Elf64_Sym*>(&file[table.sh_offset]);
    while (name != &file[sections()[table.sh_link].sh_offset + symbol->st_name]) ++symbol;
    return symbol->st_value;
  }

  std::string file;
  Code bytes;
};

// Aligned, as GPU memory is.
template <typename T>
std::span<T> aligned_part(std::vector<T>& storage, size_t count) {
  constexpr size_t kAlignment = 256;
  storage.resize(count + kAlignment);
  return std::span(storage).subspan(-reinterpret_cast<uintptr_t>(storage.data()) % kAlignment / sizeof(T), count);
}

struct Timing {
  double native = INFINITY, emulated = INFINITY;         // Processor time.
  double one_thread = INFINITY, two_threads = INFINITY;  // Wall time.
};

template <typename T>
Timing measure(const std::string& kernel, void (*native)(T*, const T*), size_t inputs, uint64_t argument,
               isa::Launch launch, int repeats = kRepeats) {
  Image image(built("tests/bench/bench_emulator_kernels.gfx90a.co"));
  std::array<std::vector<T>, 3> storage;
  const size_t outputs = size_t{launch.grid[0]} * launch.grid[1];
  const auto input = aligned_part(storage[0], inputs), output = aligned_part(storage[1], outputs),
             expected = aligned_part(storage[2], outputs);
  std::iota(input.begin(), input.end(), 0);
  Machine machine;
  std::vector<uint64_t> arguments = {machine.map(std::as_writable_bytes(output)),
                                     machine.map(std::as_writable_bytes(input)), argument, 0};
  launch.kernarg_address = machine.map(arguments);
  launch.kernel_object = machine.map(image.bytes) + image.offset_of(kernel + ".kd");

  Timing best;
  const auto compare = [&](unsigned threads, clockid_t clock, double& time) {
    launch.threads = threads;
    best.native =
        std::min(best.native, seconds_of(CLOCK_THREAD_CPUTIME_ID, [&] { native(expected.data(), input.data()); }));
    isa::Dispatch dispatch(launch, machine);
    time = std::min(time, seconds_of(clock, [&] { run_to_end(dispatch); }));
    if (!std::ranges::equal(output, expected))
      throw std::runtime_error(kernel + " gives other results on the emulator");
  };
  for (int i = 0; i < repeats; ++i) {
    compare(1, CLOCK_THREAD_CPUTIME_ID, best.emulated);
    compare(1, CLOCK_MONOTONIC, best.one_thread);
    compare(2, CLOCK_MONOTONIC, best.two_threads);
  }
  return best;
}

double seconds_per_tiny_launch() {
  constexpr int kLaunches = 100'000;
  Machine machine;
  std::vector<uint32_t> word(1);
  isa::Launch launch = machine.load({}, assemble({}, "global_store_dword v1, v0, s[0:1]; s_endpgm"));
  launch.kernarg_address = machine.map(word);
  return seconds_of(CLOCK_THREAD_CPUTIME_ID,
                    [&] {
                      for (int i = 0; i < kLaunches; ++i) isa::Dispatch(launch, machine).run();
                    }) /
         kLaunches;
}

void print(const char* name, const Timing& timing) {
  fmt::print(
      R"(  "{}": {{"native_ms": {:.2f}, "emulated_ms": {:.2f}, "slowdown": {:.2f}, "two_thread_speedup": {:.2f}}},)"
      "\n",
      name, 1e3 * timing.native, 1e3 * timing.emulated, timing.emulated / timing.native,
      timing.one_thread / timing.two_threads);
}

void run_benchmarks() {
  using isa::widest;
  const auto native_sgemm = isa::host_vectors() == isa::HostVectors::avx512 ? widest<sgemm<64>>() : widest<sgemm<16>>();
  fmt::print("{{\n");
  print("streaming", measure("saxpy", widest<saxpy>(), kStreamLength, kStreamLength,
                             {.grid = {kStreamLength, 1, 1}, .workgroup = {256, 1, 1}}));
  print("small_workgroups", measure("saxpy_small", widest<saxpy>(), kStreamLength, kStreamLength,
                                    {.grid = {kStreamLength, 1, 1}, .workgroup = {64, 1, 1}}));
  print("sgemm",
        measure("sgemm", native_sgemm, 2 * kMatrixSize * kMatrixSize, kMatrixSize,
                {.grid = {kMatrixSize, kMatrixSize, 1}, .workgroup = {16, 16, 1}, .group_segment_size = 2048}));
  print("hashing", measure("hash", widest<hash>(), kHashCount, kHashRounds,
                           {.grid = {kHashCount, 1, 1}, .workgroup = {256, 1, 1}}, kSpeedUpRepeats));
  fmt::print("  \"tiny_launch_us\": {:.2f}\n}}\n", 1e6 * seconds_per_tiny_launch());
}

}  // namespace
}  // namespace hsarr::test

int main() try {
  hsarr::test::run_benchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

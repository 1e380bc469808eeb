// Times some kernels on the emulator and as vectorised host code, and prints the ratios as one JSON object.
// Each figure is the best of several runs, and the results must be equal.

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/bench/kernel_cases.h"
#include "tests/isa/machine.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

constexpr int kRepeats = 9;
// For seconds on end, a virtual machine's two cores may be two threads of one real core.
constexpr int kSpeedUpRepeats = 80;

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

struct Timing {
  double native = INFINITY, emulated = INFINITY;         // Processor time.
  double one_thread = INFINITY, two_threads = INFINITY;  // Wall time.
};

Timing measure(const KernelCase& item) {
  Image image(built("tests/bench/bench_emulator_kernels.gfx90a.co"));
  Words input = item.input(), output(item.outputs), expected(item.outputs);
  Machine machine;
  std::vector<uint64_t> arguments = {machine.map(std::as_writable_bytes(output.all())),
                                     machine.map(std::as_writable_bytes(input.all())), item.argument, 0};
  const uint64_t descriptor = image.offset_of(item.kernel + ".kd");
  isa::Launch launch{.kernel_object = machine.map(image.bytes) + descriptor,
                     .kernarg_address = machine.map(arguments),
                     .grid = item.grid,
                     .workgroup = item.workgroup};
  std::memcpy(&launch.group_segment_size, &image.bytes[descriptor], sizeof launch.group_segment_size);

  Timing best;
  const auto compare = [&](unsigned threads, clockid_t clock, double& time) {
    launch.threads = threads;
    const auto on_host = [&] { item.native(expected.all().data(), input.all().data()); };
    best.native = std::min(best.native, seconds_of(CLOCK_THREAD_CPUTIME_ID, on_host));
    isa::Dispatch dispatch(launch, machine);
    time = std::min(time, seconds_of(clock, [&] { run_to_end(dispatch); }));
    item.require_equal(output.all(), expected.all());
  };
  for (int i = 0; i < kRepeats; ++i) compare(1, CLOCK_THREAD_CPUTIME_ID, best.emulated);
  for (int i = 0; i < (item.name == "hashing" ? kSpeedUpRepeats : 1); ++i) {
    compare(1, CLOCK_MONOTONIC, best.one_thread);
    compare(2, CLOCK_MONOTONIC, best.two_threads);
  }
  return best;
}

void run_benchmarks() {
  std::vector<std::string> members;
  for (const KernelCase& item : kernel_cases()) {
    const Timing timing = measure(item);
    members.push_back(fmt::format(R"("{}": {{"seconds": {:.5f}, "slowdown": {:.2f}, "two_thread_speedup": {:.2f}}})",
                                  item.name, timing.emulated, timing.emulated / timing.native,
                                  timing.one_thread / timing.two_threads));
  }
  fmt::print("{{{}}}\n", fmt::join(members, ",\n"));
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

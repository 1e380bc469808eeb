#include "engine/self_test/assumptions.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <chrono>
#include <set>

#include "base/file.h"
#include "base/streaming_read.h"
#include "engine/self_test/gpu.h"
#include "engine/self_test/protocol.h"
#include "hsa/agents.h"
#include "hsarr/error.h"
#include "replay/memory/placement.h"

namespace hsarr::self_test {
namespace {

// Far from where Linux puts anything by itself.
const Range kArena = Range::of(uint64_t{0x2000} << 32, uint64_t{1} << 32);

constexpr const char* kNoKernel = "not tested, for lack of a kernel for this GPU";
constexpr const char* kSmallBar = "not needed, since the CPU cannot reach VRAM";

std::string test_placement(Gpu& gpu) {
  static uint64_t next = kArena.begin;
  const auto place = [](std::string_view what, uint64_t size, auto make) {
    const Range wanted = Range::of(next += 4 * kVramBlock, size);
    const replay::Placement placement(wanted);
    if (const uint64_t got = make(); !wanted.contains(got)) {
      throw Error(fmt::format("{} was placed at {:#x}, and not at {:#x}", what, got, wanted.begin));
    }
  };
  place("VRAM", kVramBlock, [&] { return as_word(gpu.allocate(Memory::vram, kVramBlock)); });
  place("pinned memory", kPageSize, [&] { return as_word(gpu.allocate(Memory::fine_grained_host)); });
  if (!gpu.has_kernel()) return "memory goes to the address that is asked for";
  place("code", kPageSize, [&] { return gpu.load_kernel(); });
  return "memory and code go to the address that is asked for";
}

std::string test_protection(Gpu& gpu) {
  if (!gpu.has_large_bar()) return kSmallBar;
  uint32_t* words = gpu.allocate(Memory::vram);
  if (mprotect(words, kPageSize, PROT_NONE) != 0) throw_errno("cannot close the CPU's mapping of VRAM");
  gpu.fill(words, kPattern);
  gpu.run_kernel(words);
  if (mprotect(words, kPageSize, PROT_READ | PROT_WRITE) != 0)
    throw_errno("cannot open the CPU's mapping of VRAM again");
  gpu.expect_result({words, kWords});
  return "the GPU works on VRAM while the CPU's mapping of it is closed";
}

// A closed gate, and then a long dispatch, hold up the one that counts. The last leaves the ring only after all three.
std::string test_barrier(Gpu& gpu) {
  constexpr int kRounds = 4;
  constexpr uint32_t kManyWorkgroups = 1 << 14;
  if (!gpu.has_kernel()) return kNoKernel;
  uint32_t* busywork = gpu.allocate(Memory::vram);
  uint32_t* words = gpu.allocate(Memory::fine_grained_host);
  for (int round = 0; round < kRounds; ++round) {
    std::fill_n(words, kWords, kPattern);
    const hsa_signal_t gate = gpu.submit_gate();
    gpu.submit(busywork, kManyWorkgroups);
    gpu.submit(words);
    const hsa_signal_t last = gpu.submit(busywork);
    if (gpu.ring_is_empty()) throw Error("a packet left the ring while one before it was still waiting");
    ROCR_CALL(hsa_signal_store_screlease, gate, 0);
    while (!gpu.ring_is_empty()) continue;
    gpu.expect_result({words, kWords});
    Gpu::wait(last);
  }
  return "a packet with the barrier bit leaves the ring only after those before it";
}

// Capture reads new VRAM once, and counts on its keeping those bytes. A replay clears it.
std::string test_zeroed(Gpu& gpu) {
  constexpr size_t kCount = 2 * kVramBlock / sizeof(uint32_t);
  bool is_wiped = true;
  for (int round = 0; round < 4; ++round) {
    uint32_t* words = gpu.allocate(Memory::vram, kCount * sizeof *words);
    const std::span<const uint32_t> fresh = gpu.download(words, kCount);
    is_wiped &= std::ranges::count(fresh, 0U) == kCount;
    if (!std::ranges::equal(fresh, gpu.download(words, kCount))) throw Error("new VRAM changes by itself");
    gpu.fill(words, 0, kCount);
    const size_t stale = kCount - std::ranges::count(gpu.download(words, kCount), 0U);
    if (stale != 0) throw Error(fmt::format("{} of {} words of new VRAM are not zero after a fill", stale, kCount));
    gpu.fill(words, kPattern, kCount);
    ROCR_CHECK(hsa_amd_memory_pool_free, words);
  }
  return is_wiped ? "new VRAM reads as zeros" : "new VRAM holds stale bytes, which keep still and which a fill clears";
}

std::string test_coherence(Gpu& gpu) {
  for (const Memory kind : {Memory::fine_grained_host, Memory::coarse_grained_host, Memory::vram}) {
    uint32_t* words = gpu.allocate(kind);
    for (int round = 0; round < 16; ++round) {
      gpu.fill(words, kPattern);
      gpu.run_kernel(words);
      if (kind != Memory::vram || gpu.has_large_bar()) gpu.expect_result({words, kWords});
      if (kind == Memory::vram) gpu.expect_result(gpu.download(words));
    }
  }
  return "the CPU sees what a finished kernel or copy wrote";
}

// Capture reads kernargs in VRAM in this way, at each launch.
std::string test_bar_speed(Gpu& gpu) {
  constexpr size_t kSize = 256 * kKiB;
  if (!gpu.has_large_bar()) return kSmallBar;
  uint32_t* words = gpu.allocate(Memory::vram, kSize);
  gpu.fill(words, kPattern, kSize / sizeof *words);
  std::vector<uint32_t> copy(kSize / sizeof *words);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < 3; ++round) {
    const auto start = std::chrono::steady_clock::now();
    streaming_read(copy.data(), words, kSize);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  if (std::ranges::count(copy, kPattern) != std::ssize(copy)) throw Error("streaming loads from VRAM give stale bytes");
  const double mib_per_second = static_cast<double>(kSize) / kMiB / best.count();
  constexpr double kSlow = 100;  // 4 KiB of kernargs then cost more than several launches.
  return fmt::format("the CPU reads VRAM at {:.0f} MiB/s{}", mib_per_second,
                     mib_per_second < kSlow ? "; HIP_FORCE_DEV_KERNARG=0 will make recording faster" : "");
}

// In the order of kAssumptions.
constexpr std::array kTests{test_placement, test_protection, test_barrier, test_zeroed, test_coherence, test_bar_speed};
static_assert(kTests.size() == kAssumptions.size());

}  // namespace

void test_assumption(std::string_view name) {
  const size_t index = std::ranges::find(kAssumptions, name) - kAssumptions.begin();
  if (index == kTests.size()) throw Error("this program is part of hsarr; run `hsarr doctor` instead");
  if (kTests[index] == test_placement) {
    // As in the replayer.
    RangeSet arena;
    arena.add(kArena);
    if (!replay::reserve_addresses(arena)) throw_errno("cannot reserve addresses");
    setenv("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1", 1);
  }
  std::set<std::string> findings;
  for (Gpu& gpu : start_runtime()) {
    try {
      findings.insert(kTests[index](gpu));
    } catch (const Error& error) {
      throw Error(fmt::format("on {}, {}", gpu.processor(), error.what()));
    }
  }
  fmt::print("{}: {}\n", name, fmt::join(findings, "; "));
}

}  // namespace hsarr::self_test

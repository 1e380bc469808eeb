// The programs whose traces the regression and robustness tests use.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

// chain WORDS: an upload, three dispatches that each feed the next, and a download.
SCENARIO(chain) {
  const size_t count = number_argument(kWords);
  const Queue queue;
  const Words first = vram(count), second = vram(count), third = vram(count), last = vram(count), out = pinned(count);
  const Words table = pinned();
  const std::array pointers{third.data(), second.data()};
  std::memcpy(table.data(), static_cast<const void*>(pointers.data()), sizeof pointers);

  wait(copy_async(first, gpu().agent, store(pinned(count), pattern(1, count)), host().agent));
  const uint32_t all_units = ~0U;
  hsa_amd_queue_cu_set_mask(queue.handle(), 32, &all_units);
  queue.submit(mix(second, first, 1));
  queue.submit(dispatch(kernel("mix_indirect"), count, table.data(), 2U));
  queue.run(mix(last, third, 3));
  wait(copy_async(out, host().agent, last, gpu().agent));
  expect_words(out, mixed(mixed(mixed(pattern(1, count), 1), 2), 3));
}

// count_for_ever FILE: dispatches until it is killed. The file's first page holds the count of dispatches submitted,
// the process id and its parent's; its second, the count that the GPU keeps of those that it ran.
SCENARIO(count_for_ever) {
  const int file = open(arguments.at(1).c_str(), O_RDWR);
  auto* pages = static_cast<uint32_t*>(mmap(nullptr, 2 * kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  REQUIRE(pages != MAP_FAILED);
  volatile uint32_t* progress = pages;
  progress[2] = getppid();
  progress[1] = getpid();

  const Words ran = lock({pages + kWords, kWords});
  const Kernel tally = kernel("tally");
  const Queue queue;
  for (uint32_t submitted = 1;; ++submitted) {
    queue.submit(dispatch(tally, 1, ran.data(), 1U));
    progress[0] = submitted;
    if (submitted % 50 == 0) mix_and_check(queue, submitted);
  }
}

// bulky MIB: sends so much data that does not compress through the GPU.
SCENARIO(bulky) {
  constexpr size_t kMebibyte = (1 << 20) / sizeof(uint32_t);
  const Queue queue;
  const Words words = pinned(kMebibyte);
  uint64_t state = 1;
  for (unsigned round = 0; round < number_argument(1); ++round) {
    for (uint32_t& word : words) word = (state = state * 6364136223846793005 + 1) >> 32;
    const Values expected = mixed(words, round);
    queue.run(mix(words, words, round));
    expect_words(words, expected);
  }
}

}  // namespace
}  // namespace hsarr::programs

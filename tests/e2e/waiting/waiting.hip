// Kernels that wait: for the host, for one another, for a time, or for ever.
#include <hip/hip_runtime.h>

#include <thread>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

using Shared = volatile unsigned;
constexpr unsigned kLanes = 64;

template <typename T = unsigned>
T* pinned(size_t count = kLanes) {
  T* words;
  CHECK(hipHostMalloc(&words, count * sizeof(T), hipHostMallocCoherent));
  std::fill_n(words, count, 0);
  return words;
}

template <typename T>
T* signal_memory() {
  uint64_t* word;
  CHECK(hipExtMallocWithFlags(reinterpret_cast<void**>(&word), sizeof *word, hipMallocSignalMemory));
  *word = 0;
  return reinterpret_cast<T*>(word);
}

hipStream_t make_stream() {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

// The recorder looks at memory when a thread sleeps.
void be_seen() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

void await(const Shared* word, unsigned value) {
  while (*word != value) be_seen();
  be_seen();
}

__global__ void take_turns(Shared* turn, unsigned rounds) {
  for (unsigned round = 1; round <= rounds; ++round) {
    *turn = 2 * round - 1;
    while (*turn != 2 * round) continue;
  }
  *turn = 2 * rounds + 1;
}

// In every other round, the host gives the recorder no cue between its store and the kernel's answer.
SCENARIO(turns_in_one_word) {
  Shared* turn = pinned();
  take_turns<<<1, 1>>>(turn, 5);
  for (unsigned round = 1; round <= 5; ++round) {
    await(turn, 2 * round - 1);
    *turn = 2 * round;
    while (round % 2 == 0 && *turn == 2 * round) continue;
  }
  CHECK(hipDeviceSynchronize());
  REQUIRE(*turn == 11);
}

__global__ void serve_in_place(Shared* letter, const Shared* asked, Shared* answered, unsigned rounds) {
  for (unsigned round = 1; round <= rounds; ++round) {
    while (*asked != round) continue;
    *letter = *letter * 7 + 1;
    *answered = round;
  }
}

SCENARIO(one_mailbox_for_both_ways) {
  Shared *asked = pinned(), *answered = pinned(), *letter = pinned();
  serve_in_place<<<1, 1>>>(letter, asked, answered, 5);
  for (unsigned round = 1; round <= 5; ++round) {
    *letter = 1000 * round;
    be_seen();
    *asked = round;
    await(answered, round);
    REQUIRE(*letter == 7000 * round + 1);
  }
  CHECK(hipDeviceSynchronize());
}

__global__ void accumulate(unsigned* sums, const unsigned* addends) { sums[threadIdx.x] += addends[threadIdx.x]; }

__global__ void accumulate_when_asked(unsigned* sums, const unsigned* addends, const Shared* asked, unsigned round) {
  while (*asked != round) continue;
  __threadfence_system();
  sums[threadIdx.x] += addends[threadIdx.x];
}

// The host gives the recorder no cue between its stores and the kernel's.
SCENARIO(request_and_result_at_one_look) {
  unsigned *asked = pinned(), *addends = pinned(), *sums = pinned();
  for (unsigned round = 1; round <= 6; ++round) {
    accumulate_when_asked<<<1, kLanes>>>(sums, addends, asked, round);
    be_seen();
    std::fill_n(addends, kLanes, round);
    __atomic_store_n(asked, round, __ATOMIC_RELEASE);
    while (__atomic_load_n(&sums[kLanes - 1], __ATOMIC_ACQUIRE) != round * (round + 1) / 2) continue;
    CHECK(hipDeviceSynchronize());
  }
}

hipError_t wait_value(hipStream_t stream, uint32_t* word, uint32_t value, unsigned comparison) {
  return hipStreamWaitValue32(stream, word, value, comparison, ~0U);
}

hipError_t wait_value(hipStream_t stream, uint64_t* word, uint64_t value, unsigned comparison) {
  return hipStreamWaitValue64(stream, word, value, comparison, ~uint64_t{0});
}

template <typename T>
void wait_with_each_comparison(T* gate) {
  constexpr T kHigh = T{1} << (8 * sizeof(T) - 2);
  const struct {
    unsigned comparison;
    T value, opener;
  } rounds[] = {{hipStreamWaitValueEq, 1, 1},
                {hipStreamWaitValueGte, kHigh, kHigh + 1},
                {hipStreamWaitValueAnd, 2, static_cast<T>(~T{0})},
                {hipStreamWaitValueNor, 0, 4}};
  const hipStream_t stream = make_stream();
  unsigned *addends = pinned(), *copied = pinned(), *sums, sum = 0;
  CHECK(hipMalloc(&sums, kLanes * sizeof(unsigned)));
  CHECK(hipMemset(sums, 0, kLanes * sizeof(unsigned)));
  CHECK(hipDeviceSynchronize());
  for (const auto& [comparison, value, opener] : rounds) {
    CHECK(wait_value(stream, gate, value, comparison));
    accumulate<<<1, kLanes, 0, stream>>>(sums, addends);
    CHECK(hipMemcpyAsync(copied, sums, kLanes * sizeof(unsigned), hipMemcpyDeviceToHost, stream));
    be_seen();
    std::fill_n(addends, kLanes, comparison + 1);
    __atomic_store_n(gate, opener, __ATOMIC_RELEASE);
    CHECK(hipStreamSynchronize(stream));
    REQUIRE(copied[kLanes - 1] == (sum += comparison + 1));
  }
}

SCENARIO(stream_waits_for_pinned_memory) {
  wait_with_each_comparison(pinned<uint32_t>());
  wait_with_each_comparison(pinned<uint64_t>());
}

SCENARIO(stream_waits_for_signal_memory) {
  wait_with_each_comparison(signal_memory<uint32_t>());
  wait_with_each_comparison(signal_memory<uint64_t>());
}

// With the argument 1, the word is in pinned memory.
SCENARIO(stream_waits_for_stream) {
  const hipStream_t first = make_stream(), second = make_stream();
  uint32_t* progress = number_argument(0) == 1 ? pinned() : signal_memory<uint32_t>();
  unsigned *sums = pinned(), *ones = pinned();
  std::fill_n(ones, kLanes, 1);
  for (unsigned round = 1; round <= 2; ++round) {
    CHECK(wait_value(second, progress, round, hipStreamWaitValueEq));
    accumulate<<<1, kLanes, 0, second>>>(sums, ones);
    accumulate<<<1, kLanes, 0, first>>>(sums, ones);
    CHECK(hipStreamWriteValue32(first, progress, round, 0));
    CHECK(hipStreamSynchronize(second));
  }
  REQUIRE(sums[0] == 4);
}

enum class Loop { plain, counts, sleeps, reads_clock, meets_at_barrier, beats, fences };

// Those that can give up do so only after far longer than the host takes.
__global__ void wait_in_loop(Loop loop, unsigned* flag, unsigned* heartbeat, unsigned* results) {
  const Shared* shared = flag;
  __shared__ unsigned seen;
  if (loop == Loop::plain) {
    while (*shared == 0) continue;
  } else if (loop == Loop::counts) {
    for (unsigned polls = 0; *shared == 0 && polls < 4'000'000'000; ++polls) continue;
  } else if (loop == Loop::sleeps) {
    for (unsigned polls = 0; *shared == 0 && polls < 4'000'000'000; ++polls) __builtin_amdgcn_s_sleep(20);
  } else if (loop == Loop::reads_clock) {
    for (const long long start = clock64(); *shared == 0 && clock64() - start < 1LL << 40;) continue;
  } else if (loop == Loop::meets_at_barrier) {
    do {
      __syncthreads();
      if (threadIdx.x == 0) seen = *shared;
      __syncthreads();
    } while (seen == 0);
  } else if (loop == Loop::beats) {
    while (*shared == 0) atomicAdd(heartbeat, 1);
  } else {
    for (unsigned polls = 0; *flag == 0 && polls < 4'000'000'000; ++polls) __threadfence_system();
  }
  results[blockIdx.x * blockDim.x + threadIdx.x] = *shared + threadIdx.x;
}

void launch_loop(Loop loop, unsigned* flag, unsigned* results) {
  unsigned* heartbeat;
  CHECK(hipMalloc(&heartbeat, sizeof *heartbeat));
  wait_in_loop<<<2, 2 * kLanes>>>(loop, flag, heartbeat, results);
}

SCENARIO(every_kind_of_loop) {
  for (int loop = 0; loop <= static_cast<int>(Loop::fences); ++loop) {
    unsigned *flag = pinned(), *results = pinned(4 * kLanes);
    launch_loop(static_cast<Loop>(loop), flag, results);
    be_seen();
    __atomic_store_n(flag, 7, __ATOMIC_RELEASE);
    be_seen();
    CHECK(hipDeviceSynchronize());
    REQUIRE(results[1] == 8);
  }
}

// It reads the same word again and again, as a polling loop would.
__global__ void grind(const Shared* input, Shared* result, unsigned steps) {
  unsigned state = 1;
  for (unsigned step = 0; step < steps; ++step) state = state * 1664525 + *input;
  *result = state | 1;
}

SCENARIO(slow_kernel) {
  unsigned *input = pinned(), *result = pinned();
  *input = 12345;
  grind<<<1, 1>>>(input, result, 100'000);
  while (__atomic_load_n(result, __ATOMIC_ACQUIRE) == 0) be_seen();
  CHECK(hipDeviceSynchronize());
}

__global__ void churn(unsigned* words, unsigned steps) {
  for (unsigned step = 0; step < steps; ++step) atomicAdd(words, step);
}

// The argument is the number of steps.
SCENARIO(busy_kernel) {
  churn<<<1, 1>>>(pinned(), number_argument(1'000'000));
  CHECK(hipDeviceSynchronize());
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }

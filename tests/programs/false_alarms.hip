// Correct programs that look wrong to an analysis that knows too little.
#include <hip/hip_runtime.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

constexpr unsigned kWords = 64, kBytes = kWords * sizeof(unsigned);

__global__ void add(unsigned* to, const unsigned* from) { to[threadIdx.x] += from[threadIdx.x]; }

__global__ void fetch(hipTextureObject_t texture, float* to) { *to = tex2D<float>(texture, 1, 0); }

hipStream_t new_stream() {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

unsigned* pinned(unsigned value) {
  unsigned* words;
  CHECK(hipHostMalloc(&words, kBytes));
  std::fill_n(words, kWords, value);
  return words;
}

unsigned* zeros_on_device(size_t bytes = kBytes) {
  unsigned* words;
  CHECK(hipMalloc(&words, bytes));
  CHECK(hipMemset(words, 0, bytes));
  CHECK(hipDeviceSynchronize());
  return words;
}

unsigned last_of(const unsigned* on_device) {
  unsigned words[kWords];
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemcpy(words, on_device, kBytes, hipMemcpyDeviceToHost));
  return words[kWords - 1];
}

SCENARIO(callback_refills_input) {
  const hipStream_t stream = new_stream();
  unsigned *sum = zeros_on_device(), *input = pinned(1);
  const auto refill = [](hipStream_t, hipError_t, void* words) {
    for (unsigned i = 0; i < kWords; ++i) static_cast<unsigned*>(words)[i] *= 2;
  };
  for (int round = 0; round < 5; ++round) {
    add<<<1, kWords, 0, stream>>>(sum, input);
    CHECK(hipStreamAddCallback(stream, refill, input, 0));
  }
  REQUIRE(last_of(sum) == 31);
}

SCENARIO(callback_wakes_host) {
  const hipStream_t streams[] = {new_stream(), new_stream()};
  unsigned *sum = zeros_on_device(), *input = pinned(0);
  sem_t called;
  sem_init(&called, 0, 0);
  const auto post = [](hipStream_t, hipError_t, void* semaphore) { sem_post(static_cast<sem_t*>(semaphore)); };
  for (unsigned round = 1; round <= 6; ++round) {
    std::fill_n(input, kWords, round);
    add<<<1, kWords, 0, streams[round % 2]>>>(sum, input);
    CHECK(hipStreamAddCallback(streams[round % 2], post, &called, 0));
    sem_wait(&called);
  }
  REQUIRE(last_of(sum) == 21);
}

// Enough rounds for HIP to use its signals again, which it looks at first.
SCENARIO(streams_take_turns) {
  const hipStream_t streams[] = {new_stream(), new_stream()};
  unsigned *sum = zeros_on_device(), *input = pinned(1);
  for (unsigned round = 0; round < 300; ++round) {
    add<<<1, kWords, 0, streams[round % 2]>>>(sum, input);
    CHECK(hipStreamSynchronize(streams[round % 2]));
  }
  REQUIRE(last_of(sum) == 300);
}

SCENARIO(buffer_read_twice) {
  const hipStream_t streams[] = {new_stream(), new_stream()};
  for (const size_t bytes : {size_t{kBytes}, size_t{4} << 20}) {
    unsigned *sum = zeros_on_device(), *first = zeros_on_device(bytes), *second = zeros_on_device(bytes), *input;
    CHECK(hipHostMalloc(&input, bytes));
    std::fill_n(input, bytes / sizeof *input, 7);
    const std::vector<unsigned> pageable(input, input + bytes / sizeof *input);
    for (const unsigned* from : {pageable.data(), static_cast<const unsigned*>(input)}) {
      CHECK(hipMemcpyAsync(first, from, bytes, hipMemcpyHostToDevice, streams[0]));
      CHECK(hipMemcpyAsync(second, from, bytes, hipMemcpyHostToDevice, streams[1]));
    }
    add<<<1, kWords, 0, streams[0]>>>(sum, input);
    add<<<1, kWords, 0, streams[1]>>>(second, input);
    REQUIRE(last_of(sum) == 7 && last_of(first) == 7 && last_of(second) == 14);
  }
}

void fill_then_release(uint64_t* gate) {
  const hipStream_t stream = new_stream();
  unsigned *sum = zeros_on_device(), *input = pinned(0);
  *gate = 0;
  CHECK(hipStreamWaitValue64(stream, gate, 1, hipStreamWaitValueEq));
  add<<<1, kWords, 0, stream>>>(sum, input);
  usleep(1000);
  std::fill_n(input, kWords, 9);
  __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
  REQUIRE(last_of(sum) == 9);
}

SCENARIO(gate_in_signal_memory) {
  void* gate;
  CHECK(hipExtMallocWithFlags(&gate, sizeof(uint64_t), hipMallocSignalMemory));
  fill_then_release(static_cast<uint64_t*>(gate));
}

SCENARIO(gate_in_pinned_memory) { fill_then_release(reinterpret_cast<uint64_t*>(pinned(0))); }

// Each texture's object is freed, and the next image's handle comes to lie there.
SCENARIO(textures_come_and_go) {
  const std::vector<float> pixels(64 * 64, 5);
  auto* texel = reinterpret_cast<float*>(pinned(0));
  for (int round = 0; round < 4; ++round) {
    const hipChannelFormatDesc format = hipCreateChannelDesc<float>();
    hipResourceDesc resource{};
    resource.resType = hipResourceTypeArray;
    CHECK(hipMallocArray(&resource.res.array.array, &format, 64, 64));
    CHECK(hipMemcpy2DToArray(resource.res.array.array, 0, 0, pixels.data(), 256, 256, 64, hipMemcpyHostToDevice));
    const hipTextureDesc sampling{};
    hipTextureObject_t texture;
    CHECK(hipCreateTextureObject(&texture, &resource, &sampling, nullptr));
    fetch<<<1, 1>>>(texture, texel);
    CHECK(hipDeviceSynchronize());
    REQUIRE(std::exchange(*texel, 0) == 5);
    CHECK(hipDestroyTextureObject(texture));
    CHECK(hipFreeArray(resource.res.array.array));
  }
}

SCENARIO(large_uploads) {
  std::mt19937 random;
  std::vector<unsigned> words(1 << 18);
  unsigned* on_device = zeros_on_device(words.size() * sizeof words[0]);
  for (int round = 0; round < 12; ++round) {
    std::generate(words.begin(), words.end(), std::ref(random));
    CHECK(hipMemcpy(on_device, words.data(), words.size() * sizeof words[0], hipMemcpyHostToDevice));
    add<<<1, kWords>>>(on_device, on_device);
    REQUIRE(last_of(on_device) == 2 * words[kWords - 1]);
  }
}

SCENARIO(like_threads) {
  std::vector<std::thread> threads;
  for (unsigned job = 0; job < 4; ++job) {
    threads.emplace_back([job] {
      const hipStream_t stream = new_stream();
      unsigned* words = pinned(0);
      for (unsigned round = 0; round < 40; ++round) {
        std::fill_n(words, kWords, round * job + 1);
        add<<<1, kWords, 0, stream>>>(words, words);
        CHECK(hipStreamSynchronize(stream));
        REQUIRE(words[0] == 2 * (round * job + 1));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }

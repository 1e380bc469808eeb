// Features of HIP that reach the HSA runtime in unusual ways.
#include <hip/hip_runtime.h>
// This one needs the one above.
#include <hip/hip_cooperative_groups.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

constexpr unsigned kCount = 1024;
constexpr size_t kBytes = kCount * sizeof(unsigned);
using Values = std::vector<unsigned>;

__global__ void scale_and_add(unsigned* words, unsigned addend) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  words[i] = words[i] * 3 + addend;
}

// Each workgroup reads what another wrote before the barrier.
__global__ void reverse_across_grid(unsigned* words) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned word = words[kCount - 1 - i];
  cooperative_groups::this_grid().sync();
  words[i] = word;
}

__global__ void box_words(unsigned** boxes, const unsigned* words) {
  boxes[threadIdx.x] = new unsigned(words[threadIdx.x]);
}

__global__ void unbox_words(unsigned* words, unsigned** boxes) {
  words[threadIdx.x] = *boxes[threadIdx.x] + 1;
  delete boxes[threadIdx.x];
}

void launch(unsigned* words, unsigned addend, hipStream_t stream = nullptr) {
  scale_and_add<<<kCount / 256, 256, 0, stream>>>(words, addend);
}

// The numbers from `first` up, after one launch for each of `addends`.
Values counting(unsigned first, const Values& addends = {}, size_t count = kCount) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  for (const unsigned addend : addends) {
    for (unsigned& value : values) value = value * 3 + addend;
  }
  return values;
}

unsigned* on_device(const Values& values) {
  unsigned* words;
  CHECK(hipMalloc(&words, values.size() * sizeof(unsigned)));
  CHECK(hipMemcpy(words, values.data(), values.size() * sizeof(unsigned), hipMemcpyHostToDevice));
  return words;
}

unsigned* in_pinned_memory(const Values& values) {
  unsigned* words;
  CHECK(hipHostMalloc(&words, kBytes));
  std::copy(values.begin(), values.end(), words);
  return words;
}

Values fetch(const unsigned* words, size_t count = kCount) {
  Values values(count);
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemcpy(values.data(), words, count * sizeof(unsigned), hipMemcpyDefault));
  return values;
}

hipStream_t make_stream() {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

SCENARIO(graph) {
  const hipStream_t stream = make_stream();
  unsigned* staging = in_pinned_memory({});
  unsigned* words = on_device(counting(0));
  hipGraph_t graph;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMemcpyAsync(words, staging, kBytes, hipMemcpyHostToDevice, stream));
  launch(words, 1, stream);
  launch(words, 2, stream);
  CHECK(hipMemcpyAsync(staging, words, kBytes, hipMemcpyDeviceToHost, stream));
  CHECK(hipStreamEndCapture(stream, &graph));
  hipGraphExec_t runnable;
  CHECK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  for (unsigned round = 0; round < 3; ++round) {
    std::iota(staging, staging + kCount, round);
    CHECK(hipGraphLaunch(runnable, stream));
    CHECK(hipStreamSynchronize(stream));
    REQUIRE(Values(staging, staging + kCount) == counting(round, {1, 2}));
  }
}

// A race that the program nearly always wins. The recorder sees the first launch finish, but the program does not.
SCENARIO(sleeps_instead_of_waiting) {
  const hipStream_t first = make_stream(), second = make_stream();
  unsigned* words = on_device(counting(0));
  for (const hipStream_t stream : {first, second}) launch(on_device(counting(0)), 0, stream);
  CHECK(hipDeviceSynchronize());
  launch(words, 1, first);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  launch(words, 2, second);
  fetch(words);
}

// HIP's own signal handler is what learns that the stream is done.
SCENARIO(polls_instead_of_waiting) {
  const hipStream_t first = make_stream(), second = make_stream();
  unsigned* words = on_device(counting(0));
  for (unsigned round = 0; round < 8; ++round) {
    const hipStream_t stream = round % 2 == 0 ? first : second;
    launch(words, 1, stream);
    while (hipStreamQuery(stream) != hipSuccess) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  REQUIRE(fetch(words) == counting(0, Values(8, 1)));
}

SCENARIO(null_on_the_gpu) {
  launch(nullptr, 1);
  CHECK(hipDeviceSynchronize());
}

SCENARIO(abort_on_the_host) {
  fetch(on_device(counting(0)));
  std::abort();
}

// The callback reads the first launch's result and writes the second's input.
SCENARIO(stream_callback) {
  const hipStream_t stream = make_stream();
  unsigned* words = in_pinned_memory(counting(0));
  const auto callback = [](hipStream_t, hipError_t, void* data) {
    auto* words = static_cast<unsigned*>(data);
    REQUIRE(Values(words, words + kCount) == counting(0, {1}));
    std::iota(words, words + kCount, 7);
  };
  launch(words, 1, stream);
  CHECK(hipStreamAddCallback(stream, callback, words, 0));
  launch(words, 2, stream);
  REQUIRE(fetch(words) == counting(7, {2}));
}

// One stream waits for a value that another writes; then for one that the host stores.
SCENARIO(wait_value) {
  const hipStream_t waiter = make_stream(), writer = make_stream();
  unsigned* words = on_device(counting(0));
  uint64_t* flag;
  CHECK(hipExtMallocWithFlags(reinterpret_cast<void**>(&flag), sizeof *flag, hipMallocSignalMemory));
  __atomic_store_n(flag, 0, __ATOMIC_RELEASE);
  CHECK(hipStreamWaitValue64(waiter, flag, 1, hipStreamWaitValueEq));
  launch(words, 2, waiter);
  launch(words, 1, writer);
  CHECK(hipStreamWriteValue64(writer, flag, 1, 0));
  REQUIRE(fetch(words) == counting(0, {1, 2}));

  CHECK(hipStreamWaitValue64(waiter, flag, 2, hipStreamWaitValueGte));
  launch(words, 3, waiter);
  __atomic_store_n(flag, 5, __ATOMIC_RELEASE);
  REQUIRE(fetch(words) == counting(0, {1, 2, 3}));
}

SCENARIO(managed_memory) {
  unsigned* words;
  CHECK(hipMallocManaged(&words, kBytes));
  for (unsigned round = 0; round < 3; ++round) {
    std::iota(words, words + kCount, round);
    launch(words, 1);
    CHECK(hipDeviceSynchronize());
    REQUIRE(Values(words, words + kCount) == counting(round, {1}));
  }
  CHECK(hipFree(words));
}

SCENARIO(memsets) {
  Values expected = counting(0);
  unsigned* words = on_device(expected);
  auto* bytes = reinterpret_cast<char*>(expected.data());
  CHECK(hipMemset(reinterpret_cast<char*>(words) + 3, 0x5A, 1001));
  std::memset(bytes + 3, 0x5A, 1001);
  CHECK(hipMemsetD32(words + 300, 0x12345678, 77));
  std::fill_n(&expected[300], 77, 0x12345678);
  CHECK(hipMemset2D(words + 512, 256, 0x33, 100, 4));
  for (int row = 0; row < 4; ++row) std::memset(bytes + 2048 + row * 256, 0x33, 100);
  REQUIRE(fetch(words) == expected);
}

// HIP picks CPU stores, a staging buffer or locking the pages, by size.
SCENARIO(pageable_copies) {
  for (const size_t count : {size_t{1}, size_t{3001}, size_t{300'001}, size_t{2'500'001}}) {
    const Values values = counting(count, {}, count);
    unsigned* first = on_device(values);
    unsigned* second;
    CHECK(hipMalloc(&second, count * sizeof(unsigned)));
    CHECK(hipMemcpy(second, first, count * sizeof(unsigned), hipMemcpyDeviceToDevice));
    REQUIRE(fetch(second, count) == values);
    CHECK(hipFree(first));
    CHECK(hipFree(second));
  }
}

SCENARIO(pitched_copies) {
  unsigned* words = on_device(counting(0));
  const Values source = counting(5000);
  CHECK(hipMemcpy2D(words, 256, source.data(), 128, 40, 8, hipMemcpyHostToDevice));
  CHECK(hipMemcpy2D(words + 512, 256, in_pinned_memory(source), 128, 40, 8, hipMemcpyHostToDevice));
  Values expected = counting(0);
  for (int row = 0; row < 16; ++row) std::copy_n(&source[row % 8 * 32], 10, &expected[row * 64]);
  REQUIRE(fetch(words) == expected);
}

SCENARIO(cooperative_launch) {
  unsigned* words = on_device(counting(0));
  void* parameters[] = {&words};
  CHECK(hipLaunchCooperativeKernel(reinterpret_cast<void*>(reverse_across_grid), kCount / 256, 256, parameters, 0,
                                   nullptr));
  Values expected = counting(0);
  std::reverse(expected.begin(), expected.end());
  REQUIRE(fetch(words) == expected);
}

// The host allocates the heap in answer to a request from the running kernel.
SCENARIO(device_malloc) {
  constexpr unsigned kBoxes = 8;
  unsigned* words = on_device(counting(0, {}, kBoxes));
  unsigned** boxes;
  CHECK(hipMalloc(&boxes, kBoxes * sizeof *boxes));
  box_words<<<1, kBoxes>>>(boxes, words);
  unbox_words<<<1, kBoxes>>>(words, boxes);
  REQUIRE(fetch(words, kBoxes) == counting(1, {}, kBoxes));
}

SCENARIO(peer_copy) {
  unsigned* near = on_device(counting(0));
  launch(near, 1);
  CHECK(hipDeviceSynchronize());
  CHECK(hipSetDevice(1));
  unsigned* far = on_device(counting(9));
  CHECK(hipMemcpyPeer(far, 1, near, 0, kBytes));
  launch(far, 2);
  REQUIRE(fetch(far) == counting(0, {1, 2}));
}

// As many launches as the argument says, with no wait between them.
SCENARIO(tiny_launches) {
  const unsigned launches = number_argument(3000);
  unsigned* word = on_device({0});
  for (unsigned i = 0; i < launches; ++i) scale_and_add<<<1, 1>>>(word, i);
  REQUIRE(fetch(word, 1) == counting(0, counting(0, {}, launches), 1));
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }

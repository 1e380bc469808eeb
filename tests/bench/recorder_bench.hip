// Work with next to no kernel time, so that the recorder's own cost shows. scripts/bench runs it.
//   launches N       N tiny launches
//   crowded N        the same, beside 2 GiB of untouched pinned memory and 1,000 live buffers
//   into-pinned N    N tiny launches whose argument points into 2 GiB of pinned memory
//   transfers MIB    so many MiB of random bytes, uploaded 4 times and read back
#include <hip/hip_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr size_t kPinnedSize = size_t{2} << 30;

void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::printf("FAIL: %s\n", hipGetErrorString(error));
  std::exit(1);
}

__global__ void add(unsigned* sum, unsigned value) { *sum += value; }

bool launch(unsigned* sum, unsigned count) {
  unsigned expected = 0;
  check(hipMemcpy(sum, &expected, sizeof expected, hipMemcpyDefault));
  for (unsigned i = 0; i < count; ++i) {
    add<<<1, 1>>>(sum, i);
    expected += i;
  }
  unsigned actual = 0;
  check(hipDeviceSynchronize());
  check(hipMemcpy(&actual, sum, sizeof actual, hipMemcpyDefault));
  return actual == expected;
}

bool transfer(size_t mebibytes) {
  std::vector<uint64_t> data((mebibytes << 20) / sizeof(uint64_t));
  uint64_t state = 1;
  for (uint64_t& word : data) {
    state ^= state << 13;
    state ^= state >> 7;
    word = state ^= state << 17;
  }
  const size_t size = data.size() * sizeof(uint64_t);
  void* device = nullptr;
  check(hipMalloc(&device, size));
  for (int i = 0; i < 4; ++i) check(hipMemcpy(device, data.data(), size, hipMemcpyHostToDevice));
  std::vector<uint64_t> back(data.size());
  check(hipMemcpy(back.data(), device, size, hipMemcpyDeviceToHost));
  return back == data;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc == 3 ? argv[1] : "";
  const unsigned count = argc == 3 ? std::stoul(argv[2]) : 0;
  unsigned* sum = nullptr;
  if (mode == "crowded") {
    void* unused = nullptr;
    check(hipHostMalloc(&unused, kPinnedSize));
    for (int i = 0; i < 1000; ++i) check(hipMalloc(&unused, 4096));
  }
  check(mode == "into-pinned" ? hipHostMalloc(&sum, kPinnedSize) : hipMalloc(&sum, sizeof *sum));
  const bool right = count != 0 && (mode == "transfers" ? transfer(count) : launch(sum, count));
  std::puts(right ? "PASS" : "FAIL");
  return right ? 0 : 1;
}

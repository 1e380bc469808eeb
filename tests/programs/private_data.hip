// Spreads its argument over an input buffer, pinned memory and a kernel's arguments, and then faults because of one
// index in the middle of that buffer.
#include <hip/hip_runtime.h>

#include <cstring>
#include <vector>

constexpr int kWords = 32768, kBadSlot = 20000;

struct Label {
  char text[64];
};

__global__ void gather(long* out, const long* input, const long* pinned, Label label, int slot) {
  out[input[slot]] = input[threadIdx.x] + pinned[threadIdx.x] + label.text[threadIdx.x];
}

int main(int, char** argv) {
  const auto spread = [&](void* memory, size_t size) {
    for (size_t i = 0; i < size; ++i) static_cast<char*>(memory)[i] = argv[1][i % std::strlen(argv[1])];
  };
  std::vector<long> words(kWords);
  const size_t size = kWords * sizeof(long);
  long *out, *input, *pinned;
  Label label;
  if (hipMalloc(&out, size) || hipMalloc(&input, size) || hipHostMalloc(&pinned, size)) return 1;
  spread(words.data(), size);
  spread(pinned, size);
  spread(&label, sizeof label);
  words[kBadSlot] = -(1L << 35);
  if (hipMemcpy(input, words.data(), size, hipMemcpyHostToDevice)) return 1;
  gather<<<1, 64>>>(out, input, pinned, label, kBadSlot);
  return hipDeviceSynchronize();
}

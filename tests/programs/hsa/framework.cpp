// A workload shaped like PyTorch: a module that an interpreter loads, with a caching allocator, forked workers that
// prepare batches, and 150 executables whose kernels, like rocBLAS's, claim to have no arguments.
#include <sys/mman.h>

#include <deque>
#include <utility>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

constexpr uint32_t kExecutables = 150;
constexpr uint32_t kBatches = 3;

// Hands out pieces of a few large blocks, and never gives a block back to the runtime.
class CachingAllocator {
 public:
  Words take() {
    if (free_.empty()) {
      const Words block = vram(1 << 19);
      for (size_t piece = 0; piece < 4; ++piece) free_.push_back(block.subspan(piece * kWords, kWords));
    }
    const Words piece = free_.front();
    free_.pop_front();
    return piece;
  }
  // Work that uses the piece may still be queued: the next user is on the same queue.
  void give_back(Words piece) { free_.push_back(piece); }

 private:
  std::deque<Words> free_;
};

void patch_word(std::string& code, const void* near, size_t near_size, size_t offset, uint32_t value) {
  const size_t at = code.find(static_cast<const char*>(near), 0, near_size);
  REQUIRE(at != std::string::npos);
  std::memcpy(&code[at + offset], &value, sizeof value);
}

// Each executable has the same kernel and variable names, and its own value of the variable.
std::vector<Kernel> load_operators() {
  constexpr size_t kDescriptorWords = 16, kKernargSizeOffset = 8;
  constexpr uint32_t kInitialSalt = 0xB1A5B1A5;
  const Values descriptor =
      download({reinterpret_cast<uint32_t*>(kernel("mix_with_variable").object), kDescriptorWords});
  std::vector<Kernel> operators;
  for (uint32_t index = 0; index < kExecutables; ++index) {
    std::string code = code_object("kernels");
    patch_word(code, descriptor.data(), kDescriptorWords * 4, kKernargSizeOffset, 0);
    patch_word(code, &kInitialSalt, sizeof kInitialSalt, 0, index);
    operators.push_back((new Executable(gpu().agent, code))->kernel("mix_with_variable"));
  }
  return operators;
}

Values batch_from_worker(uint32_t seed) {
  void* shared = mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const Words batch(static_cast<uint32_t*>(shared), kWords);
  in_child([&] { store(batch, pattern(seed)); });
  return {batch.begin(), batch.end()};
}

}  // namespace

// Visible, so that a backtrace can name it.
extern "C" [[gnu::visibility("default"), gnu::noinline]] void framework_forward(const Queue& queue,
                                                                                const Kernel& kernel, Words to,
                                                                                Words from) {
  queue.submit(dispatch(kernel, kWords, to.data(), from.data()));
  asm("");  // No tail call.
}

SCENARIO(framework) {
  const std::vector<Kernel> operators = load_operators();
  const Queue queue;
  const Words staging = pinned();
  CachingAllocator allocator;
  for (uint32_t batch = 0; batch < kBatches; ++batch) {
    Values expected = batch_from_worker(batch);
    Words tensor = allocator.take();
    wait(copy_async(tensor, gpu().agent, store(staging, expected), host().agent));
    for (uint32_t index = batch; index < kExecutables; index += kBatches) {
      const Words result = allocator.take();
      framework_forward(queue, operators[index], result, tensor);
      allocator.give_back(std::exchange(tensor, result));
      expected = mixed(expected, index);
    }
    queue.finish();
    expect_words(download(tensor), expected);
  }
}

extern "C" [[gnu::visibility("default")]] int run_framework(int argc, char** argv) { return run_scenario(argc, argv); }

}  // namespace hsarr::programs

// random_memory SEED THREADS: each thread works at random on buffers of every kind that HIP has, with kernels, copies,
// fills and its own stores, and compares them with a model. It synchronises only where it must, so host and device
// often write the same pages at once.
#include <hip/hip_runtime.h>

#include <cstring>
#include <memory>
#include <random>
#include <thread>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

__global__ void accumulate(unsigned* to, const unsigned* from, unsigned count, unsigned salt) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) to[i] = to[i] * 3 + from[i] + salt;
}

enum class Kind { device, pinned, managed, registered, pageable };

struct Buffer {
  Buffer(Kind kind, size_t count) : kind(kind), model(count) {
    const size_t size = count * sizeof(unsigned);
    if (kind == Kind::device) CHECK(hipMalloc(&device, size));
    if (kind == Kind::pinned) CHECK(hipHostMalloc(&device, size));
    if (kind == Kind::managed) CHECK(hipMallocManaged(&device, size));
    if (kind == Kind::pinned || kind == Kind::managed) host = device;
    if (kind >= Kind::registered) host = static_cast<unsigned*>(std::aligned_alloc(4096, (size + 4095) / 4096 * 4096));
    if (kind == Kind::registered) {
      CHECK(hipHostRegister(host, size, hipHostRegisterMapped));
      CHECK(hipHostGetDevicePointer(reinterpret_cast<void**>(&device), host, 0));
    }
    if (host) std::memset(host, 0, size);
    if (!host) CHECK(hipMemcpy(device, model.data(), size, hipMemcpyHostToDevice));
  }
  ~Buffer() {
    if (kind == Kind::device || kind == Kind::managed) CHECK(hipFree(device));
    if (kind == Kind::pinned) CHECK(hipHostFree(host));
    if (kind == Kind::registered) CHECK(hipHostUnregister(host));
    if (kind >= Kind::registered) std::free(host);
  }

  unsigned* either() const { return host ? host : device; }

  Kind kind;
  std::vector<unsigned> model;
  unsigned* host = nullptr;
  unsigned* device = nullptr;
  bool busy = false;
};

class Worker {
 public:
  explicit Worker(unsigned seed) : random_(seed) {
    CHECK(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking));
    for (auto& buffer : buffers_) renew(buffer);
  }

  void run() {
    for (int i = 0; i < 150; ++i) step();
    for (auto& buffer : buffers_) verify(*buffer);
    synchronise();
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  void renew(std::unique_ptr<Buffer>& buffer) {
    buffer.reset();
    const auto kind = static_cast<Kind>(below(5));
    buffer = std::make_unique<Buffer>(kind, 1 + below(below(8) == 0 ? 600'000 : 3000));
  }

  void synchronise() {
    CHECK(hipStreamSynchronize(stream_));
    for (auto& buffer : buffers_) buffer->busy = false;
  }

  void verify(Buffer& buffer) {
    std::vector<unsigned> values(buffer.model.size());
    const size_t size = values.size() * sizeof(unsigned);
    if (!buffer.host) CHECK(hipMemcpyAsync(values.data(), buffer.device, size, hipMemcpyDeviceToHost, stream_));
    if (buffer.busy || !buffer.host) synchronise();
    if (buffer.host) std::memcpy(values.data(), buffer.host, size);
    REQUIRE(values == buffer.model);
  }

  void step() {
    auto& chosen = buffers_[below(std::size(buffers_))];
    Buffer& to = *chosen;
    Buffer& from = *buffers_[below(std::size(buffers_))];
    const size_t most = std::min(to.model.size(), from.model.size());
    const size_t count = 1 + below(below(3) == 0 ? std::min<size_t>(most, 20) : most), size = count * sizeof(unsigned);
    const size_t x = below(to.model.size() - count + 1), y = below(from.model.size() - count + 1);
    const unsigned salt = random_();

    const size_t action = below(9);
    if (action < 3 && &to != &from && to.device && from.device) {
      accumulate<<<(count + 255) / 256, 256, 0, stream_>>>(to.device + x, from.device + y, count, salt);
      for (size_t i = 0; i < count; ++i) to.model[x + i] = to.model[x + i] * 3 + from.model[y + i] + salt;
      to.busy = from.busy = true;
    } else if (action < 5 && &to != &from) {
      if (to.host && from.host && (to.busy || from.busy)) synchronise();  // HIP may copy at once.
      CHECK(hipMemcpyAsync(to.either() + x, from.either() + y, size, hipMemcpyDefault, stream_));
      std::memcpy(&to.model[x], &from.model[y], size);
      to.busy = from.busy = true;
    } else if (action == 5 && to.host) {
      if (to.busy) synchronise();
      for (size_t i = x; i < x + count; ++i) to.host[i] = to.model[i] = salt % 3 == 0 ? 0 : random_();
    } else if (action == 6 && to.kind < Kind::registered) {
      CHECK(hipMemsetAsync(to.device + x, salt % 256, size, stream_));
      std::memset(&to.model[x], salt % 256, size);
      to.busy = true;
    } else if (action == 7) {
      verify(to);
    } else if (action == 8 && below(3) == 0) {
      synchronise();
      renew(chosen);
    }
  }

  std::mt19937 random_;
  hipStream_t stream_ = nullptr;
  std::unique_ptr<Buffer> buffers_[7];
};

}  // namespace hsarr::programs

int main(int argc, char** argv) {
  using namespace hsarr::programs;
  arguments = {"random_memory"};
  REQUIRE(argc == 3);
  std::vector<std::thread> threads;
  for (int i = 0; i < std::stoi(argv[2]); ++i) {
    threads.emplace_back([seed = std::stoi(argv[1]) * 100 + i] { Worker(seed).run(); });
  }
  for (std::thread& thread : threads) thread.join();
  std::puts("PASS random_memory");
}

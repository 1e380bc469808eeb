// random_memory SEED THREADS [STEPS]: each thread works at random on buffers of every kind that HIP has, with kernels,
// copies, fills and its own stores, and compares them with a model. It synchronises only where it must, and in every
// way that it can, so host and device often write the same pages at once. Amid that work the host clears flags, takes
// turns with kernels and releases gates, and streams wait for each other's values. One launch is marked for
// spoiling_runtime.cpp.
#include <hip/hip_runtime.h>
#include <semaphore.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <memory>
#include <random>
#include <thread>

#include "tests/programs/regressions/spoiled.h"
#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

struct __attribute__((packed)) Holder {
  unsigned tag;
  unsigned* pointer;
};

// Words at a distance from a pointer, which is given or else lies in memory.
struct Place {
  unsigned* pointer;
  const Holder* holder;
  long first;

  __device__ unsigned& operator[](unsigned i) const { return (holder ? holder->pointer : pointer)[first + i]; }
};

__global__ void accumulate(spoiled::Arguments given, Place to, Place from) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < given.count) to[i] = to[i] * 3 + from[i] + given.salt;
}

__global__ void keep(Holder* holder, unsigned* pointer) { holder->pointer = pointer; }

__global__ void raise_flag(unsigned* flag) { *flag = 1; }

__global__ void take_turns(volatile unsigned* turn) {
  *turn = 1;
  while (*turn != 2) continue;
  *turn = 3;
}

__global__ void print(Place to, int number) { to[0] = printf("%d\n", number); }

__global__ void take_heap(Holder* holder, unsigned count) {
  unsigned* words = static_cast<unsigned*>(malloc(count * sizeof(unsigned)));
  for (unsigned i = 0; i < count; ++i) words[i] = i;
  holder->pointer = words;
}

__global__ void give_back_heap(Holder* holder) { free(holder->pointer); }

enum class Kind { device, pinned, managed, registered, pageable };
enum class Reach { start, end, one_based, uploaded, stored };  // What kernels are given in place of a buffer.

struct Buffer {
  Buffer(Kind kind, Reach reach, size_t count, hipStream_t stream) : kind(kind), reach(reach), model(count) {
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
    if (!host) CHECK(hipMemcpyAsync(device, model.data(), size, hipMemcpyHostToDevice, stream));

    const Holder filled{1, device};
    if (reach >= Reach::uploaded) CHECK(hipMalloc(&holder, sizeof filled));
    if (reach == Reach::uploaded) CHECK(hipMemcpyAsync(holder, &filled, sizeof filled, hipMemcpyHostToDevice, stream));
    if (reach == Reach::stored) keep<<<1, 1, 0, stream>>>(holder, device);
    CHECK(hipStreamSynchronize(stream));
  }
  ~Buffer() {
    CHECK(hipFree(holder));
    if (kind == Kind::device || kind == Kind::managed) CHECK(hipFree(device));
    if (kind == Kind::pinned) CHECK(hipHostFree(host));
    if (kind == Kind::registered) CHECK(hipHostUnregister(host));
    if (kind >= Kind::registered) std::free(host);
  }

  unsigned* either() const { return host ? host : device; }

  Place at(long index) const {
    const long shift = reach == Reach::end ? model.size() : reach == Reach::one_based ? -1 : 0;
    return {holder ? nullptr : device + shift, holder, index - shift};
  }

  Kind kind;
  Reach reach;
  std::vector<unsigned> model;
  unsigned* host = nullptr;
  unsigned* device = nullptr;
  Holder* holder = nullptr;
  bool busy = false;
  bool marked = false;  // It holds what the marked launch computed, which has yet to be looked at.
};

// As many words of two buffers.
struct Operands {
  Buffer &to, &from;
  size_t x, y, count;
  unsigned salt;

  size_t size() const { return count * sizeof(unsigned); }
  bool suit_kernel() const { return &to != &from && to.device && from.device; }
};

class Worker {
 public:
  // A kernel that waits for the host holds up other threads' streams too, so only a lone worker has such.
  Worker(unsigned seed, bool alone) : random_(seed), alone_(alone) {
    for (hipStream_t* stream : {&stream_, &other_stream_})
      CHECK(hipStreamCreateWithFlags(stream, hipStreamNonBlocking));
    first_stream_ = stream_;
    CHECK(hipEventCreateWithFlags(&event_, below(2) == 0 ? hipEventDefault : hipEventDisableTiming));
    for (unsigned** word : {&flag_, &turn_, &gate_})
      CHECK(hipHostMalloc(word, sizeof(unsigned), hipHostMallocCoherent));
    *flag_ = *turn_ = *gate_ = 0;
    CHECK(hipMalloc(&heap_, sizeof *heap_));
    keep<<<1, 1, 0, stream_>>>(heap_, nullptr);  // HIP loads the kernels now, and not behind one that waits.
    for (auto& buffer : buffers_) renew(buffer);
  }

  void run(size_t steps, bool marks) {
    const size_t marked_step = marks ? below(steps) : steps;
    for (size_t i = 0; i < steps; ++i) i == marked_step ? launch_marked() : step();
    for (auto& buffer : buffers_) verify(*buffer);
    synchronise();
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  // The first two suit kernels.
  void renew(std::unique_ptr<Buffer>& buffer) {
    buffer.reset();
    const auto kind = static_cast<Kind>(below(&buffer < &buffers_[2] ? 4 : 5));
    const auto reach = static_cast<Reach>(below(5));
    buffer = std::make_unique<Buffer>(kind, reach, 1 + below(below(8) == 0 ? 600'000 : 3000), stream_);
  }

  Operands choose_operands() {
    Buffer& to = *buffers_[below(std::size(buffers_))];
    Buffer& from = *buffers_[below(std::size(buffers_))];
    const size_t most = std::min(to.model.size(), from.model.size());
    const size_t count = 1 + below(below(3) == 0 ? std::min<size_t>(most, 20) : most);
    const size_t x = below(to.model.size() - count + 1), y = below(from.model.size() - count + 1);
    return {to, from, x, y, count, static_cast<unsigned>(random_())};
  }

  static void await(const unsigned* word, unsigned value, bool naps) {
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value) {
      if (naps) usleep(200);
    }
  }

  void await_callback() {
    sem_t called;
    sem_init(&called, 0, 0);
    const auto post = [](hipStream_t, hipError_t, void* semaphore) { sem_post(static_cast<sem_t*>(semaphore)); };
    CHECK(hipStreamAddCallback(stream_, post, &called, 0));
    sem_wait(&called);
  }

  void synchronise() {
    switch (below(6)) {
      case 0:
        while (hipStreamQuery(stream_) == hipErrorNotReady) continue;
        break;
      case 1:
        CHECK(hipEventRecord(event_, stream_));
        CHECK(hipEventSynchronize(event_));
        break;
      case 2:
        await_callback();
        break;
      default:
        CHECK(hipStreamSynchronize(stream_));
    }
    for (auto& buffer : buffers_) buffer->busy = false;
  }

  void verify(Buffer& buffer) {
    std::vector<unsigned> values(buffer.model.size());
    const size_t size = values.size() * sizeof(unsigned);
    if (!buffer.host) CHECK(hipMemcpyAsync(values.data(), buffer.device, size, hipMemcpyDeviceToHost, stream_));
    if (buffer.busy || !buffer.host) synchronise();
    if (buffer.host) std::memcpy(values.data(), buffer.host, size);
    REQUIRE(values == buffer.model);
    buffer.marked = false;
  }

  void launch(const Operands& on, unsigned mark = 0) {
    const spoiled::Arguments given{static_cast<unsigned>(on.count), on.salt};
    accumulate<<<(on.count + 255) / 256, 256, mark, stream_>>>(given, on.to.at(on.x), on.from.at(on.y));
    on.to.busy = on.from.busy = true;
  }

  static void model_launch(const Operands& on) {
    for (size_t i = 0; i < on.count; ++i) {
      on.to.model[on.x + i] = on.to.model[on.x + i] * 3 + on.from.model[on.y + i] + on.salt;
    }
  }

  void launch_marked() {
    const Operands on = choose_operands();
    if (!on.suit_kernel()) return launch_marked();
    launch(on, spoiled::kMark);
    model_launch(on);
    on.to.marked = true;
    if (below(2) == 0) do_something_else();
  }

  void store(Buffer& buffer, size_t first, size_t count, bool zeros) {
    for (size_t i = first; i < first + count; ++i) buffer.host[i] = buffer.model[i] = zeros ? 0 : random_();
  }

  void copy(const Operands& on) {
    if (on.to.host && on.from.host && (on.to.busy || on.from.busy)) synchronise();  // HIP may copy at once.
    CHECK(hipMemcpyAsync(on.to.either() + on.x, on.from.either() + on.y, on.size(), hipMemcpyDefault, stream_));
    std::memcpy(&on.to.model[on.x], &on.from.model[on.y], on.size());
    on.to.busy = on.from.busy = true;
  }

  void fill(const Operands& on) {
    CHECK(hipMemsetAsync(on.to.device + on.x, on.salt % 256, on.size(), stream_));
    std::memset(&on.to.model[on.x], on.salt % 256, on.size());
    on.to.busy = true;
  }

  void do_something_else() {
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(below(4000));
    if (below(2) == 0) std::this_thread::sleep_until(until);
    while (std::chrono::steady_clock::now() < until) continue;
  }

  void change_streams() {
    if (const size_t way = below(3); way == 0) {
      CHECK(hipEventRecord(event_, stream_));
      CHECK(hipStreamWaitEvent(other_stream_, event_, 0));
    } else if (way == 1 && alone_) {
      CHECK(hipStreamWriteValue32(stream_, gate_, ++round_, 0));
      CHECK(hipStreamWaitValue32(other_stream_, gate_, round_, hipStreamWaitValueGte, ~0U));
    } else {
      synchronise();
    }
    std::swap(stream_, other_stream_);
  }

  // The input is stored after the launch, and before the stream is let go.
  void launch_behind_gate(const Operands& on) {
    synchronise();
    CHECK(hipStreamWaitValue32(stream_, gate_, ++round_, hipStreamWaitValueGte, ~0U));
    launch(on);
    if (below(2) == 0) do_something_else();
    store(on.from, on.y, on.count, false);
    model_launch(on);
    __atomic_store_n(gate_, round_, __ATOMIC_RELEASE);
  }

  void poll_and_clear_flag() {
    raise_flag<<<1, 1, 0, stream_>>>(flag_);
    await(flag_, 1, below(2) == 0);
    __atomic_store_n(flag_, 0, __ATOMIC_RELEASE);
  }

  void talk_with_kernel() {
    take_turns<<<1, 1, 0, stream_>>>(turn_);
    await(turn_, 1, true);
    do_something_else();
    __atomic_store_n(turn_, 2, __ATOMIC_RELEASE);
    synchronise();
    REQUIRE(*turn_ == 3);
    *turn_ = 0;
  }

  void print_number(const Operands& on) {
    print<<<1, 1, 0, stream_>>>(on.to.at(on.x), static_cast<int>(on.salt));
    on.to.model[on.x] = std::to_string(static_cast<int>(on.salt)).size() + 1;
    on.to.busy = true;
  }

  void accumulate_from_heap(const Operands& on) {
    const unsigned count = std::min<size_t>(on.count, 2000);
    take_heap<<<1, 1, 0, stream_>>>(heap_, count);
    accumulate<<<(count + 255) / 256, 256, 0, stream_>>>({count, on.salt}, on.to.at(on.x), {nullptr, heap_, 0});
    give_back_heap<<<1, 1, 0, stream_>>>(heap_);
    for (unsigned i = 0; i < count; ++i) on.to.model[on.x + i] = on.to.model[on.x + i] * 3 + i + on.salt;
    on.to.busy = true;
  }

  // HIP 5.2 loses a call when a second queue begins to make them.
  bool may_call_host() const { return alone_ && stream_ == first_stream_; }

  void rare_step(const Operands& on) {
    const size_t action = below(8);
    if (action < 2 && alone_ && on.suit_kernel() && on.from.host) {
      if (on.from.marked) verify(on.from);
      launch_behind_gate(on);
    } else if (action == 2 || action == 3) {
      poll_and_clear_flag();
    } else if (action == 4 && alone_) {
      talk_with_kernel();
    } else if (action == 5 && may_call_host() && on.to.device) {
      print_number(on);
    } else if (action == 6 && may_call_host() && on.to.device) {
      accumulate_from_heap(on);
    } else if (action == 7) {
      auto& buffer = buffers_[below(std::size(buffers_))];
      if (buffer->marked) verify(*buffer);
      synchronise();
      renew(buffer);
    }
  }

  void step() {
    const Operands on = choose_operands();
    const size_t action = below(13);
    if (action >= 3 && on.to.marked) verify(on.to);
    if (action < 3 && on.suit_kernel()) {
      launch(on);
      model_launch(on);
    } else if (action < 5 && &on.to != &on.from && !on.to.marked) {
      copy(on);
    } else if (action == 5 && on.to.host) {
      if (on.to.busy) synchronise();
      store(on.to, on.x, on.count, on.salt % 3 == 0);
    } else if (action == 6 && on.to.kind < Kind::registered) {
      fill(on);
    } else if (action == 7) {
      verify(on.to);
    } else if (action == 8) {
      do_something_else();
    } else if (action == 9) {
      change_streams();
    } else if (action > 9) {
      rare_step(on);
    }
  }

  std::mt19937 random_;
  bool alone_;
  hipStream_t stream_ = nullptr;
  hipStream_t other_stream_ = nullptr;  // Its work is ordered before all that `stream_` is given.
  hipStream_t first_stream_ = nullptr;
  hipEvent_t event_ = nullptr;
  unsigned* flag_ = nullptr;
  unsigned* turn_ = nullptr;
  unsigned* gate_ = nullptr;
  unsigned round_ = 0;  // The gate's last value.
  Holder* heap_ = nullptr;
  std::unique_ptr<Buffer> buffers_[7];
};

// A copy opens a buffer's block to the other GPU. ROCr keeps that block, and the next buffer inherits the access.
void use_inherited_peer_access() {
  unsigned *near, *far, flag = 0;
  CHECK(hipSetDevice(1));
  CHECK(hipMalloc(&far, 2048));
  CHECK(hipSetDevice(0));
  CHECK(hipMalloc(&near, 2048));
  CHECK(hipSetDevice(1));
  CHECK(hipMemcpy(far, near, 2048, hipMemcpyDeviceToDevice));
  CHECK(hipDeviceSynchronize());
  CHECK(hipSetDevice(0));
  CHECK(hipFree(near));
  CHECK(hipFree(far));
  CHECK(hipMalloc(&near, 2048));
  CHECK(hipSetDevice(1));
  raise_flag<<<1, 1>>>(near);
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemcpy(&flag, near, sizeof flag, hipMemcpyDeviceToHost));
  REQUIRE(flag == 1);
}

}  // namespace hsarr::programs

int main(int argc, char** argv) {
  using namespace hsarr::programs;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  arguments = {"random_memory"};
  REQUIRE(argc == 3 || argc == 4);
  int gpus = 0;
  CHECK(hipGetDeviceCount(&gpus));
  if (gpus > 1) use_inherited_peer_access();

  const int seed = std::stoi(argv[1]), workers = std::stoi(argv[2]), steps = argc == 4 ? std::stoi(argv[3]) : 150;
  std::vector<std::thread> threads;
  for (int i = 0; i < workers; ++i) {
    threads.emplace_back([=] { Worker(seed * 100 + i, workers == 1).run(steps, i == 0); });
  }
  for (std::thread& thread : threads) thread.join();
  std::puts("PASS random_memory");
}

// Correct programs whose kernels use host memory, in ways that make it hard to tell who wrote it, or to find it at all.
#include <aio.h>
#include <hip/hip_runtime.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

constexpr unsigned kCount = 2048;  // No kernel of HIP's own has a grid of this size.
constexpr unsigned kGroup = 256;
constexpr unsigned kRounds = 6;
constexpr size_t kLarge = size_t{1} << 18;  // Words. Smaller buffers are watched even if no pointer is found.

std::atomic<bool> allocator_is_locked;

__host__ __device__ unsigned mixed(unsigned word, unsigned salt) { return (word + salt) * 2654435761U | 1; }
__device__ unsigned index() { return blockIdx.x * kGroup + threadIdx.x; }

__global__ void mix(unsigned* out, const unsigned* in, int first, unsigned salt) {
  out[index()] = mixed(in[first + static_cast<int>(index())], salt);
}

__global__ void dawdle(unsigned* word) {
  for (unsigned i = 0; i < 20000; ++i) *word = mixed(*word, i);
}

struct __attribute__((packed)) Tagged {
  char tag;
  const unsigned* words;
};

__global__ void mix_by_value(unsigned* out, Tagged in) { out[index()] = mixed(in.words[index()], in.tag); }
__global__ void mix_by_table(unsigned* out, const Tagged* in) { out[index()] = mixed(in->words[index()], in->tag); }
__global__ void mix_by_halves(unsigned* out, unsigned low, unsigned high) {
  out[index()] = mixed(reinterpret_cast<const unsigned*>(uint64_t{high} << 32 | low)[index()], 1);
}
__global__ void mix_slice(unsigned* out, const unsigned* slice, unsigned offset) {
  out[index()] = mixed(slice[offset + *slice + index()], 0);
}
__global__ void fill_by_table(unsigned* const* table) { (*table)[index()] = mixed(index(), 0); }
__global__ void keep(Tagged* table, uintptr_t address, uintptr_t key) {
  *table = {1, reinterpret_cast<const unsigned*>(address ^ key)};
}

// In one workgroup, so that the flag is stored last.
template <typename Flag>
__global__ void mix_and_tell(unsigned* words, volatile Flag* flag, Flag step) {
  for (unsigned i = threadIdx.x; i < kCount; i += kGroup) words[i] = mixed(words[i], 1);
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) *flag = *flag + step;
}

__global__ void mix_when_told(unsigned* out, const volatile unsigned* in) {
  while (in[index()] == 0) continue;
  out[index()] = mixed(in[index()], 0);
}

__global__ void count(unsigned* counter) { atomicAdd(counter, 1); }

__global__ void add_flag_and_raise(unsigned* sums, unsigned* flags) {
  sums[index()] += flags[index()] + 1;
  flags[index()] = 1;
}

template <typename... Parameters, typename... Values>
void launch(void (*kernel)(Parameters...), Values... values) {
  hipLaunchKernelGGL(kernel, kCount / kGroup, kGroup, 0, nullptr, values...);
}

unsigned* host_words(size_t count, const std::string& kind = "pinned") {
  const size_t size = count * sizeof(unsigned);
  unsigned* words = nullptr;
  if (kind == "registered") {
    words = new unsigned[count];
    CHECK(hipHostRegister(words, size, 0));
  } else if (kind == "vram") {
    CHECK(hipExtMallocWithFlags(reinterpret_cast<void**>(&words), size, hipDeviceMallocFinegrained));
  } else {
    CHECK(kind == "managed" ? hipMallocManaged(&words, size) : hipHostMalloc(&words, size));
  }
  std::fill_n(words, count, 0);
  return words;
}

template <typename T = unsigned>
T* device_memory(size_t count = kCount) {
  T* memory = nullptr;
  CHECK(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}

unsigned* counting(unsigned* words, unsigned first) {
  std::iota(words, words + kCount, first);
  return words;
}

void expect_mixed(const unsigned* words, unsigned first, unsigned salt) {
  for (unsigned i = 0; i < kCount; ++i) REQUIRE(words[i] == mixed(first + i, salt));
}

void expect_mixed_on_device(const unsigned* words, unsigned first, unsigned salt) {
  static unsigned* const copy = host_words(kCount);
  CHECK(hipMemcpy(copy, words, kCount * sizeof(unsigned), hipMemcpyDeviceToHost));
  expect_mixed(copy, first, salt);
}

void spin_until(const unsigned* word, unsigned value) {
  while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value) continue;
}

// Arguments: the kind of memory, and what the host does while the kernel fills it.
SCENARIO(results) {
  const std::string& manner = arguments.at(2);
  unsigned* const host = host_words(kCount, arguments.at(1));
  unsigned* out = host;
  if (arguments[1] == "registered") CHECK(hipHostGetDevicePointer(reinterpret_cast<void**>(&out), host, 0));
  const auto compute = [&] {
    for (unsigned i = 0; i < kCount; ++i) spin_until(&host[i], mixed(i, 0));  // Workgroups end in any order.
  };
  std::thread other;
  if (manner == "has_thread") other = std::thread(compute);
  launch(mix, out, counting(host_words(kCount), 0), 0, 0);
  if (manner == "sleeps") usleep(20000);
  if (manner == "blocks") poll(nullptr, 0, 20);
  if (manner == "computes") compute();
  while (manner == "queries" && hipStreamQuery(nullptr) == hipErrorNotReady) continue;
  CHECK(hipDeviceSynchronize());
  if (other.joinable()) other.join();
  expect_mixed(host, 0, 0);
}

// The second launch writes what the first has left.
SCENARIO(same_results_twice) {
  unsigned* const out = host_words(kCount);
  unsigned* const in = counting(host_words(kCount), 0);
  for (unsigned round = 0; round < 2; ++round) {
    launch(mix, out, in, 0, 0);
    CHECK(hipDeviceSynchronize());
    expect_mixed(out, 0, 0);
  }
}

// The host reads each result as soon as it appears, and the next launch overwrites it.
SCENARIO(polled_results) {
  unsigned* const out = host_words(kCount);
  unsigned* const in = counting(host_words(kCount), 0);
  for (unsigned round = 0; round < 3; ++round) {
    launch(mix, out, in, 0, round);
    for (unsigned i = 0; i < kCount; ++i) spin_until(&out[i], mixed(i, round));
  }
  CHECK(hipDeviceSynchronize());
}

// The results come late, when the host has most likely stopped.
SCENARIO(late_results) {
  unsigned* const out = host_words(kCount);
  unsigned* const in = counting(host_words(kCount), 0);
  unsigned* const scratch = device_memory(1);
  for (unsigned round = 0; round < kRounds; ++round) {
    for (unsigned i = 0; i < 20; ++i) dawdle<<<1, 1>>>(scratch);
    launch(mix, out, in, 0, round);
    while (__atomic_load_n(&out[kCount - 1], __ATOMIC_ACQUIRE) != mixed(kCount - 1, round)) {
      arguments.at(1) == "sleeps" ? usleep(100'000) : poll(nullptr, 0, 100);
    }
    CHECK(hipDeviceSynchronize());
  }
}

// The host fills one input and reads one output while the GPU works on the others, and the GPU never rests in between.
// They are `parts` of one buffer, or `buffers` of their own.
SCENARIO(double_buffering) {
  unsigned* const whole = arguments.at(1) == "parts" ? host_words(4 * kCount) : nullptr;
  const auto part = [&](unsigned number) { return whole ? whole + number * kCount : host_words(kCount); };
  unsigned* const in[] = {part(0), part(1)};
  unsigned* const out[] = {part(2), part(3)};
  unsigned* const scratch = device_memory(1);
  hipEvent_t done[2];
  for (hipEvent_t& event : done) CHECK(hipEventCreate(&event));
  for (unsigned round = 0; round < kRounds + 2; ++round) {
    if (round >= 2) {
      CHECK(hipEventSynchronize(done[round % 2]));
      expect_mixed(out[round % 2], (round - 2) * kCount, 0);
    }
    if (round >= kRounds) continue;
    dawdle<<<1, 1>>>(scratch);
    launch(mix, out[round % 2], counting(in[round % 2], round * kCount), 0, 0);
    CHECK(hipEventRecord(done[round % 2]));
  }
}

// The only results share a buffer with an input that the host fills while a kernel waits at a gate.
SCENARIO(results_beside_late_input) {
  unsigned* const in = host_words(2 * kCount);
  unsigned* const gate = host_words(kCount);
  launch(mix_when_told, device_memory(), gate);
  launch(mix, device_memory(), in, 0, 0);
  counting(in, 7);
  counting(gate, 1);
  launch(mix, in + kCount, in, 0, 0);
  CHECK(hipDeviceSynchronize());
  expect_mixed(in + kCount, 7, 0);
}

// Each step's kernel gets a pointer to a slice of a large pool, which begins with the distance to its input. In the
// `plain` case that follows at once; otherwise the argument says what is odd about it.
SCENARIO(slices) {
  const std::string& kind = arguments.at(1);
  constexpr unsigned kSteps = 40, kLate = 30, kChange = 35, kSlice = 4 * kCount, kFar = 32 * kLarge;
  unsigned* const pool = host_words(64 * kLarge);
  if (kind == "far_later_table") counting(pool + kFar, 0);
  unsigned* const on_device = device_memory();
  for (unsigned step = 0; step < kSteps; ++step) {
    const bool is_late = step >= kLate;
    const unsigned place = kind == "fixed_pointer" ? 0 : kind == "ring" ? step % 12 : step;
    unsigned* const slice = pool + place * kSlice;
    unsigned* const out = kind == "outputs" || kind == "pipeline" ? slice + 2 * kCount : on_device;
    const bool is_far = kind == "far_at_once" || (is_late && kind.find("far_later") == 0) ||
                        (is_late && (kind == "fixed_pointer" || kind == "growing"));
    const unsigned offset = is_late && kind == "far_by_argument" ? kFar : 0;
    if (is_far && kind == "growing") std::fill_n(slice, kFar, step);
    const bool is_table = is_far && kind == "far_later_table";  // All read it, and it changes once.
    *slice = is_table ? kFar - place * kSlice : is_far ? kFar : 1;
    unsigned* const in = slice + offset + *slice;
    const unsigned first = !is_table ? step : step < kChange ? 0 : kChange;
    counting(in, first);
    launch(mix_slice, out, slice, offset);
    if (kind == "pipeline") continue;
    CHECK(hipDeviceSynchronize());
    out == on_device ? expect_mixed_on_device(out, first, 0) : expect_mixed(out, first, 0);
    if (is_far && kind == "far_later_undone") std::fill_n(in, kCount, 0);
  }
  CHECK(hipDeviceSynchronize());
}

// Pointers that lie outside their buffer, or at an odd address. The argument says which.
SCENARIO(odd_pointer) {
  const std::string& kind = arguments.at(1);
  constexpr int kRow = 3000;
  unsigned* const out = device_memory();
  unsigned* const in = host_words(kLarge);
  const Tagged tagged{1, counting(in, 7)};
  if (kind == "end") launch(mix, out, counting(in + kLarge - kCount, 7) + kCount, -int{kCount}, 1);
  if (kind == "from_one") launch(mix, out, in - 1, 1, 1);
  if (kind == "rows_from_one") launch(mix, out, in - kRow - 1, kRow + 1, 1);
  if (kind == "section") launch(mix, out, in - 7000 * kLarge, 7000 * int{kLarge}, 1);
  if (kind == "halves")
    launch(mix_by_halves, out, reinterpret_cast<uint64_t>(in), reinterpret_cast<uint64_t>(in) >> 32);
  if (kind == "packed_argument") launch(mix_by_value, out, tagged);
  if (kind == "packed") {
    Tagged* const table = device_memory<Tagged>(1);
    CHECK(hipMemcpy(table, &tagged, sizeof tagged, hipMemcpyHostToDevice));
    launch(mix_by_table, out, table);
  }
  expect_mixed_on_device(out, 7, 1);
}

// A kernel keeps a pointer for later ones. It is given it `plain`, to more than the recorder would compare as a mere
// precaution; or `encoded`, to a small buffer; or `tagged` or `buried`, which is encoded, to a large one. Or a large
// buffer's pointer is `dropped`, and only a small one's is kept.
SCENARIO(stored_pointer) {
  const std::string& kind = arguments.at(1);
  unsigned* const out = device_memory();
  Tagged* const table = device_memory<Tagged>(1);
  unsigned* in = host_words(kind == "encoded" ? kCount : kind == "buried" || kind == "tagged" ? kLarge : 32 * kLarge);
  if (kind == "dropped") launch(mix, out, std::exchange(in, host_words(kCount)), 0, 0);
  const uintptr_t key = kind == "encoded" || kind == "buried" ? ~uintptr_t{0}
                        : kind == "tagged"                    ? uintptr_t{1} << 60
                                                              : 0;
  keep<<<1, 1>>>(table, reinterpret_cast<uintptr_t>(in) ^ key, key);
  CHECK(hipDeviceSynchronize());
  for (unsigned round = 0; round < 40; ++round) {
    counting(in, round);
    launch(mix_by_table, out, table);
    expect_mixed_on_device(out, round, 1);
  }
}

__global__ void copy_entry(Tagged* to, const Tagged* from) { *to = *from; }
__global__ void mix_by_chain(unsigned* out, const Tagged* const* chain) {
  if (*chain) out[index()] = mixed((*chain)->words[index()], 1);
}

// A table points to a large buffer, which many launches then leave alone. The argument says how one finds it again.
SCENARIO(far_table) {
  const std::string& way = arguments.at(1);
  unsigned *const out = device_memory(), *const in = host_words(16 * kLarge);
  Tagged *const table = device_memory<Tagged>(1), *const other = device_memory<Tagged>(1);
  const Tagged** const chain = device_memory<const Tagged*>(1);
  const Tagged entry{1, in}, harmless{1, out};
  CHECK(hipMemcpy(table, &entry, sizeof entry, hipMemcpyHostToDevice));
  CHECK(hipMemcpy(other, &harmless, sizeof harmless, hipMemcpyHostToDevice));
  CHECK(hipMemset(chain, 0, sizeof *chain));
  if (way == "kept") copy_entry<<<1, 1>>>(other, table);
  for (int round = 0; round < 30; ++round) {
    launch(mix_by_chain, out, chain);
    CHECK(hipDeviceSynchronize());
  }
  if (way == "copied") CHECK(hipMemcpy(other, table, sizeof entry, hipMemcpyDeviceToDevice));
  if (way == "uploaded") CHECK(hipMemcpy(chain, &table, sizeof table, hipMemcpyHostToDevice));
  for (unsigned round = 0; round < 3; ++round) {
    counting(in, round);
    way == "uploaded" ? launch(mix_by_chain, out, chain) : launch(mix_by_table, out, way == "given" ? table : other);
    expect_mixed_on_device(out, round, 1);
  }
}

// No call shows the host that a kernel is over before it stores over the output. It knows by a flag that it has
// `cleared`, or one that is `counted` up, or since it has `slept`.
SCENARIO(overwritten) {
  const std::string& manner = arguments.at(1);
  unsigned* const words = counting(host_words(kCount), 0);
  unsigned* const flag = host_words(1);
  for (unsigned round = 0; round < kRounds; ++round) {
    const unsigned raised = *flag + 1;
    mix_and_tell<unsigned><<<1, kGroup>>>(words, flag, 1);
    while (manner == "slept" && __atomic_load_n(flag, __ATOMIC_ACQUIRE) != raised) usleep(1000);
    spin_until(flag, raised);
    expect_mixed(words, round, 1);
    counting(words, round + 1);
    if (manner == "cleared") *flag = 0;
  }
  unsigned* const out = device_memory();
  launch(mix, out, words, 0, 2);
  expect_mixed_on_device(out, kRounds, 2);
}

template <typename Flag>
void refill_after_flag(unsigned* words, volatile Flag* flag, Flag raised) {
  for (unsigned round = 0; round < kRounds; ++round) {
    *flag = 0;
    mix_and_tell<Flag><<<1, kGroup>>>(counting(words, round), flag, raised);
    while (*flag != raised) continue;
    expect_mixed(words, round, 1);
  }
  *flag = 0;
  unsigned* const out = device_memory();
  launch(mix, out, counting(words, 7), 0, 2);
  expect_mixed_on_device(out, 7, 2);
}

// The flag is a `byte` or a `magic` number, or it lies right `beside` the data, or both lie in `vram`.
SCENARIO(odd_flag) {
  const std::string& kind = arguments.at(1);
  setenv("HSA_FORCE_FINE_GRAIN_PCIE", "1", 1);
  unsigned* const words = host_words(kCount + 2, kind == "vram" ? kind : "pinned");
  char* byte = nullptr;
  CHECK(hipHostMalloc(&byte, 1));
  if (kind == "byte") refill_after_flag<char>(words, byte, 1);
  if (kind == "magic") refill_after_flag(words, host_words(1), 0xdeadbeef);
  if (kind == "beside") refill_after_flag(words, words + kCount, 1U);
  if (kind == "vram") refill_after_flag(words, words + kCount + 1, 1U);
}

// All the work is submitted first, and then let go round by round, with no call. Only VRAM is shared.
SCENARIO(gates_in_vram) {
  setenv("HSA_FORCE_FINE_GRAIN_PCIE", "1", 1);
  unsigned* const in = host_words(kCount, "vram");
  unsigned* const gate = host_words(2, "vram");
  unsigned* const out = device_memory(kRounds * kCount);
  for (unsigned round = 0; round < kRounds; ++round) {
    CHECK(hipStreamWaitValue32(nullptr, gate, round + 1, hipStreamWaitValueGte, ~0U));
    launch(mix, out + round * kCount, in, 0, 0);
    CHECK(hipStreamWriteValue32(nullptr, gate + 1, round + 1, 0));
  }
  usleep(20'000);
  for (unsigned round = 0; round < kRounds; ++round) {
    counting(in, round);
    __atomic_store_n(gate, round + 1, __ATOMIC_RELEASE);
    sched_yield();
    spin_until(gate + 1, round + 1);
  }
  for (unsigned round = 0; round < kRounds; ++round) expect_mixed_on_device(out + round * kCount, round, 0);
}

// The stream closes its gate as soon as the host has opened it, so the recorder may never see it open.
SCENARIO(gate_that_stream_closes) {
  unsigned* const in = host_words(kCount);
  unsigned* const gate = host_words(1);
  unsigned* const out = host_words(kCount);
  for (unsigned round = 1; round <= kRounds; ++round) {
    CHECK(hipStreamWaitValue32(nullptr, gate, 40 + round, hipStreamWaitValueEq, ~0U));
    CHECK(hipStreamWriteValue32(nullptr, gate, 0, 0));
    launch(mix, out, in, 0, 0);
    counting(in, round);
    __atomic_store_n(gate, 40 + round, __ATOMIC_RELEASE);
    spin_until(gate, 0);
    CHECK(hipDeviceSynchronize());
    expect_mixed(out, round, 0);
  }
}

SCENARIO(counter_zeroed_before_each_launch) {
  unsigned* const counter = host_words(1);
  for (unsigned round = 0; round < kRounds; ++round) {
    *counter = 0;
    launch(count, counter);
    spin_until(counter, kCount);
  }
  CHECK(hipDeviceSynchronize());
}

SCENARIO(many_flags_cleared) {
  unsigned* const flags = host_words(kCount);
  unsigned* const sums = host_words(kCount);
  for (unsigned round = 0; round < kRounds; ++round) {
    launch(add_flag_and_raise, sums, flags);
    for (unsigned i = 0; i < kCount; ++i) spin_until(&flags[i], 1);
    std::fill_n(flags, kCount, 0);
  }
  CHECK(hipDeviceSynchronize());
  REQUIRE(std::count(sums, sums + kCount, kRounds) == kCount);
}

// A kernel waits for input that comes while the program's own threads are blocked. The argument says from where.
SCENARIO(outside_writer) {
  const std::string& writer = arguments.at(1);
  constexpr size_t kSize = kCount * sizeof(unsigned);
  const int sharing = writer == "process" ? MAP_SHARED : MAP_PRIVATE;
  void* const pages = mmap(nullptr, 3 * kSize, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  unsigned* const in = static_cast<unsigned*>(pages) + kCount;  // Anyone may write the outer pages of a lock.
  int go[2], data[2];
  REQUIRE(pipe(go) == 0 && pipe(data) == 0);
  if (fork() == 0) {
    unsigned words[kCount];
    close(go[1]);
    if (read(go[0], words, 1) != 1) _exit(1);
    usleep(100'000);
    _exit(write(data[1], counting(writer == "process" ? in : words, 1), kSize) == kSize ? 0 : 1);
  }
  unsigned* const out = device_memory();
  unsigned* on_gpu = nullptr;
  CHECK(hipHostRegister(pages, 3 * kSize, hipHostRegisterMapped));
  CHECK(hipHostGetDevicePointer(reinterpret_cast<void**>(&on_gpu), pages, 0));
  aiocb request{};
  request.aio_fildes = data[0];
  request.aio_buf = in;
  request.aio_nbytes = kSize;
  const auto receive = [](void* given) {
    const aiocb& from = *static_cast<aiocb*>(given);
    return static_cast<int>(read(from.aio_fildes, const_cast<void*>(from.aio_buf), from.aio_nbytes));
  };
  thrd_t thread{};
  if (writer == "aio") REQUIRE(aio_read(&request) == 0);
  if (writer == "c_thread") REQUIRE(thrd_create(&thread, receive, &request) == thrd_success);
  launch(mix_when_told, out, on_gpu + kCount);
  REQUIRE(write(go[1], "", 1) == 1);
  CHECK(hipDeviceSynchronize());
  expect_mixed_on_device(out, 1, 0);
}

// The input of a waiting stream lies in a buffer that is too large to be compared on a timer.
SCENARIO(large_input_behind_gate) {
  unsigned* const in = host_words(4 * kLarge);
  unsigned* const gate = host_words(1);
  unsigned* const out = device_memory();
  for (unsigned round = 1; round <= kRounds; ++round) {
    CHECK(hipStreamWaitValue32(nullptr, gate, round, hipStreamWaitValueGte, ~0U));
    launch(mix, out, in, 0, 0);
    counting(in, round);
    __atomic_store_n(gate, round, __ATOMIC_RELEASE);
    sched_yield();
    expect_mixed_on_device(out, round, 0);
  }
}

// The host opens a gate that a stream has set before, while a callback still holds up the stream that waits for it.
SCENARIO(gate_of_stream_and_host) {
  unsigned* const in = counting(host_words(kCount), 0);
  unsigned* const gate = host_words(1);
  unsigned* const out = device_memory();
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  count<<<1, 1, 0, streams[0]>>>(gate);
  spin_until(gate, 1);
  static unsigned may_return = 0;
  const auto hold_up = [](hipStream_t, hipError_t, void*) { spin_until(&may_return, 1); };
  CHECK(hipStreamAddCallback(streams[1], hold_up, nullptr, 0));
  CHECK(hipStreamWaitValue32(streams[1], gate, 2, hipStreamWaitValueGte, ~0U));
  mix<<<kCount / kGroup, kGroup, 0, streams[1]>>>(out, in, 0, 0);
  __atomic_store_n(gate, 2, __ATOMIC_RELEASE);
  sched_yield();
  __atomic_store_n(&may_return, 1, __ATOMIC_RELEASE);
  CHECK(hipDeviceSynchronize());
  expect_mixed_on_device(out, 0, 0);
}

// The first launch is the harmed one, and the second waits for the host.
SCENARIO(results_and_handshake) {
  unsigned* const out[] = {device_memory(), device_memory()};
  unsigned* const late = host_words(kCount);
  launch(mix, out[0], counting(host_words(kCount), 0), 0, 0);
  launch(mix_when_told, out[1], late);
  usleep(20'000);
  counting(late, 1);
  expect_mixed_on_device(out[0], 0, 0);
  expect_mixed_on_device(out[1], 1, 0);
}

// The host stores over what a kernel wrote through a pointer in memory, while another stream's kernel is in flight.
SCENARIO(store_over_unnamed_output) {
  unsigned* const words = device_memory();
  unsigned* const out = device_memory();
  unsigned** const table = device_memory<unsigned*>(1);
  CHECK(hipMemcpy(table, &words, sizeof words, hipMemcpyHostToDevice));
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  count<<<1, 1, 0, streams[0]>>>(device_memory(1));
  fill_by_table<<<kCount / kGroup, kGroup, 0, streams[1]>>>(table);
  CHECK(hipStreamSynchronize(streams[1]));
  counting(words, 7);
  mix<<<kCount / kGroup, kGroup, 0, streams[1]>>>(out, words, 0, 1);
  CHECK(hipDeviceSynchronize());
  expect_mixed_on_device(out, 7, 1);
}

SCENARIO(allocator_that_yields) {
  unsigned* const words = host_words(2 * kCount + 1);
  launch(mix, words, counting(words + kCount, 0), 0, 0);
  for (unsigned i = 0; i < 200; ++i) {
    allocator_is_locked = true;
    words[2 * kCount] = i;  // The recorder needs memory to log this.
    sched_yield();
    usleep(1);
    allocator_is_locked = false;
  }
  CHECK(hipDeviceSynchronize());
  expect_mixed(words, 0, 0);
}

}  // namespace hsarr::programs

extern "C" void* __libc_malloc(size_t size);  // NOLINT(bugprone-reserved-identifier)

#ifndef __HIP_DEVICE_COMPILE__
void* locking_malloc(size_t size) __asm__("malloc");
void* locking_malloc(size_t size) {
  while (hsarr::programs::allocator_is_locked) syscall(SYS_sched_yield);
  return __libc_malloc(size);
}
#endif

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }

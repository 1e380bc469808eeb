// Every way in which the host learns of finished work, or releases waiting work.
#include <semaphore>
#include <thread>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

// As in HIP: a ring of signals, rearmed silently, with completion seen by plain loads.
SCENARIO(signal_reuse) {
  const Queue queue;
  const hsa_signal_t ring[] = {make_signal(0), make_signal(0), make_signal(0)};
  const Words words = pinned(64);
  for (uint32_t round = 0; round < 30; ++round) {
    const hsa_signal_t done = ring[round % 3];
    hsa_signal_silent_store_relaxed(done, 1);
    queue.submit(mix(words, store(words, pattern(round, 64)), round), done);
    while (hsa_signal_load_scacquire(done) != 0) std::this_thread::yield();
    expect_words(words, mixed(pattern(round, 64), round));
  }
}

// A million calls that tell the program nothing new.
SCENARIO(polling) {
  const Queue queue;
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = queue.submit(barrier({gate}), make_signal());
  for (unsigned long i = number_argument(1'000'000) / 2; i > 0; --i) {
    REQUIRE(hsa_signal_load_relaxed(done) == 1);
    REQUIRE(hsa_queue_load_write_index_relaxed(queue.handle()) == 1);
  }
  hsa_signal_store_screlease(gate, 0);
  mix_and_check(queue, 1);
}

SCENARIO(wait_for_any) {
  const Queue queue;
  const Words words = store(pinned(), pattern(1));
  hsa_signal_t signals[] = {make_signal(), make_signal(2)};
  hsa_signal_condition_t conditions[] = {HSA_SIGNAL_CONDITION_EQ, HSA_SIGNAL_CONDITION_LT};
  hsa_signal_value_t values[] = {0, 2}, seen = -1;

  hsa_signal_group_t group;
  check(hsa_signal_group_create(2, signals, 1, &host().agent, &group));
  queue.submit(mix(words, words, 2), signals[1]);
  hsa_signal_t which;
  check(hsa_signal_group_wait_any_scacquire(group, conditions, values, HSA_WAIT_STATE_BLOCKED, &which, &seen));
  REQUIRE(which.handle == signals[1].handle && seen == 1);
  expect_words(words, mixed(pattern(1), 2));

  values[1] = 1;
  queue.submit(mix(words, store(words, pattern(3)), 4), signals[1]);
  REQUIRE(hsa_amd_signal_wait_any(2, signals, conditions, values, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &seen) == 1);
  expect_words(words, mixed(pattern(3), 4));
}

// The host opens a gate and sees the completion without any call.
SCENARIO(value_pointers) {
  const Queue queue;
  hsa_signal_t gate, done;
  volatile hsa_signal_value_t *gate_value, *done_value;
  check(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &gate));
  check(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &done));
  check(hsa_amd_signal_value_pointer(gate, &gate_value));
  check(hsa_amd_signal_value_pointer(done, &done_value));
  const Words words = pinned(), results = pinned();
  queue.submit(barrier({gate}));
  queue.submit(mix(results, words, 2), done);
  store(words, pattern(1));
  __atomic_store_n(gate_value, 0, __ATOMIC_RELEASE);
  while (__atomic_load_n(done_value, __ATOMIC_ACQUIRE) != 0) std::this_thread::yield();
  expect_words(results, mixed(pattern(1), 2));
  queue.finish();
}

// The signal's address is a kernel argument, and the kernel opens the gate of another queue through it.
SCENARIO(kernel_writes_signal) {
  const Queue producer, consumer;
  hsa_signal_t gate;
  volatile hsa_signal_value_t* gate_value;
  check(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &gate));
  check(hsa_amd_signal_value_pointer(gate, &gate_value));
  const Words words = store(pinned(), pattern(1));
  consumer.submit(barrier({gate}));
  const hsa_signal_t done = consumer.submit(mix(words, words, 3), make_signal());
  producer.submit(mix(words, words, 2));
  producer.submit(dispatch(kernel("publish_word"), 1, gate_value, 0));
  wait(done);
  expect_words(words, mixed(mixed(pattern(1), 2), 3));
  producer.finish();
}

// Each completion runs a handler on the runtime's thread, which checks the result and submits the next launch.
// Only the handler orders the two copies. The program looks at the signal later, as one does before using it again.
SCENARIO(handler_wakes_host) {
  const Words in = store(pinned(), pattern(1)), between = vram(), out = pinned();
  std::binary_semaphore arrived(0);
  const auto handler = [](hsa_signal_value_t, void* semaphore) {
    static_cast<std::binary_semaphore*>(semaphore)->release();
    return false;
  };
  const hsa_signal_t uploaded = copy_async(between, gpu().agent, in, host().agent);
  check(hsa_amd_signal_async_handler(uploaded, HSA_SIGNAL_CONDITION_EQ, 0, handler, &arrived));
  arrived.acquire();
  wait(copy_async(out, host().agent, between, gpu().agent));
  REQUIRE(hsa_signal_load_relaxed(uploaded) == 0);
  expect_words(out, pattern(1));
}

SCENARIO(async_handlers) {
  static constexpr uint32_t kRounds = 10;
  struct Relay {
    Queue queue;
    Words words = pinned();
    hsa_signal_t done = make_signal();
    hsa_signal_t finished = make_signal();
    uint32_t round = 0;

    void launch() const {
      hsa_signal_store_relaxed(done, 1);
      queue.submit(mix(words, store(words, pattern(round)), round), done);
    }
  } relay;
  const auto handler = [](hsa_signal_value_t, void* data) {
    auto& relay = *static_cast<Relay*>(data);
    expect_words(relay.words, mixed(pattern(relay.round), relay.round));
    if (++relay.round == kRounds) {
      hsa_signal_store_screlease(relay.finished, 0);
      return false;
    }
    relay.launch();
    return true;
  };
  relay.launch();
  check(hsa_amd_signal_async_handler(relay.done, HSA_SIGNAL_CONDITION_EQ, 0, handler, &relay));
  wait(relay.finished);
}

// As when the heap reuses a block: replay has put another handle there, and none of that may be left.
SCENARIO(handle_half_overwritten) {
  const Queue queue;
  const Words words = pinned(), input = words.first(2), results = pinned(2);
  const hsa_signal_t signal = make_signal();
  std::memcpy(input.data(), &signal, sizeof signal);
  queue.run(mix(words.last(2), words.subspan(2, 2), 1));
  input[0] = 1;
  queue.run(mix(results, input, 2));
  expect_words(results, mixed(input, 2));
}

// More signals than the driver has events for.
SCENARIO(many_signals) {
  for (int i = 0; i < 5000; ++i) make_signal();
  mix_and_check(Queue(), 1);
}

}  // namespace
}  // namespace hsarr::programs

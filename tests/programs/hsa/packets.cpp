// Every kind of packet, and every way to use a queue.
#include <thread>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

constexpr uint8_t kPm4Format = 1;

Packet barrier_value(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t value, int64_t mask) {
  Packet packet = blank_packet(HSA_PACKET_TYPE_VENDOR_SPECIFIC, HSA_AMD_PACKET_TYPE_BARRIER_VALUE);
  packet.barrier_value.signal = signal;
  packet.barrier_value.value = value;
  packet.barrier_value.mask = mask;
  packet.barrier_value.cond = condition;
  return packet;
}

// The input changes while the dispatch waits behind `gate`, so running it early gives a wrong result.
void expect_held_until(const Packet& gate, const std::function<void()>& open) {
  static const Queue queue;
  const Words in = store(pinned(), pattern(1));
  const Words out = pinned();
  queue.submit(gate);
  const hsa_signal_t done = queue.submit(mix(out, in, 3), make_signal());
  expect_pending(done);
  store(in, pattern(2));
  open();
  wait(done);
  expect_words(out, mixed(pattern(2), 3));
}

// Each launch works on the result of the one before, so their number and order both show. Returns what is expected.
Values submit_chain(const Queue& queue, Words words, Values values, uint32_t launches) {
  for (uint32_t salt = 0; salt < launches; ++salt) {
    queue.submit(mix(words, words, salt));
    values = mixed(values, salt);
  }
  return values;
}

// With the argument 1 the second dispatch has no acquire fence, and with 2 no release fence.
SCENARIO(fence_scopes) {
  const Queue queue;
  const Words input = vram(), output = vram();
  for (const uint32_t round : {0, 1}) {
    upload(input, pattern(round));
    Packet packet = mix(output, input, 7);
    if (round == 1 && number_argument(0) == 1)
      packet.dispatch.header &= ~(3U << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE);
    if (round == 1 && number_argument(0) == 2)
      packet.dispatch.header &= ~(3U << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
    queue.run(packet);
    expect_words(download(output), mixed(pattern(round), 7));
  }
}

// As HIP does, it leaves the release to the system to a later packet.
SCENARIO(agent_scope) {
  const Queue queue;
  const Words words = store(pinned(), pattern(1));
  Packet packet = mix(words, words, 2);
  packet.dispatch.header ^= (HSA_FENCE_SCOPE_SYSTEM ^ HSA_FENCE_SCOPE_AGENT) << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  queue.submit(packet);
  queue.finish();
  expect_words(words, mixed(pattern(1), 2));
}

SCENARIO(dispatch) { mix_and_check(Queue(), 7); }

SCENARIO(barrier_and) {
  const hsa_signal_t first = make_signal();
  const hsa_signal_t last = make_signal();
  expect_held_until(barrier({first, {}, make_signal(0), {}, last}), [&] {
    hsa_signal_store_screlease(first, 0);
    hsa_signal_subtract_screlease(last, 1);
  });
}

SCENARIO(barrier_or) {
  const hsa_signal_t opened = make_signal();
  expect_held_until(barrier({make_signal(), {}, opened}, HSA_PACKET_TYPE_BARRIER_OR),
                    [&] { hsa_signal_store_screlease(opened, 0); });
}

SCENARIO(barrier_value) {
  const struct {
    hsa_signal_condition_t condition;
    int64_t mask, closed, open;
  } cases[] = {
      {HSA_SIGNAL_CONDITION_EQ, -1, 0x105, 5},      {HSA_SIGNAL_CONDITION_NE, -1, 5, 6},
      {HSA_SIGNAL_CONDITION_LT, -1, 5, -4},         {HSA_SIGNAL_CONDITION_GTE, -1, 4, 5},
      {HSA_SIGNAL_CONDITION_EQ, 0xF, 0x104, 0x105}, {HSA_SIGNAL_CONDITION_GTE, 0xF, 0x104, 0x7},
  };
  for (const auto& test : cases) {
    const hsa_signal_t signal = make_signal(test.closed);
    expect_held_until(barrier_value(signal, test.condition, 5, test.mask),
                      [&] { hsa_signal_store_screlease(signal, test.open); });
  }
  Queue().run(barrier_value({}, HSA_SIGNAL_CONDITION_EQ, 0, 0));
}

SCENARIO(pm4) {
  const auto command = [](uint32_t opcode, uint32_t words) { return 3u << 30 | (words - 2) << 16 | opcode << 8; };
  constexpr uint32_t kNop = 0x10, kIndirectBuffer = 0x3F, kBufferValid = 1 << 23;
  const Words buffer = store(allocate(host().kernarg, 2), {command(kNop, 2), 0});
  const auto address = reinterpret_cast<uint64_t>(buffer.data());
  Packet packet = blank_packet(HSA_PACKET_TYPE_VENDOR_SPECIFIC, kPm4Format);
  packet.words[1] = command(kIndirectBuffer, 4);
  packet.words[2] = address;
  packet.words[3] = address >> 32;
  packet.words[4] = buffer.size() | kBufferValid;
  packet.words[5] = 10;  // The words that remain in the packet.
  const Queue queue;
  queue.run(packet);
  mix_and_check(queue, 1);
}

// A host thread serves agent dispatch packets; the GPU waits for its answer.
SCENARIO(soft_queue) {
  constexpr uint16_t kMakePattern = 0x8001;
  hsa_queue_t* handle;
  check(hsa_soft_queue_create(kernarg_region(), 4, HSA_QUEUE_TYPE_SINGLE, HSA_QUEUE_FEATURE_AGENT_DISPATCH,
                              make_signal(-1), &handle));
  const std::jthread server([&] {
    wait(handle->doorbell_signal, 0);
    auto& request = *static_cast<hsa_agent_dispatch_packet_t*>(handle->base_address);
    REQUIRE(request.type == kMakePattern);
    store({static_cast<uint32_t*>(request.return_address), kWords}, pattern(request.arg[0]));
    request.header = HSA_PACKET_TYPE_INVALID;
    hsa_queue_store_read_index_screlease(handle, 1);
    hsa_signal_subtract_screlease(request.completion_signal, 1);
  });

  const Words words = pinned();
  Packet request = blank_packet(HSA_PACKET_TYPE_AGENT_DISPATCH);
  request.agent.type = kMakePattern;
  request.agent.return_address = words.data();
  request.agent.arg[0] = 42;
  const Queue queue;
  queue.submit(barrier({Queue(handle).submit(request, make_signal())}));
  queue.run(mix(words, words, 1));
  expect_words(words, mixed(pattern(42), 1));
}

SCENARIO(cooperative_queues) {
  const Queue first(64, HSA_QUEUE_TYPE_COOPERATIVE);
  const Queue second(64, HSA_QUEUE_TYPE_COOPERATIVE);
  mix_and_check(first, 1);
  check(hsa_queue_destroy(first.handle()));
  mix_and_check(second, 2);
  check(hsa_queue_destroy(second.handle()));
  mix_and_check(Queue(64, HSA_QUEUE_TYPE_COOPERATIVE), 3);
}

SCENARIO(cu_mask_and_priority) {
  for (const auto priority : {HSA_AMD_QUEUE_PRIORITY_LOW, HSA_AMD_QUEUE_PRIORITY_HIGH}) {
    const Queue queue(64, HSA_QUEUE_TYPE_SINGLE);
    const uint32_t mask = 0b0011;
    uint32_t mask_now = 0;
    check(hsa_amd_queue_set_priority(queue.handle(), priority));
    check(hsa_amd_queue_cu_set_mask(queue.handle(), 32, &mask));
    check(hsa_amd_queue_cu_get_mask(queue.handle(), 32, &mask_now));
    REQUIRE(mask_now == mask);
    mix_and_check(queue, priority);
    check(hsa_queue_destroy(queue.handle()));
  }
}

// Goes round both the packet ring and the kernarg ring.
SCENARIO(wrap_around) {
  const Queue queue;
  const Words words = store(pinned(64), pattern(1, 64));
  const Values expected = submit_chain(queue, words, pattern(1, 64), number_argument(kKernargSlots + 100));
  queue.finish();
  expect_words(words, expected);
}

SCENARIO(one_doorbell_for_many_packets) {
  const Queue queue;
  const Words words = store(pinned(), pattern(1));
  const hsa_signal_t done = make_signal(2);
  queue.publish(mix(words, words, 2), done);
  queue.publish(barrier({}));
  queue.ring(queue.publish(mix(words, words, 3), done));
  wait(done);
  expect_words(words, mixed(mixed(pattern(1), 2), 3));
}

SCENARIO(many_producers) {
  constexpr unsigned kThreads = 6;
  const Queue queue;
  const Words all = store(pinned(kThreads * 64), pattern(1, kThreads * 64));
  in_threads(kThreads, [&](unsigned thread) {
    const Words own = all.subspan(thread * 64, 64);
    const Values expected = submit_chain(queue, own, {own.begin(), own.end()}, 100);
    queue.finish();
    expect_words(own, expected);
  });
}

// The producer has far more packets than the ring has slots, and all of them wait for another thread.
SCENARIO(full_ring) {
  const Queue queue;
  const Words words = store(pinned(64), pattern(1, 64));
  const hsa_signal_t gate = make_signal();
  queue.submit(barrier({gate}));
  const std::jthread opener([&] {
    while (hsa_queue_load_write_index_relaxed(queue.handle()) <= queue.handle()->size) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    hsa_signal_store_screlease(gate, 0);
  });
  const Values expected = submit_chain(queue, words, pattern(1, 64), 200);
  queue.finish();
  expect_words(words, expected);
}

// The consumer is submitted first, so replaying one packet at a time in order of submission would never finish.
SCENARIO(consumer_before_producer) {
  const Queue producer, consumer;
  const Words middle = vram();
  const Words out = pinned();
  const hsa_signal_t produced = make_signal();
  consumer.submit(barrier({produced}));
  const hsa_signal_t consumed = consumer.submit(mix(out, middle, 3), make_signal());
  producer.submit(mix(middle, store(pinned(), pattern(1)), 2), produced);
  wait(consumed);
  expect_words(out, mixed(mixed(pattern(1), 2), 3));
}

SCENARIO(no_barrier_bit) {
  const Queue queue;
  const Words total = store(pinned(1), {0});
  for (uint32_t amount = 1; amount <= 10; ++amount) {
    Packet packet = dispatch(kernel("tally"), 100, total.data(), amount);
    packet.dispatch.header &= ~(1 << HSA_PACKET_HEADER_BARRIER);
    queue.submit(packet);
  }
  queue.finish();
  expect_words(total, {5500});
}

SCENARIO(scratch) {
  const Words words = store(pinned(), pattern(1));
  Queue().run(mix(words, words, 2, kernel("mix_in_scratch")));
  expect_words(words, mixed(pattern(1), 2));
}

// One kernel spins until a kernel that was submitted later, on another queue, lets it go.
SCENARIO(kernel_waits_for_kernel) {
  const Queue waiter, releaser;
  const Words flag = upload(vram(1), {0});
  const Words words = store(pinned(), pattern(1));
  waiter.submit(dispatch(kernel("await_word"), 1, flag.data(), 1));
  const hsa_signal_t done = waiter.submit(mix(words, words, 3), make_signal());
  releaser.submit(mix(words, words, 2));
  releaser.run(dispatch(kernel("publish_word"), 1, flag.data(), 1));
  wait(done);
  expect_words(words, mixed(mixed(pattern(1), 2), 3));
}

}  // namespace
}  // namespace hsarr::programs

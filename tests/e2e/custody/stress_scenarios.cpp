// Programs that are hard on the recorder: the GPU stops under it, or very much finishes at once.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

using namespace std::chrono_literals;

// The runtime hands the block out again uncleared, so the recorder has the GPU read it.
void recycle_vram() {
  check(hsa_amd_memory_pool_free(vram().data()));
  check(hsa_amd_memory_pool_free(vram().data()));
}

void submit_fault(const Queue& queue) {
  const Words kept = vram();
  queue.run(mix(kept, kept, 1));
  recycle_vram();
  queue.submit(mix({kept.data() + (1L << 32), kWords}, kept, 2));
}

// The runtime aborts at some point of the loop.
SCENARIO(allocate_during_fault) {
  submit_fault(Queue());
  for (;;) recycle_vram();
}

SCENARIO(allocate_after_handled_fault) {
  static std::atomic<bool> faulted;
  const Queue queue;
  const auto handle = [](const hsa_amd_event_t*, void*) {
    faulted = true;
    faulted.notify_one();
    return HSA_STATUS_SUCCESS;
  };
  check(hsa_amd_register_system_event_handler(handle, nullptr));
  submit_fault(queue);
  faulted.wait(false);
  const Words words = pinned();
  for (uint32_t i = 0; i < 20; ++i) {
    recycle_vram();
    queue.submit(mix(words, words, i));
  }
}

// The runtime's thread for events is busy, so the recorder hears of no fault: to it, the GPU merely hangs.
SCENARIO(allocate_before_fault_is_reported) {
  static std::atomic<bool> busy;
  const Queue queue;
  const auto stay_busy = [](hsa_signal_value_t, void*) {
    busy = true;
    busy.notify_one();
    busy.wait(true);
    return false;
  };
  check(hsa_amd_signal_async_handler(make_signal(0), HSA_SIGNAL_CONDITION_EQ, 0, stay_busy, nullptr));
  busy.wait(false);
  submit_fault(queue);
  for (int i = 0; i < 100; ++i, std::this_thread::sleep_for(2ms)) recycle_vram();
  busy = false;
  busy.notify_one();
  pause();
}

// A watchdog would end such a program.
SCENARIO(launch_behind_hung_kernel) {
  const Queue queue(1024);
  const Words words = upload(vram(), Values(kWords));
  queue.submit(dispatch(kernel("await_word"), 1, words.data(), 1));
  for (uint32_t i = 0; i < 500; ++i) queue.submit(mix(words, words, i));
  std::puts("PASS launch_behind_hung_kernel");
  _exit(0);
}

// The program sees each step of the count, or sleeps until it is done.
void await_count(hsa_signal_t left) {
  if (arguments.back() != "polled") return wait(left);
  while (hsa_signal_load_scacquire(left) != 0) continue;
}

// Arguments: how many, and `ordered` for the barrier bit. Packets go to the queues in turn.
void share_completion(size_t queue_count, const std::function<Packet()>& make_packet) {
  const size_t count = number_argument(1000);
  const bool ordered = arguments.size() > 2 && arguments[2] == "ordered";
  std::vector<Queue> queues;
  queues.reserve(queue_count);
  for (size_t i = 0; i < queue_count; ++i) queues.emplace_back(131072);
  std::vector<uint64_t> last(queue_count);
  const hsa_signal_t left = make_signal(count);
  Packet packet = make_packet();
  if (!ordered) packet.words[0] &= ~(1 << HSA_PACKET_HEADER_BARRIER);
  for (size_t i = 0; i < count; ++i) last[i % queue_count] = queues[i % queue_count].publish(packet, left);
  for (size_t i = 0; i < queue_count; ++i) queues[i].ring(last[i]);
  await_count(left);
  mix_and_check(queues[0], 1);
}

SCENARIO(barriers_on_one_signal) {
  share_completion(1, [] { return barrier({}); });
}

SCENARIO(dispatches_on_one_signal) {
  const Words total = upload(vram(1), {0});
  share_completion(2, [&] { return dispatch(kernel("tally"), 1, total.data(), 1); });
  REQUIRE(download(total)[0] == number_argument(1000));
}

// One packet, on a queue of its own, waits for all the others.
SCENARIO(fan_in_on_one_signal) {
  const size_t count = number_argument(1000);
  const hsa_signal_t left = make_signal(count), done = Queue().submit(barrier({left}), make_signal());
  const Queue producer(131072);
  Packet packet = barrier({});
  packet.words[0] &= ~(1 << HSA_PACKET_HEADER_BARRIER);
  for (size_t i = 1; i < count; ++i) producer.publish(packet, left);
  producer.submit(packet, left);
  wait(done);
  mix_and_check(producer, 1);
}

SCENARIO(copies_on_one_signal) {
  const size_t count = number_argument(1000);
  const Words from = store(pinned(count), pattern(1, count)), to = vram(count);
  const hsa_signal_t left = make_signal(count);
  for (size_t i = 0; i < count; ++i)
    copy_async(to.subspan(i, 1), gpu().agent, from.subspan(i, 1), host().agent, {}, left);
  await_count(left);
  expect_words(download(to), pattern(1, count));
}

}  // namespace
}  // namespace hsarr::programs

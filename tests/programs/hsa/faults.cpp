// Mistakes that ROCm users have reported. None of these passes, unless it says so.
#include <sys/mman.h>

#include <csignal>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

// Two tensors share an allocation. Launch 2 of 5 writes one word past the first; the program prints that address.
SCENARIO(fault_overrun) {
  const Queue queue;
  const Words both = upload(vram(256), pattern(1, 256));
  const Words first = both.first(128), second = both.last(128);
  std::printf("victim %p\n", static_cast<void*>(second.data()));
  for (uint32_t launch = 0; launch < 5; ++launch) {
    queue.run(mix(launch == 2 ? both.first(129) : first, first, launch));
  }
  const Values original = pattern(1, 256);
  expect_words(download(second), {original.begin() + 128, original.end()});
}

// May pass by luck; surely does with the argument 1, which keeps the barrier between producer and consumer.
SCENARIO(fault_missing_barrier) {
  const Queue producer, consumer;
  const Words middle = store(pinned(), pattern(1)), out = pinned();
  const hsa_signal_t produced = producer.submit(mix(middle, middle, 2), make_signal());
  if (number_argument(0)) consumer.submit(barrier({produced}));
  consumer.run(mix(out, middle, 3));
  wait(produced);
  expect_words(out, mixed(mixed(pattern(1), 2), 3));
}

// A kernel is given the program's own heap, which no call has made known to the GPU.
SCENARIO(fault_plain_pointer) {
  Values heap(kWords);
  Queue().run(mix(heap, heap, 1));
}

SCENARIO(fault_managed_after_free) {
  const Queue queue;
  const Words words = announce(anonymous_pages(1));
  queue.run(mix(words, words, 1));
  REQUIRE(munmap(words.data(), words.size_bytes()) == 0);
  queue.run(mix(words, words, 2));
}

// The signal starts at 2, and only one dispatch decrements it.
SCENARIO(fault_stuck_wait) {
  const Words words = pinned();
  wait(Queue().submit(mix(words, words, 1), make_signal(2)));
}

// The doorbell gets the index of the first of four packets.
SCENARIO(fault_wrong_doorbell) {
  const Queue queue;
  const Words words = pinned();
  const hsa_signal_t done = make_signal();
  const uint64_t first = queue.publish(mix(words, words, 0));
  for (const uint32_t salt : {1, 2, 3}) queue.publish(mix(words, words, salt), salt == 3 ? done : hsa_signal_t{});
  queue.ring(first);
  wait(done);
}

// No VRAM is left when the runtime needs scratch memory for the kernel.
SCENARIO(fault_scratch_exhausted) {
  const Queue queue;
  const Words words = pinned();
  const Packet packet = mix(words, words, 1, kernel("mix_in_scratch"));
  void* memory;
  for (size_t size = size_t{1} << 36; size >= 1 << 20; size /= 2) {
    while (hsa_amd_memory_pool_allocate(gpu().vram, size, 0, &memory) == HSA_STATUS_SUCCESS) {
    }
  }
  queue.run(packet);
}

// Dispatch 0 is sound; dispatch 1 is what `spoil` makes of it.
void submit_spoiled(const std::function<void(Packet&)>& spoil) {
  const Queue queue;
  mix_and_check(queue, 1);
  const Words words = pinned();
  Packet packet = mix(words, words, 2);
  spoil(packet);
  queue.run(packet);
}

SCENARIO(fault_zero_dimensions) {
  submit_spoiled([](Packet& packet) { packet.dispatch.setup = 0; });
}

// What a debug heap leaves in a field that nobody sets.
SCENARIO(fault_uninitialised_field) {
  submit_spoiled([](Packet& packet) { packet.dispatch.group_segment_size = 0xCDCDCDCD; });
}

SCENARIO(fault_unknown_vendor_packet) {
  submit_spoiled(
      [](Packet& packet) { packet.words[0] = blank_packet(HSA_PACKET_TYPE_VENDOR_SPECIFIC, 0x77).words[0]; });
}

SCENARIO(fault_agent_dispatch_on_gpu) {
  submit_spoiled([](Packet& packet) { packet = blank_packet(HSA_PACKET_TYPE_AGENT_DISPATCH); });
}

SCENARIO(fault_null_kernarg) {
  submit_spoiled([](Packet& packet) { packet.dispatch.kernarg_address = nullptr; });
}

// Leaks a kernarg block per dispatch. After as many as the argument says it runs out, and goes on with a null pointer.
SCENARIO(fault_kernarg_leak) {
  const Queue queue;
  const Words words = store(pinned(64), pattern(1, 64));
  for (unsigned long left = number_argument(2000);; --left) {
    Packet packet = mix(words, words, left);
    void*& kernarg = packet.dispatch.kernarg_address;
    kernarg = left ? std::memcpy(allocate(host().kernarg).data(), kernarg, kKernargBytes) : nullptr;
    queue.run(packet);
  }
}

// The host dies of the signal that the argument numbers, after three launches, the last of them not waited for.
SCENARIO(fault_host_killed) {
  const Queue queue;
  mix_and_check(queue, 1);
  mix_and_check(queue, 2);
  const Words words = pinned();
  queue.submit(mix(words, words, 3));
  std::raise(static_cast<int>(number_argument(SIGKILL)));
}

}  // namespace
}  // namespace hsarr::programs

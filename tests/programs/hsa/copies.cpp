// Copies and fills that the runtime carries out.
#include <algorithm>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

SCENARIO(blocking_copies) {
  const Words first = upload(vram(), pattern(1));
  const Words second = vram();
  const Words back = pinned();
  check(hsa_memory_copy(second.data(), first.data(), first.size_bytes()));
  check(hsa_memory_copy(back.data(), second.data(), second.size_bytes()));
  expect_words(back, pattern(1));

  // No end is aligned, and the source is on the stack.
  const char text[] = "from the stack";
  Values expected = pattern(1);
  std::memcpy(reinterpret_cast<char*>(expected.data()) + 3, text + 1, 9);
  check(hsa_memory_copy(reinterpret_cast<char*>(second.data()) + 3, text + 1, 9));
  expect_words(download(second), expected);
}

// As when a program uploads a block of its heap that it has not cleared.
SCENARIO(handles_travel_with_data) {
  Queue queue;
  Values values = pattern(1);
  const uint64_t handle = reinterpret_cast<uint64_t>(queue.handle());
  for (const size_t place : {2, 8}) std::memcpy(&values[place], &handle, sizeof handle);
  const Words words = upload(vram(), values);
  check(hsa_amd_memory_fill(&words[9], values[9] = 7, 1));  // Half of the second.
  const Words moved = upload(vram(), values);
  check(hsa_memory_copy(&moved[1], words.data(), 16 * sizeof(uint32_t)));
  std::shift_right(values.begin(), values.begin() + 17, 1);
  expect_words(download(moved), values);
}

SCENARIO(fills) {
  for (const Words words : {vram(), pinned()}) {
    Values expected = pattern(1);
    upload(words, expected);
    check(hsa_amd_memory_fill(&words[3], 0xF111F111, 501));
    std::fill_n(&expected[3], 501, 0xF111F111);
    Queue().run(mix(words, words, 2));
    expect_words(download(words), mixed(expected, 2));
  }
}

// Host to device, device to device, device to host and host to host, ordered by signals alone.
SCENARIO(async_copies) {
  const hsa_agent_t cpu = host().agent, device = gpu().agent;
  const Queue queue;
  const Words first = vram(), second = vram(), back = pinned(), out = pinned();
  queue.submit(barrier({copy_async(first, device, store(pinned(), pattern(1)), cpu)}));
  hsa_signal_t done = queue.submit(mix(first, first, 2), make_signal());
  done = copy_async(second, device, first, device, {done});
  done = copy_async(back, cpu, second, device, {done});
  wait(copy_async(out, cpu, back, cpu, {done}));
  expect_words(out, mixed(pattern(1), 2));
}

// The source gets its contents only after the copy was requested.
SCENARIO(copy_before_its_source) {
  const Words source = store(pinned(), pattern(1));
  const Words words = vram();
  const hsa_signal_t ready = make_signal();
  const hsa_signal_t done = copy_async(words, gpu().agent, source, host().agent, {ready});
  expect_pending(done);
  store(source, pattern(2));
  hsa_signal_store_screlease(ready, 0);
  wait(done);
  expect_words(download(words), pattern(2));
}

// The copy is requested first, but it must wait: the host fills its destination and a kernel reads that before it runs.
SCENARIO(copy_after_use_of_its_destination) {
  const Words words = pinned(), out = pinned();
  const hsa_signal_t used = make_signal();
  const hsa_signal_t copied = copy_async(words, host().agent, upload(vram(), pattern(1)), gpu().agent, {used});
  Queue().submit(mix(out, store(words, pattern(2)), 3), used);
  wait(copied);
  expect_words(out, mixed(pattern(2), 3));
  expect_words(words, pattern(1));
}

SCENARIO(staging_buffer) {
  const Words staging = pinned();
  const Words words = vram(4 * kWords);
  Values expected;
  for (const uint32_t seed : {1, 2, 2, 1}) {
    store(staging, pattern(seed));
    wait(copy_async(words.subspan(expected.size(), kWords), gpu().agent, staging, host().agent));
    expected.insert(expected.end(), staging.begin(), staging.end());
  }
  expect_words(download(words), expected);
}

// A 5 x 3 x 2 box of words goes from one 16 x 8 x 8 volume to another place in a second, and back to the host.
SCENARIO(rectangle_copies) {
  const auto volume = [](Words words) { return hsa_pitched_ptr_t{words.data(), 16 * 4, 16 * 8 * 4}; };
  const auto copy = [&](Words to, hsa_dim3_t to_at, Words from, hsa_dim3_t from_at, hsa_amd_copy_direction_t way) {
    const hsa_pitched_ptr_t target = volume(to), source = volume(from);
    const hsa_dim3_t box = {5 * 4, 3, 2};
    const hsa_signal_t done = make_signal();
    check(hsa_amd_memory_async_copy_rect(&target, &to_at, &source, &from_at, &box, gpu().agent, way, 0, nullptr, done));
    wait(done);
  };
  const Words in = store(pinned(), pattern(1)), words = upload(vram(), pattern(2)), out = store(pinned(), pattern(3));
  copy(words, {2 * 4, 1, 3}, in, {7 * 4, 4, 0}, hsaHostToDevice);
  copy(out, {0, 0, 0}, words, {2 * 4, 1, 3}, hsaDeviceToHost);

  Values on_device = pattern(2), on_host = pattern(3);
  for (const size_t row : {0, 1, 2, 8, 9, 10}) {
    std::copy_n(&in[(4 + row) * 16 + 7], 5, &on_device[(3 * 8 + 1 + row) * 16 + 2]);
    std::copy_n(&in[(4 + row) * 16 + 7], 5, &on_host[row * 16]);
  }
  expect_words(download(words), on_device);
  expect_words(out, on_host);
}

SCENARIO(copy_on_engine) {
  uint32_t engines = 0;
  check(call_newer("hsa_amd_memory_copy_engine_status", gpu().agent, host().agent, &engines));
  const Words source = store(pinned(), pattern(1)), words = vram();
  const hsa_signal_t done = make_signal();
  check(call_newer("hsa_amd_memory_async_copy_on_engine", words.data(), gpu().agent, source.data(), host().agent,
                   words.size_bytes(), uint32_t{0}, nullptr, done, engines & -engines, false));
  wait(done);
  expect_words(download(words), pattern(1));
}

// A peer copy, then a kernel that reads the other GPU's memory in place.
SCENARIO(two_gpus) {
  const Queue queues[] = {Queue(), Queue(64, HSA_QUEUE_TYPE_MULTI, gpu(1).agent)};
  const Words near = upload(vram(), pattern(1)), far = allocate(gpu(1).vram), out = pinned();
  hsa_signal_t done = queues[0].submit(mix(near, near, 2), make_signal());
  queues[1].submit(barrier({copy_async(far, gpu(1).agent, near, gpu(0).agent, {done})}));
  done = queues[1].submit(mix(far, far, 3, gpu(1).mix_words), make_signal());
  queues[0].submit(barrier({done}));
  queues[0].run(mix(out, far, 4));
  expect_words(out, mixed(mixed(mixed(pattern(1), 2), 3), 4));
}

}  // namespace
}  // namespace hsarr::programs

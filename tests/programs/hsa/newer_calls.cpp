// The calls of ROCr's newest releases. These scenarios need newer_runtime.cpp.
#include <hsa/amd_hsa_queue.h>

#include <algorithm>
#include <array>

#include "tests/programs/hsa/harness.h"
#include "tests/programs/hsa/newer_api.h"

namespace hsarr::programs {
namespace {

// Slots of the AMD table.
enum Slot : size_t {
  vmem_address_free = 56,
  queue_get_info = 68,
  vmem_address_reserve_align = 69,
  memory_async_batch_copy = 78,
  svm_discard_batch_async = 80,
  signal_get_event_id,
  external_semaphore_handle_open,
  external_semaphore_handle_close,
  vmem_export_fabric_handle,
  vmem_import_fabric_handle,
  queue_create,
  queue_signal_external_semaphore,
  queue_wait_external_semaphore,
  image_create_v2,
  interop_map_buffer_with_size,
  svm_discard_and_prefetch_batch_async,
  signal_create_v2,
  of_no_release,
};

template <class Result = hsa_status_t, class... Arguments>
Result call_slot(Slot slot, Arguments... values) {
  gpu();
  const auto find = reinterpret_cast<void* (*)(size_t)>(dlsym(RTLD_DEFAULT, "newer_runtime_function"));
  REQUIRE(find);
  return reinterpret_cast<Result (*)(Arguments...)>(find(slot))(values...);
}

SCENARIO(queue_descriptors) {
  const uint32_t mask = 0x0F0F;
  std::array<QueueDesc, 3> descs = {
      QueueDesc{.flags = kRingInVram, .queue_size_bytes = 128 * 64}, QueueDesc{.version = 9},
      QueueDesc{.priority = HSA_AMD_QUEUE_PRIORITY_HIGH, .cu_mask = &mask, .cu_mask_count = 32}};
  REQUIRE(call_slot(queue_create, gpu().agent, descs.data(), 3U) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  REQUIRE(descs[0].flags == kRingInVram && !descs[0].callback && descs[0].queue->size == 128 && !descs[1].queue);
  for (const size_t i : {0, 2}) {
    mix_and_check(Queue(descs[i].queue), i);
    check(hsa_queue_destroy(descs[i].queue));
  }
}

SCENARIO(queue_descriptor_callback) {
  static const hsa_signal_t reported = make_signal();
  static QueueDesc desc{.callback_data = &desc};
  desc.callback = [](hsa_status_t, hsa_queue_t* queue, void* data) {
    REQUIRE(queue == desc.queue && data == &desc);
    hsa_signal_store_screlease(reported, 0);
  };
  check(call_slot(queue_create, gpu().agent, &desc, 1U));
  Packet packet = mix(pinned(), pinned(), 1);
  packet.dispatch.group_segment_size = 1 << 30;
  Queue(desc.queue).submit(packet);
  wait(reported);
}

SCENARIO(doorbell_id) {
  const Queue queue;
  uint64_t doorbell = 0;
  const bool given = call_slot(queue_get_info, queue.handle(), kDoorbellId, &doorbell) == HSA_STATUS_SUCCESS;
  std::puts(given ? "doorbell given" : "doorbell refused");
  mix_and_check(queue, 1);
}

SCENARIO(signal_descriptors) {
  std::array<SignalDesc, 3> descs = {SignalDesc{.flags = 1, .num_consumers = 1, .consumers = &gpu().agent},
                                     SignalDesc{.version = 9}, SignalDesc{.initial_value = 8}};
  REQUIRE(call_slot(signal_create_v2, descs.data(), 3U) != HSA_STATUS_SUCCESS && descs[1].signal.handle == 0);
  // Only the first signal keeps the two dispatches in order.
  const Queue first, second;
  const Words words = store(pinned(), pattern(1));
  second.submit(barrier({descs[0].signal}));
  second.submit(mix(words, words, 3), descs[2].signal);
  first.submit(mix(words, words, 2), descs[0].signal);
  wait(descs[2].signal, 7);
  expect_words(words, mixed(mixed(pattern(1), 2), 3));
}

// Batch copies

constexpr size_t kBytes = kWords * sizeof(uint32_t);

template <class Item>
uint64_t list(const std::vector<Item>& items) {
  return reinterpret_cast<uint64_t>((new std::vector(items))->data());
}
template <class Item>
void* pointers(const std::vector<Item>& items) {
  return reinterpret_cast<void*>(list(items));
}

CopyOp one_copy(CopyType type, void* to, const void* from, hsa_agent_t from_agent = gpu().agent) {
  return {.type = type,
          .src = from,
          .src_agent = from_agent,
          .dst_agent = gpu().agent.handle,
          .dst = to,
          .size = kBytes,
          .dst_size = type == CopyType::swap ? kBytes : 0};
}

CopyOp many_copies(CopyType type, const std::vector<void*>& to, const std::vector<void*>& from,
                   hsa_agent_t to_agent = gpu().agent, hsa_agent_t from_agent = gpu().agent) {
  const bool broadcasts = type == CopyType::broadcast;
  return {.type = type,
          .num_entries = static_cast<uint16_t>(to.size()),
          .src = broadcasts ? from[0] : pointers(from),
          .src_agent = from_agent,
          .dst_agent = list(std::vector(to.size(), to_agent)),
          .dst = pointers(to),
          .size = broadcasts ? kBytes : list(std::vector(to.size(), kBytes))};
}

hsa_status_t try_batch(std::vector<CopyOp> ops, hsa_signal_t done, const std::vector<hsa_signal_t>& after = {}) {
  for (CopyOp& op : ops) op.completion_signal = done;
  return call_slot(memory_async_batch_copy, ops.data(), static_cast<uint32_t>(ops.size()),
                   static_cast<uint32_t>(after.size()), after.data());
}

hsa_signal_t batch(const std::vector<CopyOp>& ops, const std::vector<hsa_signal_t>& after = {}) {
  const hsa_signal_t done = make_signal(std::ranges::count_if(ops, &CopyOp::size));
  check(try_batch(ops, done, after));
  return done;
}

// Up, across and down, ordered by signals alone. The sources get their contents late.
SCENARIO(batch_copies) {
  const Queue queue;
  for (uint32_t round = 0; round < 3; ++round) {
    const Words in[] = {pinned(), pinned(), pinned()}, out[] = {pinned(), pinned(), pinned()};
    const Words a = vram(), b = vram(), c = vram(), d = vram(), e = vram();
    CopyOp nothing = one_copy(CopyType::linear, a.data(), b.data());
    nothing.size = 0;
    const hsa_signal_t ready = make_signal();
    hsa_signal_t done = batch(
        {many_copies(CopyType::linear, {a.data(), b.data()}, {in[0].data(), in[1].data()}, gpu().agent, host().agent),
         nothing, one_copy(CopyType::linear, c.data(), in[2].data(), host().agent)},
        {ready});
    queue.submit(barrier({done}));
    done = queue.submit(mix(b, b, 7), make_signal());
    done = batch({many_copies(CopyType::broadcast, {d.data(), e.data()}, {b.data()})}, {done});
    done = batch({many_copies(CopyType::linear, {out[0].data(), out[1].data(), out[2].data()},
                              {a.data(), e.data(), c.data()}, host().agent)},
                 {done});
    for (const uint32_t i : {0, 1, 2}) store(in[i], pattern(round + i));
    hsa_signal_store_screlease(ready, 0);
    wait(done);
    expect_words(out[0], pattern(round));
    expect_words(out[1], mixed(pattern(round + 1), 7));
    expect_words(out[2], pattern(round + 2));
    expect_words(download(d), mixed(pattern(round + 1), 7));
  }
}

SCENARIO(batch_rectangles) {
  const Words in = store(pinned(), pattern(1)), words = upload(vram(), pattern(2));
  const RectEnd from[] = {{{in.data(), 256, 1024}, {8, 1, 0}}, {{in.data(), 256, 1024}, {0, 0, 2}}};
  const RectEnd to[] = {{{words.data(), 128, 512}, {4, 0, 0}}, {{words.data(), 128, 512}, {0, 1, 4}}};
  const hsa_dim3_t boxes[] = {{16, 2, 2}, {32, 1, 1}};
  wait(batch({{.type = CopyType::rect,
               .num_entries = 2,
               .src = from,
               .src_agent = host().agent,
               .dst_agent = list(std::vector(2, gpu().agent)),
               .dst = const_cast<RectEnd*>(to),
               .size = reinterpret_cast<uint64_t>(boxes)}}));
  Values expected = pattern(2);
  for (const size_t slice : {0, 1}) {
    for (const size_t row : {0, 1})
      std::copy_n(&in[2 + 64 * (row + 1) + 256 * slice], 4, &expected[1 + 32 * row + 128 * slice]);
  }
  std::copy_n(&in[512], 8, &expected[32 + 512]);
  Queue().run(mix(words, words, 3));
  expect_words(download(words), mixed(expected, 3));
}

SCENARIO(batch_swaps) {
  const Queue queue;
  const Words a = upload(vram(), pattern(1)), b = upload(vram(), pattern(2)), c = upload(vram(), pattern(3));
  const Words d = store(pinned(), pattern(4));
  const hsa_signal_t done =
      batch({one_copy(CopyType::swap, a.data(), b.data())}, {queue.submit(mix(a, a, 5), make_signal())});
  wait(batch({many_copies(CopyType::swap, {a.data(), b.data()}, {c.data(), d.data()})}, {done}));
  expect_words(d, mixed(pattern(1), 5));
  queue.run(mix(a, a, 6));
  queue.run(mix(b, b, 7));
  expect_words(download(a), mixed(pattern(3), 6));
  expect_words(download(b), mixed(pattern(4), 7));
  expect_words(download(c), pattern(2));
}

// One pointer is stored by a kernel, and one by the host, each after the copy was requested.
SCENARIO(batch_indirect) {
  const Queue queue;
  const Words in = store(pinned(), pattern(1)), out = pinned(), a = vram(), b = vram();
  const auto slots = reinterpret_cast<void**>(pinned().data());
  const Words slot_in_vram = vram();
  slots[0] = in.data();
  const hsa_signal_t ready = make_signal(), stored = make_signal();
  hsa_signal_t done =
      batch({one_copy(CopyType::indirect_srcdst, slot_in_vram.data(), &slots[0], host().agent)}, {stored});
  queue.run(dispatch(kernel("store_pointer"), 1, slot_in_vram.data(), reinterpret_cast<uint64_t>(a.data()) ^ UINT64_MAX,
                     UINT64_MAX));
  hsa_signal_store_screlease(stored, 0);
  queue.submit(barrier({done}));
  wait(queue.submit(mix(a, a, 2), make_signal()));
  done = batch({many_copies(CopyType::indirect_dst, {&slots[1], &slots[2]}, {a.data(), a.data()})}, {ready});
  slots[1] = out.data();
  slots[2] = b.data();
  hsa_signal_store_screlease(ready, 0);
  wait(done);
  expect_words(out, mixed(pattern(1), 2));
  wait(batch({one_copy(CopyType::indirect_src, a.data(), &slots[0], host().agent)}));
  queue.run(mix(a, a, 3));
  expect_words(download(a), mixed(pattern(1), 3));
  expect_words(download(b), mixed(pattern(1), 2));
}

// Each round writes enough for a window to move on. Ends in a fault if the argument is 1.
SCENARIO(batch_rounds) {
  const Queue queue;
  const Words in = pinned(), a = vram(), b = vram(), c = vram(), out = pinned(), spare = pinned();
  const hsa_signal_t done = make_signal();
  const auto run = [&](const CopyOp& op) {
    hsa_signal_store_relaxed(done, 1);
    check(try_batch({op}, done));
    wait(done);
  };
  for (uint32_t round = 0; round < 40; ++round) {
    store(in, pattern(round));
    run(many_copies(CopyType::linear, {a.data(), b.data()}, {in.data(), in.data()}, gpu().agent, host().agent));
    queue.run(mix(c, b, round));
    run(many_copies(CopyType::linear, {out.data(), spare.data()}, {c.data(), a.data()}, host().agent));
    expect_words(out, mixed(pattern(round), round));
  }
  if (number_argument(0) == 1) queue.run(dispatch(gpu().mix_words, kWords, nullptr, c.data(), 0));
}

SCENARIO(batch_refused) {
  const Words a = upload(vram(), pattern(1)), b = upload(vram(), pattern(2)), c = vram();
  CopyOp bad = one_copy(CopyType::linear, c.data(), a.data());
  bad.reserved = 1;
  const hsa_signal_t done = make_signal();
  REQUIRE(try_batch({many_copies(CopyType::broadcast, {b.data(), c.data()}, {a.data()}), bad}, done) !=
          HSA_STATUS_SUCCESS);
  check(try_batch({many_copies(CopyType::broadcast, {c.data(), vram().data()}, {b.data()})}, done));
  wait(done);
  Queue().run(mix(c, c, 3));
  expect_words(download(b), pattern(2));
  expect_words(download(c), mixed(pattern(2), 3));
}

// Managed memory, as HIP 7 makes it. The rest needs a driver with SVM.

Words reserve_managed() {
  void* memory = nullptr;
  check(call_slot(vmem_address_reserve_align, &memory, kBytes, uint64_t{0}, uint64_t{kPageBytes}, kNoRegister));
  return announce({static_cast<uint32_t*>(memory), kWords});
}

SCENARIO(reserved_managed) {
  const Queue queue;
  for (uint32_t round = 0; round < 3; ++round) {
    const Words words = store(reserve_managed(), pattern(round));
    queue.run(mix(words, words, round));
    expect_words(words, mixed(pattern(round), round));
    check(call_slot(vmem_address_free, words.data(), kBytes));
  }
}

SCENARIO(fault_reserved_managed_after_free) {
  const Queue queue;
  const Words words = reserve_managed();
  queue.run(mix(words, words, 1));
  check(call_slot(vmem_address_free, words.data(), kBytes));
  queue.run(mix(words, words, 2));
}

SCENARIO(discarded_managed) {
  const Queue queue;
  const Words words = store(reserve_managed(), pattern(1)), out = pinned();
  void* start = words.data();
  size_t size = kBytes;
  for (const bool prefetches : {false, true}) {
    const hsa_signal_t before = queue.submit(mix(words, words, 2), make_signal()), done = make_signal();
    check(prefetches
              ? call_slot(svm_discard_and_prefetch_batch_async, &start, &size, 1U, &gpu().agent, 1U, 1U, &before, done)
              : call_slot(svm_discard_batch_async, &start, &size, 1U, 1U, &before, done));
    queue.submit(barrier({done}));
    queue.finish();
    queue.run(mix(out, store(words, pattern(3)), 4));
    expect_words(out, mixed(pattern(3), 4));
  }
}

// The stand-in accepts those on semaphores, and refuses the others.
SCENARIO(other_newer_calls) {
  const Queue queue;
  uint64_t out[8] = {};
  const uint64_t descriptor[8] = {};
  check(call_slot(signal_get_event_id, make_signal(), out));
  check(call_slot(external_semaphore_handle_open, gpu().agent, descriptor, out));
  check(call_slot(queue_wait_external_semaphore, queue.handle(), 0x51, 1));
  check(call_slot(queue_signal_external_semaphore, queue.handle(), 0x51, 2));
  check(call_slot(external_semaphore_handle_close, 0x51));
  call_slot(vmem_export_fabric_handle, out, 0x52, 0);
  call_slot(vmem_import_fabric_handle, 0x53, 0x54, out);
  call_slot(image_create_v2, gpu().agent, descriptor, descriptor, vram().data(), 3, out);
  call_slot(interop_map_buffer_with_size, 1, &gpu().agent, 5, 0, 4096, out, &out[1], nullptr, nullptr);
  mix_and_check(queue, 1);
}

// What hsarr cannot record. Each first does something that it can.

SCENARIO(unknown_function) {
  mix_and_check(Queue(), 1);
  REQUIRE(call_slot<double>(of_no_release, 1, 2, 3, 4, 5, 6, 7, 0.5) == 7654321.5);
}

SCENARIO(unknown_queue) {
  mix_and_check(Queue(), 1);
  QueueDesc desc;
  check(call_newer("newer_runtime_hidden_queue", gpu().agent, &desc));
  mix_and_check(Queue(desc.queue), 2);
}

// It takes its slot with no call, as device libraries do.
SCENARIO(unknown_doorbell) {
  mix_and_check(Queue(), 1);
  QueueDesc desc;
  check(call_newer("newer_runtime_hidden_queue", gpu().agent, &desc));
  Packet packet = barrier({});
  packet.barrier.completion_signal = make_signal();
  *static_cast<Packet*>(desc.queue->base_address) = packet;
  reinterpret_cast<amd_queue_t*>(desc.queue)->write_dispatch_id = 1;
  hsa_signal_store_screlease(desc.queue->doorbell_signal, 0);
  wait(packet.barrier.completion_signal);
}

SCENARIO(unknown_engine) {
  mix_and_check(Queue(), 1);
  QueueDesc desc{.engine_type = kSdmaEngine};
  check(call_slot(queue_create, gpu().agent, &desc, 1U));
  mix_and_check(Queue(desc.queue), 2);
}

SCENARIO(unknown_batch_operation) {
  mix_and_check(Queue(), 1);
  const Words in = store(pinned(), pattern(1)), words = vram();
  CopyOp op = one_copy(CopyType::linear, words.data(), in.data(), host().agent);
  op.wait = {.function = 5, .addr = in.data()};
  wait(batch({op}));
  expect_words(download(words), pattern(1));
}

}  // namespace
}  // namespace hsarr::programs

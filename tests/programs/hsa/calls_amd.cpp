// Calls every function of ROCr 6.3's AMD table that a program can reach. The three that only a tool can reach are in
// other_tool.cpp, and hsa_amd_image_create is in images.cpp.
#include "tests/programs/hsa/calls.h"

namespace hsarr::programs {
namespace {

SCENARIO(calls_amd_queues) {
  const hsa_agent_t agent = gpu().agent;
  hsa_amd_coherency_type_t coherency;
  CALL(hsa_amd_coherency_get_type, agent, &coherency);
  CALL(hsa_amd_coherency_set_type, agent, coherency);
  CALL(hsa_amd_register_system_event_handler, [](const hsa_amd_event_t*, void*) { return HSA_STATUS_ERROR; }, nullptr);
  try_newer("hsa_amd_agent_set_async_scratch_limit", agent, size_t{1} << 28);

  const Queue queue;
  uint32_t mask[4] = {0xFF};
  CALL(hsa_amd_queue_cu_set_mask, queue.handle(), 32, mask);
  CALL(hsa_amd_queue_cu_get_mask, queue.handle(), 128, mask);
  REQUIRE(TRY(hsa_amd_queue_cu_set_mask, queue.handle(), 101, mask) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  CALL(hsa_amd_queue_set_priority, queue.handle(), HSA_AMD_QUEUE_PRIORITY_HIGH);
  hsa_agent_t owner;
  try_newer("hsa_amd_queue_get_info", queue.handle(), 0, &owner);
  mix_and_check(queue, 1);
}

SCENARIO(calls_amd_profiling) {
  const hsa_agent_t agent = gpu().agent;
  const Queue queue;
  CALL(hsa_amd_profiling_set_profiler_enabled, queue.handle(), 1);
  CALL(hsa_amd_profiling_async_copy_enable, true);
  const Words words = upload(vram(), pattern(1)), out = pinned();
  const hsa_signal_t mixed_signal = queue.submit(mix(words, words, 2), make_signal());
  const hsa_signal_t copied = make_signal();
  CALL(hsa_amd_memory_async_copy, out.data(), host().agent, words.data(), agent, 4096, 1, &mixed_signal, copied);
  wait(copied);
  expect_words(out, mixed(pattern(1), 2));

  hsa_amd_profiling_dispatch_time_t dispatch_time;
  hsa_amd_profiling_async_copy_time_t copy_time;
  CALL(hsa_amd_profiling_get_dispatch_time, agent, mixed_signal, &dispatch_time);
  CALL(hsa_amd_profiling_get_async_copy_time, copied, &copy_time);
  REQUIRE(0 < dispatch_time.start && dispatch_time.start <= dispatch_time.end);
  REQUIRE(0 < copy_time.start && copy_time.start <= copy_time.end);
  uint64_t tick;
  CALL(hsa_amd_profiling_convert_tick_to_system_domain, agent, dispatch_time.end, &tick);

  // Counters need hardware; what matters is that the attempts are recorded.
  uint32_t timeout = 150, bytes_copied;
  bool lost;
  try_newer("hsa_amd_spm_acquire", agent);
  try_newer("hsa_amd_spm_set_dest_buffer", agent, size_t{4000}, &timeout, &bytes_copied, out.data(), &lost);
  try_newer("hsa_amd_spm_release", agent);
  uint8_t log_flags[8] = {};
  try_newer("hsa_amd_enable_logging", log_flags, nullptr);
}

SCENARIO(calls_amd_signals) {
  hsa_signal_t polled;
  volatile hsa_signal_value_t* pointer;
  CALL(hsa_amd_signal_create, 4242, 1, &gpu().agent, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &polled);
  CALL(hsa_amd_signal_value_pointer, polled, &pointer);
  hsa_signal_condition_t condition = HSA_SIGNAL_CONDITION_EQ;
  hsa_signal_value_t value = *pointer;
  REQUIRE(CALL(hsa_amd_signal_wait_any, 1, &polled, &condition, &value, 9999, HSA_WAIT_STATE_ACTIVE, &value) == 0);

  static const hsa_signal_t callbacks_left = make_signal(2);
  const auto handler = [](hsa_signal_value_t, void*) {
    hsa_signal_subtract_screlease(callbacks_left, 1);
    return false;
  };
  CALL(hsa_amd_signal_async_handler, make_signal(4343), HSA_SIGNAL_CONDITION_EQ, 4343, handler, nullptr);
  CALL(hsa_amd_async_function, [](void*) { hsa_signal_subtract_screlease(callbacks_left, 1); }, nullptr);
  wait(callbacks_left);
  mix_and_check(Queue(), 1);
}

SCENARIO(calls_amd_memory) {
  hsa_agent_t agent = gpu().agent;
  uint32_t number;
  CALL(hsa_amd_agent_iterate_memory_pools, agent, kVisitAll, nullptr);
  CALL(hsa_amd_memory_pool_get_info, gpu().vram, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &number);
  CALL(hsa_amd_agent_memory_pool_get_info, agent, host().fine, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &number);
  void* memory;
  CALL(hsa_amd_memory_pool_allocate, host().fine, 23456, 0, &memory);
  CALL(hsa_amd_agents_allow_access, 1, &agent, nullptr, memory);
  CALL(hsa_amd_memory_fill, memory, 0xABCD, kWords);
  bool can_migrate;
  TRY(hsa_amd_memory_pool_can_migrate, host().fine, gpu().vram, &can_migrate);
  TRY(hsa_amd_memory_migrate, memory, gpu().vram, 0);

  CALL(hsa_amd_pointer_info_set_userdata, memory, &number);
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  hsa_agent_t* accessible;
  CALL(hsa_amd_pointer_info, memory, &info, std::malloc, &number, &accessible);
  REQUIRE(info.agentBaseAddress == memory && info.userData == &number);

  const Words own = anonymous_pages(4);
  void *locked, *locked_to_pool;
  CALL(hsa_amd_memory_lock, own.data(), 4100, &agent, 1, &locked);
  CALL(hsa_amd_memory_lock_to_pool, &own[2 * kWords], 4104, nullptr, 0, host().fine, 0, &locked_to_pool);
  const Queue queue;
  queue.submit(dispatch(gpu().mix_words, kWords, locked, memory, 2));
  queue.run(dispatch(gpu().mix_words, kWords, locked_to_pool, locked, 3));
  expect_words(own.subspan(2 * kWords, kWords), mixed(mixed(Values(kWords, 0xABCD), 2), 3));
  CALL(hsa_amd_memory_unlock, own.data());

  const Words words = vram();
  const hsa_pitched_ptr_t to = {words.data(), 256, 1024}, from = {memory, 512, 2048};
  const hsa_dim3_t origin = {0, 0, 0}, box = {128, 2, 2};
  const hsa_signal_t done = make_signal();
  CALL(hsa_amd_memory_async_copy_rect, &to, &origin, &from, &origin, &box, agent, hsaHostToDevice, 0, nullptr, done);
  wait(done);
  uint32_t engines = 0;
  if (try_newer("hsa_amd_memory_copy_engine_status", agent, host().agent, &engines) == HSA_STATUS_SUCCESS) {
    hsa_signal_store_relaxed(done, 1);
    check(try_newer("hsa_amd_memory_async_copy_on_engine", words.data(), agent, memory, host().agent, size_t{400}, 0u,
                    nullptr, done, engines & -engines, false));
    wait(done);
  }

  static int frees_seen;
  const hsa_amd_deallocation_callback_t counted = [](void*, void*) { ++frees_seen; };
  const hsa_amd_deallocation_callback_t withdrawn = [](void*, void*) { frees_seen += 10; };
  CALL(hsa_amd_register_deallocation_callback, memory, counted, nullptr);
  CALL(hsa_amd_register_deallocation_callback, memory, withdrawn, nullptr);
  CALL(hsa_amd_deregister_deallocation_callback, memory, withdrawn);
  CALL(hsa_amd_memory_pool_free, memory);
  REQUIRE(frees_seen == 1);
}

// These depend on the driver. No later work needs what they return, so a replay must get past them either way.
SCENARIO(calls_amd_sharing) {
  hsa_agent_t agent = gpu().agent;
  const Words words = vram(1 << 19);
  hsa_amd_ipc_memory_t memory_handle = {};
  void* mapped = nullptr;
  TRY(hsa_amd_ipc_memory_create, words.data(), words.size_bytes(), &memory_handle);
  TRY(hsa_amd_ipc_memory_attach, &memory_handle, words.size_bytes(), 1, &agent, &mapped);
  TRY(hsa_amd_ipc_memory_detach, mapped);

  hsa_signal_t shared, attached;
  hsa_amd_ipc_signal_t signal_handle = {};
  check(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_IPC, &shared));
  TRY(hsa_amd_ipc_signal_create, shared, &signal_handle);
  TRY(hsa_amd_ipc_signal_attach, &signal_handle, &attached);

  int descriptor = -1;
  uint64_t offset;
  size_t size;
  mapped = nullptr;
  try_newer("hsa_amd_portable_export_dmabuf", words.data(), size_t{8192}, &descriptor, &offset);
  TRY(hsa_amd_interop_map_buffer, 1, &agent, descriptor, 0, &size, &mapped, nullptr, nullptr);
  TRY(hsa_amd_interop_unmap_buffer, mapped);
  try_newer("hsa_amd_portable_close_dmabuf", descriptor);

  const Words pages = anonymous_pages(3);
  hsa_amd_svm_attribute_pair_t attribute = {HSA_AMD_SVM_ATTRIB_READ_MOSTLY, 1};
  const bool has_svm =
      TRY(hsa_amd_svm_attributes_set, pages.data(), pages.size_bytes(), &attribute, 1) == HSA_STATUS_SUCCESS;
  TRY(hsa_amd_svm_attributes_get, pages.data(), pages.size_bytes(), &attribute, 1);
  if (has_svm) {  // Without it the prefetch would fail on a thread of the runtime, which aborts.
    const hsa_signal_t fetched = make_signal();
    CALL(hsa_amd_svm_prefetch_async, pages.data(), pages.size_bytes(), agent, 0, nullptr, fetched);
    wait(fetched);
  }
  mix_and_check(Queue(), 1);
}

SCENARIO(calls_amd_vmem) {
  constexpr size_t kBlock = 2 << 20, kZero = 0;
  struct Handle {
    uint64_t handle;
  } block{}, retained{}, imported{};
  const struct {
    hsa_access_permission_t permissions;
    hsa_agent_t agent;
  } access = {HSA_ACCESS_PERMISSION_RW, gpu().agent};
  void *base = nullptr, *aligned = nullptr;
  hsa_access_permission_t permissions;
  hsa_amd_memory_pool_t pool;
  int type = 1, descriptor = -1;
  try_newer("hsa_amd_vmem_address_reserve", &base, 2 * kBlock, kZero, kZero);
  try_newer("hsa_amd_vmem_address_reserve_align", &aligned, kBlock, kZero, 4 * kBlock, kZero);
  try_newer("hsa_amd_vmem_handle_create", gpu().vram, kBlock, type, kZero, &block);
  try_newer("hsa_amd_vmem_map", base, kBlock, kZero, block, kZero);
  try_newer("hsa_amd_vmem_set_access", base, kBlock, &access, size_t{1});
  try_newer("hsa_amd_vmem_get_access", base, &permissions, gpu().agent);
  try_newer("hsa_amd_vmem_get_alloc_properties_from_handle", block, &pool, &type);
  try_newer("hsa_amd_vmem_retain_alloc_handle", &retained, base);
  try_newer("hsa_amd_vmem_export_shareable_handle", &descriptor, block, kZero);
  try_newer("hsa_amd_vmem_import_shareable_handle", descriptor, &imported);
  try_newer("hsa_amd_vmem_unmap", base, kBlock);
  try_newer("hsa_amd_vmem_handle_release", block);
  try_newer("hsa_amd_vmem_address_free", base, 2 * kBlock);
  mix_and_check(Queue(), 1);
}

}  // namespace
}  // namespace hsarr::programs

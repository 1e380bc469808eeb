#include <fcntl.h>
#include <hsa/amd_hsa_queue.h>
#include <linux/kfd_ioctl.h>
#include <sys/ioctl.h>

#include <thread>

#include "base/motion.h"
#include "tests/emulator/machine.h"

namespace hsarr::test {
namespace {

using emulator::StopRecord;

class EachGpu : public testing::TestWithParam<std::string_view> {};
INSTANTIATE_TEST_SUITE_P(Emulator, EachGpu, testing::ValuesIn(emulated_names()),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(EachGpu, RunsAKernelWithScratch) {
  Machine machine({.isa = std::string(GetParam())});
  if (machine.gpus.empty()) GTEST_SKIP() << "this ROCr is older than the GPU";
  std::array<char, 64> name{};
  ok(hsa_agent_get_info(machine.gpus[0], HSA_AGENT_INFO_NAME, name.data()));
  EXPECT_EQ(name.data(), GetParam());

  uint32_t* result = machine.host_words();
  ASSERT_TRUE(completes(machine.submit(machine.dispatch("use_stack", {address_of(result), 12}))));
  EXPECT_EQ(*result, 144U);
  EXPECT_NE(reinterpret_cast<amd_queue_t*>(machine.queue)->compute_tmpring_size, 0U);
}

TEST(Ioctl, AnUnknownOneIsRefused) {
  const Machine machine;
  uint64_t arguments = 0;
  EXPECT_EQ(ioctl(open("/dev/kfd", O_RDWR), AMDKFD_IOWR(0x7e, uint64_t), &arguments), -1);
}

TEST(Events, OneThreadDoesNotTakeAnothersWakeUp) {
  const Machine machine;
  const int driver = open("/dev/kfd", O_RDWR);
  kfd_ioctl_create_event_args event{.event_type = KFD_IOC_EVENT_SIGNAL, .auto_reset = 1};
  ASSERT_EQ(ioctl(driver, AMDKFD_IOC_CREATE_EVENT, &event), 0);
  const auto has_fired = [&] {
    kfd_event_data data{.event_id = event.event_id};
    kfd_ioctl_wait_events_args wait{.events_ptr = address_of(&data), .num_events = 1};
    return ioctl(driver, AMDKFD_IOC_WAIT_EVENTS, &wait) == 0 && wait.wait_result == KFD_IOC_WAIT_RESULT_COMPLETE;
  };
  EXPECT_FALSE(has_fired());
  kfd_ioctl_set_event_args set{.event_id = event.event_id};
  ASSERT_EQ(ioctl(driver, AMDKFD_IOC_SET_EVENT, &set), 0);
  std::jthread([&] { EXPECT_TRUE(has_fired()); }).join();
  EXPECT_TRUE(has_fired());
  EXPECT_FALSE(has_fired());
}

// With and without exception events and 64-bit doorbells.
class EachDriver : public testing::TestWithParam<bool> {
 protected:
  void expect_malformed(const auto& packet, const std::string& field, hsa_status_t status) {
    machine_.queue_error = HSA_STATUS_SUCCESS;
    const hsa_signal_t done = Machine::submit(machine_.make_queue(), packet);
    ASSERT_TRUE(eventually([&] { return machine_.queue_error != HSA_STATUS_SUCCESS; })) << field;
    EXPECT_EQ(machine_.queue_error, status) << field;
    EXPECT_EQ(machine_.records<StopRecord>().back().field, field);
    EXPECT_EQ(hsa_signal_load_relaxed(done), 1);
  }

  Machine machine_{{.current_driver = GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(Emulator, EachDriver, testing::Bool(),
                         [](const auto& info) { return info.param ? "current" : "basic"; });

TEST_P(EachDriver, LosesNoPacketOfManyProducers) {
  constexpr int kThreads = 4, kPackets = 2000;
  auto packet = barrier(HSA_PACKET_TYPE_BARRIER_AND);
  hsa_signal_store_relaxed(packet.completion_signal, kThreads * kPackets);
  std::array<std::jthread, kThreads> producers;
  for (std::jthread& producer : producers) {
    producer = std::jthread([&] {
      for (int i = 0; i < kPackets; ++i) machine_.submit(packet);
    });
  }
  EXPECT_TRUE(completes(packet.completion_signal));
}

TEST_P(EachDriver, SeesADoorbellThatALowerOneOverwrote) {
  const auto first = barrier(HSA_PACKET_TYPE_BARRIER_AND), second = barrier(HSA_PACKET_TYPE_BARRIER_AND);
  const uint64_t index = Machine::publish(machine_.queue, std::bit_cast<AqlPacket>(first));
  machine_.submit(second);
  hsa_signal_store_screlease(machine_.queue->doorbell_signal, index);
  EXPECT_TRUE(completes(second.completion_signal));
}

TEST_P(EachDriver, RefusesMalformedPackets) {
  using Dispatch = hsa_kernel_dispatch_packet_t;
  const auto with = [&](auto Dispatch::* field, uint64_t value) {
    Dispatch packet = machine_.dispatch("store", {address_of(machine_.host_words()), 1});
    packet.*field = value;
    return packet;
  };
  expect_malformed(with(&Dispatch::setup, 0), "setup", HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  expect_malformed(with(&Dispatch::workgroup_size_y, 0), "workgroup_size_y", HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  expect_malformed(with(&Dispatch::workgroup_size_z, 17), "workgroup_size", HSA_STATUS_ERROR_INVALID_ARGUMENT);
  expect_malformed(with(&Dispatch::group_segment_size, 0xcdcdcdcd), "group_segment_size",
                   HSA_STATUS_ERROR_INVALID_ALLOCATION);
  expect_malformed(with(&Dispatch::kernel_object, 0), "kernel_object", HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  expect_malformed(with(&Dispatch::header, HSA_PACKET_TYPE_AGENT_DISPATCH), "header",
                   HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  expect_malformed(barrier(HSA_PACKET_TYPE_VENDOR_SPECIFIC), "vendor format", HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
}

TEST_P(EachDriver, TellsTheRuntimeOfATrap) {
  auto packet = machine_.dispatch("trap");
  packet.reserved2 = 77;
  machine_.submit(packet);
  ASSERT_TRUE(eventually([&] { return machine_.queue_error == HSA_STATUS_ERROR_EXCEPTION; }));
  const StopRecord stop = machine_.records<StopRecord>().at(0);
  EXPECT_EQ(stop.kind, StopRecord::Kind::trap);
  EXPECT_EQ(stop.work.kernel, "trap");
  EXPECT_EQ(stop.work.correlation, 77U);
  EXPECT_LT(stop.place.value().pc - stop.work.entry, 32U);
}

TEST_P(EachDriver, TellsTheRuntimeOfAnIllegalInstruction) {
  machine_.submit(machine_.dispatch("illegal"));
  EXPECT_TRUE(eventually([&] { return machine_.queue_error == hsa_status_t(HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION); }));
}

TEST(Doorbell, ReleasesNothingBeyondItsIndex) {
  Machine machine;
  const auto first = barrier(HSA_PACKET_TYPE_BARRIER_AND), second = barrier(HSA_PACKET_TYPE_BARRIER_AND);
  const uint64_t index = Machine::publish(machine.queue, std::bit_cast<AqlPacket>(first));
  Machine::publish(machine.queue, std::bit_cast<AqlPacket>(second));
  hsa_signal_store_screlease(machine.queue->doorbell_signal, index);
  EXPECT_TRUE(completes(first.completion_signal));
  EXPECT_TRUE(stays_pending(second.completion_signal));
}

TEST(Barrier, AndNeedsEverySignalAndOrNeedsOne) {
  Machine machine;
  const hsa_signal_t a = make_signal(), b = make_signal();
  const hsa_signal_t all = machine.submit(barrier(HSA_PACKET_TYPE_BARRIER_AND, {a, {}, b}));
  const hsa_signal_t any = Machine::submit(machine.make_queue(), barrier(HSA_PACKET_TYPE_BARRIER_OR, {a, {}, b}));
  EXPECT_TRUE(stays_pending(any));
  hsa_signal_store_screlease(b, 0);
  EXPECT_TRUE(completes(any));
  EXPECT_TRUE(stays_pending(all));
  hsa_signal_store_screlease(a, 0);
  EXPECT_TRUE(completes(all));
}

TEST(Barrier, ValueComparesTheMaskedSignal) {
  struct ValuePacket {
    uint64_t header = 2 << 16;
    hsa_signal_t signal;
    int64_t value = 5, mask = 0xf;
    uint64_t condition;
    std::array<uint64_t, 2> reserved;
    hsa_signal_t completion_signal = make_signal();
  };
  struct Case {
    hsa_signal_condition_t condition;
    int64_t closed, open;
  };
  Machine machine;
  for (const auto& [condition, closed, open] :
       {Case{HSA_SIGNAL_CONDITION_EQ, 6, 0x15}, Case{HSA_SIGNAL_CONDITION_NE, 0x15, 6},
        Case{HSA_SIGNAL_CONDITION_LT, 5, 0x14}, Case{HSA_SIGNAL_CONDITION_GTE, 0x14, 5}}) {
    const ValuePacket packet{.signal = make_signal(closed), .condition = static_cast<uint64_t>(condition)};
    EXPECT_TRUE(stays_pending(machine.submit(packet))) << condition;
    hsa_signal_store_screlease(packet.signal, open);
    ASSERT_TRUE(completes(packet.completion_signal)) << condition;
  }
  EXPECT_TRUE(completes(machine.submit(ValuePacket{})));
}

TEST(Barrier, FaultsOnASignalThatTheGpuCannotReach) {
  Machine machine;
  alignas(4096) static std::array<int64_t, 8> private_signal{1, 1};
  auto packet = barrier(HSA_PACKET_TYPE_BARRIER_AND);
  packet.completion_signal = {address_of(&private_signal)};
  machine.submit(packet);
  EXPECT_TRUE(eventually([&] { return machine.fault_address == address_of(&private_signal); }));
  EXPECT_EQ(private_signal[1], 1);
}

TEST(Dispatch, ASpinningKernelStarvesNoOtherQueue) {
  Machine machine;
  uint32_t* flag = machine.host_words();
  const hsa_signal_t spinner = machine.submit(machine.dispatch("spin", {address_of(flag)}));
  ASSERT_TRUE(stays_pending(spinner));
  Machine::submit(machine.make_queue(), machine.dispatch("store", {address_of(flag), 1}));
  EXPECT_TRUE(completes(spinner));
}

TEST(Monitor, IsToldWhatAKernelWaitsForAndHoldsItStill) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  Machine machine({.monitor = ends[1]});
  auto ask = [&, orders = uint64_t{0}](Order::Kind kind) mutable {
    const AskerEnd emulator(ends[0]);
    emulator.send({kind, ++orders});
    Sighting answer;
    while (answer.order != orders) answer = emulator.receive().value();
    return answer;
  };
  EXPECT_EQ(ask(Order::Kind::report).motion, Motion::idle);

  uint32_t* flag = machine.host_words();
  const hsa_signal_t spinner = machine.submit(machine.dispatch("spin", {address_of(flag)}));
  const Sighting answer = ask(Order::Kind::report);
  EXPECT_EQ(answer.motion, Motion::stuck);
  ASSERT_EQ(answer.polled_count, 1U);
  EXPECT_EQ(answer.polled[0].address, address_of(flag));

  ask(Order::Kind::describe);
  const emulator::ProgressRecord progress = machine.records<emulator::ProgressRecord>().at(0);
  EXPECT_EQ(progress.work.kernel, "spin");
  EXPECT_LT(progress.waves.at(0).place.pc - progress.work.entry, 128U);

  std::atomic_ref(*flag).store(1);
  EXPECT_TRUE(stays_pending(spinner));
  EXPECT_EQ(ask(Order::Kind::report).motion, Motion::idle);
  EXPECT_EQ(hsa_signal_load_scacquire(spinner), 0);
}

TEST(Dispatch, AKernelWakesTheHost) {
  Machine machine;
  const hsa_signal_t signal = make_signal();
  const auto packet = machine.dispatch("send_signal", {signal.handle});
  const std::jthread later([&] {
    if (stays_pending(signal)) machine.submit(packet);
  });
  EXPECT_TRUE(completes(signal));
}

TEST(Dispatch, HasTimestampsWhenProfiled) {
  Machine machine;
  ok(hsa_amd_profiling_set_profiler_enabled(machine.queue, 1));
  uint64_t before = 0, after = 0;
  ok(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &before));
  const hsa_signal_t done = machine.submit(machine.dispatch("store", {address_of(machine.host_words()), 1}));
  ASSERT_TRUE(completes(done));
  ok(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &after));
  hsa_amd_profiling_dispatch_time_t time{};
  ok(hsa_amd_profiling_get_dispatch_time(machine.gpus[0], done, &time));
  EXPECT_LT(before, time.start);
  EXPECT_LT(time.start, time.end);
  EXPECT_LE(time.end, after);
}

TEST(Dispatch, RunsOnCooperativeMaskedAndUrgentQueues) {
  Machine machine;
  hsa_queue_t* masked = machine.make_queue();
  const uint32_t mask = 0b101;
  ok(hsa_amd_queue_cu_set_mask(masked, 32, &mask));
  ok(hsa_amd_queue_set_priority(machine.queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
  for (hsa_queue_t* queue : {machine.make_queue(0, HSA_QUEUE_TYPE_COOPERATIVE), masked, machine.queue}) {
    uint32_t* result = machine.host_words();
    ASSERT_TRUE(completes(Machine::submit(queue, machine.dispatch("store", {address_of(result), 9}))));
    EXPECT_EQ(result[63], 9U);
  }
}

TEST(Dispatch, GivesLargeScratchBackAfterEachUse) {
  Machine machine;
  uint32_t* result = machine.host_words();
  for (const uint64_t index : {3, 4}) {
    auto packet = machine.dispatch("use_stack", {address_of(result), index});
    packet.private_segment_size = 100'000;
    packet.grid_size_x = 64 * 32;
    ASSERT_TRUE(completes(machine.submit(packet)));
    EXPECT_EQ(*result, index * index);
    EXPECT_TRUE(eventually([&] { return reinterpret_cast<amd_queue_t*>(machine.queue)->compute_tmpring_size == 0; }));
  }
}

TEST(Dispatch, FailsWhenVramHasNoRoomForScratch) {
  Machine machine({.vram_mib = 32});
  auto packet = machine.dispatch("use_stack", {address_of(machine.host_words()), 0});
  packet.private_segment_size = 100'000;
  for (void* memory = nullptr; hsa_amd_memory_pool_allocate(machine.vram_pool(), 2 << 20, 0, &memory) == 0;) {
  }
  machine.submit(packet);
  EXPECT_TRUE(eventually([&] { return machine.queue_error == HSA_STATUS_ERROR_OUT_OF_RESOURCES; }));
}

TEST(Report, HasAccessesAndTheFirstNan) {
  Machine machine({.report_accesses = true, .checking = {.checks = {isa::Check::nan}, .dispatches = {{5, {}}}}});
  uint32_t* zeros = machine.host_words();
  auto packet = machine.dispatch("divide", {address_of(zeros)});
  packet.reserved2 = 5;
  ASSERT_TRUE(completes(machine.submit(packet)));

  const emulator::AccessRecord record = machine.records<emulator::AccessRecord>().back();
  EXPECT_EQ(record.work.correlation, 5U);
  ASSERT_EQ(record.accesses.writes.size(), 1U);
  EXPECT_EQ(record.accesses.writes[0].address, address_of(zeros + 2));
  EXPECT_EQ(record.accesses.writes[0].size, 4U);
  const emulator::FlawRecord nan = machine.records<emulator::FlawRecord>().at(0);
  EXPECT_EQ(nan.work.kernel, "divide");
  EXPECT_EQ(nan.flaw.address, address_of(zeros + 2));
}

}  // namespace
}  // namespace hsarr::test

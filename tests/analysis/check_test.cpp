#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "analysis/check/lint.h"
#include "tests/analysis/trace_script.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class CheckTest : public testing::Test {
 protected:
  // Each as "kind: message".
  std::vector<std::string> findings(schema::End::How how = schema::End::How::EXITED) {
    TraceReader trace(script.finish(how));
    std::vector<std::string> lines;
    for (const auto& finding : analysis::lint(trace).listed)
      lines.push_back(name(finding.kind) + (": " + finding.message.text()));
    return lines;
  }
  std::vector<std::string> findings_when_killed() { return findings(schema::End::How::TIMED_OUT); }

  TraceScript script;
  const uint64_t queue = script.queue();
  const uint64_t buffer = script.allocate(1024);
  const uint64_t done = script.signal();
};

TEST_F(CheckTest, SoundWorkHasNoFindings) {
  script.dispatch(queue, {.kernargs = {buffer}, .completion = done});
  script.wait(done);
  script.free(buffer);
  const RunResult result = run_hsarr({"check", script.finish(), "--json"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.json().at("findings"), nlohmann::json::array());
}

TEST_F(CheckTest, NamesTheFieldAtFault) {
  using Dispatch = hsa_kernel_dispatch_packet_t;
  const std::vector<std::pair<std::string, std::function<void(Dispatch&)>>> faults = {
      {"setup gives 0 dimensions", [](Dispatch& packet) { packet.setup = 0; }},
      {"workgroup_size_y is 0", [](Dispatch& packet) { packet.workgroup_size_y = 0; }},
      {"grid_size_z is 0", [](Dispatch& packet) { packet.grid_size_z = 0; }},
      {"workgroup_size is 64 x 2 x 1, more than the 64", [](Dispatch& packet) { packet.workgroup_size_y = 2; }},
      {"group_segment_size is 3452816845 (0xcdcdcdcd); the kernel's metadata asks for 256 bytes, and the GPU's limit "
       "is 65536",
       [](Dispatch& packet) { packet.group_segment_size = 0xcdcdcdcd; }},
      {"group_segment_size is 255", [](Dispatch& packet) { packet.group_segment_size = 255; }},
      {"private_segment_size is 1000000", [](Dispatch& packet) { packet.private_segment_size = 1'000'000; }},
      {"kernel_object is", [](Dispatch& packet) { packet.kernel_object += 8; }},
      {"kernel_object is 0x0", [](Dispatch& packet) { packet.kernel_object = 0; }},
      {"kernarg_address is 0x0", [](Dispatch& packet) { packet.kernarg_address = nullptr; }},
      {"completion_signal is 0xcdcd", [](Dispatch& packet) { packet.completion_signal.handle = 0xcdcd; }},
      {"header has the type 77", [](Dispatch& packet) { packet.header = 77; }},
      {"header is 0x702", [](Dispatch& packet) { packet.header |= 3 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE; }},
  };
  for (const auto& [message, edit] : faults) script.dispatch(queue, {.edit = edit});
  const std::vector<std::string> found = findings();
  ASSERT_EQ(found.size(), faults.size());
  for (size_t i = 0; i < found.size(); ++i) EXPECT_THAT(found[i], StartsWith("malformed_packet: " + faults[i].first));
}

TEST_F(CheckTest, FreedMemoryInKernargsNamesTheDispatch) {
  script.dispatch(queue, {.kernargs = {buffer}});
  script.free(buffer);
  script.dispatch(queue, {.kernargs = {buffer + 16}});
  const RunResult result = run_hsarr({"check", script.finish(), "--json"});
  EXPECT_EQ(result.status, 1);
  const nlohmann::json found = result.json().at("findings");
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].at("kind"), "freed_memory");
  EXPECT_EQ(found[0].at("dispatch"), 1);
  EXPECT_EQ(found[0].at("kernel"), "reverse");
  EXPECT_THAT(found[0].at("message"), AllOf(HasSubstr("offset 16 of the 1024-byte"), HasSubstr("event 8 freed")));
}

TEST_F(CheckTest, AHandleIsNoPointerIntoTheBufferThatOnceLayThere) {
  const uint64_t image = buffer + 64, sampler = buffer + 128, signal = buffer + 256;
  const auto returning = [](size_t position, uint64_t handle) {
    std::vector<Bytes> data(position + 1);
    append(data.back(), bytes_of(handle));
    return data;
  };
  script.free(buffer);
  script.call(FunctionId::hsa_ext_image_create, {TraceScript::kGpu}, returning(4, image));
  script.call(FunctionId::hsa_ext_sampler_create, {TraceScript::kGpu}, returning(2, sampler));
  script.add([&](auto event) { event.initCreateSignal().setHandle(signal); });
  for (const uint64_t word : {image, sampler, signal, signal + 8, buffer + 512})
    script.dispatch(queue, {.kernargs = {word}});
  EXPECT_THAT(findings(), ElementsAre(HasSubstr("offset 512")));
}

TEST_F(CheckTest, AFreedPointerInAStructureIsOnlyANoteIfAllWentWell) {
  script.free(buffer);
  script.dispatch(queue, {"run_job", {0, buffer}});
  TraceReader trace(script.finish());
  const analysis::Findings found = analysis::lint(trace);
  EXPECT_THAT(found.listed, IsEmpty());
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("the word at byte 8 of argument")));
}

TEST_F(CheckTest, AFreedPointerInAStructureIsAFindingIfTheProgramFailed) {
  script.free(buffer);
  script.dispatch(queue, {"run_job", {0, buffer}});
  EXPECT_THAT(findings(schema::End::How::SIGNALLED), ElementsAre(StartsWith("freed_memory: the word at byte 8")));
}

TEST_F(CheckTest, FindsBadCopiesAndADoubleFree) {
  const uint64_t large = script.allocate(4096);
  script.copy(large, buffer, 1024);
  script.copy(large, buffer + 8, 1024);
  script.free(buffer);
  script.copy(buffer, large, 8, done);
  script.call(FunctionId::hsa_memory_free, {buffer});
  EXPECT_THAT(findings(), ElementsAre(StartsWith("out_of_bounds: the source of a copy of 1024 bytes runs 8 bytes past"),
                                      StartsWith("freed_memory: the destination"),
                                      StartsWith("freed_memory: the argument of hsa_memory_free")));
}

TEST_F(CheckTest, FindsDestroyedHandlesUntilTheyAreReused) {
  script.add([&](auto event) { event.setDestroySignal(done); });
  script.call(FunctionId::hsa_signal_load_relaxed, {done});
  script.dispatch(queue, {.completion = done});
  script.add([&](auto event) { event.initCreateSignal().setHandle(done); });
  script.call(FunctionId::hsa_signal_load_relaxed, {done});
  script.add([&](auto event) { event.setDestroyExecutable(TraceScript::kExecutable); });
  script.dispatch(queue);
  script.add([&](auto event) { event.setDestroyQueue(queue); });
  script.call(FunctionId::hsa_queue_add_write_index_relaxed, {queue, 1});
  EXPECT_THAT(findings(), ElementsAre(StartsWith("destroyed_handle: hsa_signal_load_relaxed is given the signal"),
                                      StartsWith("destroyed_handle: completion_signal is the signal"),
                                      StartsWith("destroyed_handle: kernel_object"), HasSubstr("is given the queue")));
}

TEST_F(CheckTest, FindsAWaitThatNoWorkCanEnd) {
  const uint64_t two = script.signal(2);
  script.dispatch(queue, {.completion = two});
  script.begin_wait(two);
  EXPECT_THAT(findings_when_killed(), ElementsAre(AllOf(StartsWith("unsatisfiable_wait: thread 1 waits for signal"),
                                                        HasSubstr("to be 0 (it stays at 1), and no pending work"))));
}

TEST_F(CheckTest, AWaitForPendingWorkOrForAKernelsOwnStoreIsNoFinding) {
  const uint64_t given_to_kernel = script.signal();
  script.dispatch(queue, {.kernargs = {given_to_kernel}, .completion = done});
  script.begin_wait(done);
  script.thread = 2;
  script.begin_wait(given_to_kernel);
  EXPECT_THAT(findings_when_killed(), IsEmpty());
}

TEST_F(CheckTest, FindsQueuesThatWaitForEachOther) {
  const uint64_t other = script.signal();
  script.barrier(queue, {other}, done);
  script.barrier(script.queue(), {done}, other);
  const auto barrier = StartsWith("unsatisfiable_wait: a barrier on queue");
  EXPECT_THAT(findings(), ElementsAre(barrier, barrier));
}

TEST_F(CheckTest, FindsPacketsThatAreNeverRung) {
  script.add([&](auto event) {
    event.initUnrung().setQueue(queue);
    event.getUnrung().setCount(4);
  });
  script.dispatch(queue);
  EXPECT_THAT(findings(), ElementsAre(HasSubstr("holds 3 packets beyond its last doorbell, from index 1")));
}

TEST_F(CheckTest, PacketsThatAreRungLaterAreNoFinding) {
  script.add([&](auto event) {
    event.initUnrung().setQueue(queue);
    event.getUnrung().setCount(1);
  });
  script.dispatch(queue);
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(CheckTest, FindsDamageAnywhere) {
  const std::string path = script.finish();
  const std::string whole = test::read_file(path);
  for (size_t position = 16; position < whole.size(); position += 37) {
    std::string damaged = whole;
    damaged[position] ^= 4;
    std::filesystem::remove(path);
    write_file(path, damaged);
    TraceReader trace(path);
    const auto found = analysis::lint(trace).listed;
    ASSERT_FALSE(found.empty()) << position;
    EXPECT_EQ(found[0].kind, FindingKind::damage);
  }
}

TEST_F(CheckTest, ListsOnlyTheFirstHundred) {
  for (int i = 0; i < 150; ++i) script.dispatch(queue, {.completion = 1});
  EXPECT_THAT(run_hsarr({"check", script.finish()}).out, HasSubstr("150 findings; the first 100 are listed"));
}

}  // namespace
}  // namespace hsarr::test

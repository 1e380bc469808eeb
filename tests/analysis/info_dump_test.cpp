#include <gmock/gmock.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "analysis/decode/disassembly.h"
#include "analysis/decode/operation_facts.h"
#include "base/text.h"
#include "tests/analysis/trace_script.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

template <typename T>
Bytes copy_of(const T& value) {
  return {bytes_of(value).begin(), bytes_of(value).end()};
}

std::vector<json> dumped(const std::string& path, const Arguments& flags = {}) {
  const RunResult result = run_hsarr(Arguments{"dump", path, "--json"} + flags);
  EXPECT_EQ(result.status, 0) << result;
  std::vector<json> events;
  for (const std::string_view line : split(result.out, "\n")) events.push_back(json::parse(line));
  return events;
}

json last_dumped(TraceScript& script, const Arguments& flags = {}) {
  return dumped(script.finish(), flags).rbegin()[1];
}

TEST(Info, DescribesTheRunAndItsKernels) {
  TraceScript script;
  const uint64_t queue = script.queue();
  script.dispatch(queue, {.kernel = "scale"});
  for (int i = 0; i < 3; ++i) {
    script.allocate(kMiB);
    script.dispatch(queue);
  }
  script.call(FunctionId::hsa_memory_allocate, {0, 1, 0}, {}, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  script.add([](auto event) { event.initFailure().setAddress(0x1000); });
  const std::string path = script.finish(schema::End::How::SIGNALLED, SIGABRT);

  const json info = run_hsarr({"info", path, "--json"}).json();
  EXPECT_EQ(info.at("format_version"), 1);
  EXPECT_EQ(info.at("complete"), true);
  EXPECT_EQ(info.at("events"), dumped(path).size());
  EXPECT_EQ(info.at("dispatches"), 4);
  EXPECT_EQ(info.at("emulator_can_run"), true);
  ASSERT_EQ(info.at("kernels").size(), 2);
  const json& reverse = info.at("kernels")[1];
  EXPECT_EQ(reverse.at("name"), "reverse");
  EXPECT_EQ(reverse.at("dispatches"), 3);
  EXPECT_EQ(reverse.at("group_segment_size"), 256);
  EXPECT_EQ(reverse.at("wave_size"), 64);
  EXPECT_GT(reverse.at("instructions"), 5);

  const std::string text = run_hsarr({"info", path}).out;
  for (const char* part :
       {"./solver --steps 3", "killed by SIGABRT", "memory fault on the page at 0x1000",
        "hsa_memory_allocate: HSA_STATUS_ERROR_OUT_OF_RESOURCES", "1.0 MiB a dispatch", "HSA_XNACK=0"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
}

// The growth that `info` finds in a hundred dispatches, each after before(script, number).
json growth_with(const std::function<void(TraceScript&, int)>& before) {
  TraceScript script;
  const uint64_t queue = script.queue();
  for (int i = 0; i < 100; ++i) {
    before(script, i);
    script.dispatch(queue, {.kernel = i < 70 ? "scale" : i < 90 ? "reverse" : "look_up"});
  }
  const std::string path = script.finish();
  json growth = run_hsarr({"info", path, "--json"}).json().at("memory").at("growth_per_dispatch");
  EXPECT_EQ(run_hsarr({"info", path}).out.find("Growth") == std::string::npos, growth.is_null());
  return growth;
}

TEST(Info, StartingUpIsNoGrowth) {
  const auto at_first = [](TraceScript& script, int i) {
    if (i < 30) script.allocate(kMiB);
  };
  const auto for_each_new_kernel = [](TraceScript& script, int i) {
    if (i == 70 || i == 90) script.allocate(kMiB);
  };
  const auto for_a_while = [held = uint64_t{0}](TraceScript& script, int i) mutable {
    if (i % 10 == 5) held = script.allocate(i * kMiB);
    if (i % 10 == 8) script.free(held);
  };
  const auto a_little_larger_each_time = [held = uint64_t{0}](TraceScript& script, int i) mutable {
    script.free(std::exchange(held, script.allocate(kMiB + i)));
  };
  EXPECT_EQ(growth_with(a_little_larger_each_time), nullptr);
  EXPECT_EQ(growth_with(at_first), nullptr);
  EXPECT_EQ(growth_with(for_each_new_kernel), nullptr);
  EXPECT_EQ(growth_with(for_a_while), nullptr);
}

TEST(Info, ALeakIsMeasuredApartFromStartingUp) {
  const auto steadily = [](TraceScript& script, int i) { script.allocate(i == 3 ? 100 * kMiB : kKiB); };
  const auto now_and_then = [](TraceScript& script, int i) {
    if (i % 25 == 1) script.allocate(25 * kKiB);
  };
  const auto in_one_buffer = [held = uint64_t{0}](TraceScript& script, int i) mutable {
    script.free(std::exchange(held, script.allocate((i + 1) * kKiB)));
  };
  EXPECT_EQ(growth_with(steadily), kKiB);
  EXPECT_EQ(growth_with(now_and_then), kKiB);
  EXPECT_EQ(growth_with(in_one_buffer), kKiB);
}

TEST(Info, AProbeIsNoFailureAndShowsOnlyIfTheProgramFailed) {
  for (const uint32_t status : {0, 1}) {
    TraceScript script;
    script.call(FunctionId::hsa_executable_symbol_get_info, {1, 2, 3}, {}, HSA_STATUS_ERROR_INVALID_ARGUMENT);
    script.call(FunctionId::hsa_executable_get_symbol_by_name, {1, 2, 3, 4}, {}, HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
    script.call(FunctionId::hsa_amd_memory_copy_engine_status, {1, 2, 3}, {}, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    script.call(FunctionId::hsa_agent_get_info, {1, 2, 3}, {}, HSA_STATUS_ERROR_INVALID_AGENT);
    script.call(FunctionId::hsa_memory_allocate, {0, 0, 0}, {}, HSA_STATUS_ERROR_INVALID_ARGUMENT);
    const std::string path = script.finish(schema::End::How::EXITED, status);
    const json info = run_hsarr({"info", path, "--json"}).json();
    EXPECT_EQ(info.at("failed_calls"), json({{"hsa_agent_get_info: HSA_STATUS_ERROR_INVALID_AGENT", 1},
                                             {"hsa_memory_allocate: HSA_STATUS_ERROR_INVALID_ARGUMENT", 1}}));
    EXPECT_EQ(info.at("probes").size(), 3);
    EXPECT_EQ(run_hsarr({"info", path}).out.find("INVALID_SYMBOL_NAME") == std::string::npos, status == 0);
  }
}

TEST(Dump, LeavesOutQueriesWhenAsked) {
  TraceScript script;
  script.call(FunctionId::hsa_agent_get_info, {1, 2, 3});
  const std::string path = script.finish();
  std::vector<json> all = dumped(path);
  all.erase(all.end() - 2);
  EXPECT_EQ(dumped(path, {"--effects"}), all);
}

TEST(Info, SaysWhenTheEmulatorLacksTheGpu) {
  TraceScript script;
  const Bytes elf = hsarr::read_file(built("tests/analysis/analysis_kernels_changed.gfx90a.co"));
  script.add([](auto event) { event.initStart().initAgents(1)[0].setIsa("amdgcn-amd-amdhsa--gfx803"); });
  script.add([&](auto event) {
    auto code = event.initLoadCode();
    code.setAddress(kMiB);
    code.setSize(kMiB);
    code.initFile(1)[0].setSize(elf.size());
    code.getFile()[0].setBytes(as_data(elf));
  });
  const uint64_t descriptor = CodeObject(elf).kernels().begin()->first;
  script.dispatch(script.queue(), {.edit = [&](auto& packet) { packet.kernel_object = kMiB + descriptor; }});
  const json info = run_hsarr({"info", script.finish(), "--json"}).json();
  EXPECT_EQ(info.at("emulator_can_run"), false);
  EXPECT_EQ(info.at("emulator_lacks"), json({"gfx803"}));
}

TEST(Dump, NamesArgumentsOutputsAndStatus) {
  TraceScript script;
  script.call(FunctionId::hsa_agent_get_info, {0x1000, HSA_AGENT_INFO_DEVICE, 0x7000}, {{}, {}, copy_of(1)});
  script.call(FunctionId::hsa_isa_from_name, {0x8000, 0x7000}, {copy_of("gfx1")}, HSA_STATUS_ERROR_INVALID_ISA_NAME);
  script.call(FunctionId::hsa_signal_create, {UINT64_MAX, 1, 0x9000, 0x7000},
              {{}, {}, copy_of(0x1000UL), copy_of(0xabUL)});
  const std::string text = run_hsarr({"dump", script.finish()}).out;
  for (const char* call : {"hsa_agent_get_info(agent=0x1000, attribute=HSA_AGENT_INFO_DEVICE, "
                           "value=HSA_DEVICE_TYPE_GPU) = HSA_STATUS_SUCCESS",
                           "hsa_isa_from_name(name=gfx1, isa=0x7000) = HSA_STATUS_ERROR_INVALID_ISA_NAME",
                           "hsa_signal_create(initial_value=-1, num_consumers=1, consumers=[0x1000], signal=0xab)"}) {
    EXPECT_THAT(text, HasSubstr(call));
  }
}

TEST(Dump, DecodesADispatchByItsMetadata) {
  TraceScript script;
  const uint64_t out = script.allocate(512);
  const uint64_t factor_and_count = std::bit_cast<uint32_t>(2.5F) | uint64_t{100} << 32;
  script.dispatch(script.queue(),
                  {.kernel = "scale", .kernargs = {out + 8, 0, factor_and_count}, .stack = "solve\nmain\n"});
  const json packet = last_dumped(script).at("details");
  EXPECT_EQ(packet.at("kernel"), "scale");
  EXPECT_EQ(packet.at("dispatch"), 0);
  EXPECT_EQ(packet.at("barrier"), 1);
  EXPECT_EQ(packet.at("grid_size_x"), 256);
  EXPECT_EQ(packet.at("workgroup_size_x"), 64);
  EXPECT_EQ(packet.at("stack"), json({"solve", "main"}));
  const json& arguments = packet.at("kernargs");
  ASSERT_EQ(arguments.size(), 4);
  EXPECT_THAT(arguments[0].at("points_to"), HasSubstr("offset 8 of the 512-byte device buffer"));
  EXPECT_EQ(arguments[2].at("value"), "0x40200000 (2.5)");
  EXPECT_EQ(arguments[3].at("value"), "100");
}

TEST(Dump, ShowsStoredBytesWhenAsked) {
  TraceScript script;
  script.write(script.allocate(1000), Bytes(1000, 0xaa));
  EXPECT_EQ(last_dumped(script, {"--data"}).at("details").at("data").at("bytes"), std::string(2000, 'a'));
}

TEST(InfoAndDump, KeepHostileTextHarmless) {
  TraceScript script;
  script.add([](auto event) { event.initNote().setText("\x1b[2J\xff\"\n"); });
  script.call(static_cast<FunctionId>(9999), {1, 2});
  const std::string path = script.finish();
  for (const char* command : {"info", "dump"}) {
    EXPECT_THAT(run_hsarr({command, path}).out, HasSubstr(R"(\x1b[2J\xff"\x0a)"));
  }
  EXPECT_EQ(run_hsarr({"info", path, "--json"}).json().at("notes").size(), 1);
  EXPECT_EQ(dumped(path).rbegin()[1].at("call").at("function"), "function_9999");
}

TEST(InfoAndDump, GiveWhatIsReadableOfACutTrace) {
  TraceScript script;
  const std::string path = script.finish();
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  const json info = run_hsarr({"info", path, "--json"}).json();
  EXPECT_EQ(info.at("complete"), false);
  EXPECT_THAT(info.at("shortfall"), HasSubstr("cut short"));
  const RunResult dump = run_hsarr({"dump", path});
  EXPECT_THAT(dump.out, HasSubstr("bench-7"));
  EXPECT_THAT(dump.err, HasSubstr("cut short"));
}

TEST(OperationFacts, PlacesThePointersWithinAStructure) {
  TraceScript script;
  const uint64_t operation = script.dispatch(script.queue(), {"run_job", {1, script.allocate(256) + 16}});
  TraceReader trace(script.finish());
  Finding failure;
  analysis::OperationFacts(trace, operation).identify(failure);
  EXPECT_THAT(failure.detail.arguments,
              testing::ElementsAre(HasSubstr("arg0 = bytes 01"),
                                   testing::ContainsRegex("arg0 at byte 8 = .*offset 16 of the 256-byte")));
}

TEST(Disassembler, GivesInstructionsAndSourceLines) {
  const analysis::Disassembler disassembler(hsarr::read_file(built("tests/analysis/analysis_kernels.gfx90a.co")));
  ASSERT_EQ(disassembler.shortfall(), "");
  const Kernel& scale = disassembler.code().kernels().begin()->second;
  const uint64_t last = scale.entry + scale.code_size - 4;
  EXPECT_EQ(disassembler.instruction_at(last).text, "s_endpgm");
  EXPECT_THAT(disassembler.source_line_at(last), testing::EndsWith("kernels.cl:6"));
  EXPECT_EQ(disassembler.instruction_at(kMiB).size, 0);
  EXPECT_THAT(disassembler.listing(),
              testing::AllOf(HasSubstr("reverse:"), HasSubstr("ds_write_b32"), HasSubstr("kernels.cl:5")));
}

}  // namespace
}  // namespace hsarr::test

// The commands on the kernels of hand_written.S, which have long names, no sizes and a metadata note each.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "hsa/kernel_names.h"
#include "tests/analysis/trace_script.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kTuning =
    "Cijk_Ailk_Bljk_SB_MT64x32x16_MI16x16x4x1_SE_1LDSB0_APM1_ABV0_ACED0_AF0EM1_AF1EM1_AMAS0_WG32_8_1_";
const std::string kGemmWithPadding = kTuning + "WGM1";
const std::string kGemm = kTuning + "WGM8";

struct OneLaunch {
  explicit OneLaunch(const Launch& launch) {
    script.dispatch(script.queue(), launch);
    trace = script.finish();
  }

  TraceScript script{0x7f00'0000'0000, "hand_written_kernels"};
  std::string trace;
};

void widen(hsa_kernel_dispatch_packet_t& packet) { packet.workgroup_size_x = 512; }

TEST(HandWritten, KernelsAreCountedAndVetted) {
  const nlohmann::json sound = run_hsarr({"info", OneLaunch({kGemm}).trace, "--json"}).json();
  EXPECT_EQ(sound.at("kernels").at(0).at("instructions"), 5);
  EXPECT_EQ(sound.at("emulator_can_run"), true);
  EXPECT_THAT(run_hsarr({"info", OneLaunch({"illegal"}).trace}).out, HasSubstr("cannot run every dispatched kernel"));
}

TEST(HandWritten, KernelsAreDisassembledIntoFilesOfTheirOwn) {
  const TemporaryDirectory out;
  run_hsarr({"extract", OneLaunch({kGemm}).trace, "-o", out.path()});
  std::string name = short_name(kGemm);
  std::ranges::replace(name, '#', '_');
  EXPECT_THAT(test::read_file(out / ("code/0-" + name + ".s")),
              AllOf(HasSubstr("global_store_dword v0, v0, s[0:1]"), testing::EndsWith("s_endpgm\n")));
  EXPECT_THAT(test::read_file(out / "code/0.s"), HasSubstr(kGemmWithPadding + ":\n"));
}

TEST(HandWritten, AFaultIsLocated) {
  const TemporaryDirectory folder;
  std::filesystem::copy(built("samples/vector_add"), folder / "sample");
  std::filesystem::copy(built("tests/analysis/hand_written_kernels.gfx90a.co"), folder / "sample_kernel.gfx90a.co");
  const nlohmann::json failure = replay(Recording({folder / "sample"}).trace).json().at("failure");
  EXPECT_EQ(failure.at("instruction"), "global_store_dword v0, v0, s[0:1]");
  EXPECT_EQ(failure.at("kernel_offset"), 12);
  EXPECT_THAT(failure.at("arguments").at(0), testing::ContainsRegex("AddressD = .*offset 0 of"));
}

TEST(HandWritten, PaddingIsNoDifferenceButAnArgumentIs) {
  const auto diff = [](const std::string& kernel, uint64_t in_a, uint64_t in_b) {
    return run_hsarr(
        {"diff", OneLaunch({kernel, {0, in_a << 32, in_a}}).trace, OneLaunch({kernel, {0, in_b << 32, in_b}}).trace});
  };
  EXPECT_THAT(diff(kGemmWithPadding, 1, 2).out, AllOf(HasSubstr("Equal"), Not(HasSubstr("note"))));
  EXPECT_THAT(diff(kGemm, 1, 2).out, HasSubstr("argument Beta is 1 in A, and 2 in B"));
}

TEST(HandWritten, OnlyTheRuntimesOwnKernelsMayExceedTheirMetadatasWorkgroup) {
  EXPECT_EQ(run_hsarr({"check", OneLaunch({.kernel = "__amd_rocclr_copyBuffer", .edit = widen}).trace}).status, 0);
  EXPECT_EQ(run_hsarr({"check", OneLaunch({.kernel = kGemm, .edit = widen}).trace}).status, 1);
  const auto beyond_the_gpu = [](hsa_kernel_dispatch_packet_t& packet) { packet.workgroup_size_x = 1025; };
  EXPECT_EQ(run_hsarr({"check", OneLaunch({.kernel = "__amd_rocclr_copyBuffer", .edit = beyond_the_gpu}).trace}).status,
            1);
}

void expect_short_name_unless_asked(const Arguments& command, bool has_json = true) {
  SCOPED_TRACE(command[0]);
  EXPECT_THAT(run_hsarr(command).out, AllOf(HasSubstr(short_name(kGemm)), Not(HasSubstr(kGemm))));
  EXPECT_THAT(run_hsarr(command + Arguments{"--full-names"}).out,
              AllOf(HasSubstr(kGemm), Not(HasSubstr(short_name(kGemm)))));
  if (has_json) {
    EXPECT_THAT(run_hsarr(command + Arguments{"--json"}).out, HasSubstr('"' + kGemm + '"'));
  }
}

TEST(LongNames, AreShortForPeopleAndWholeOnRequest) {
  const OneLaunch launch({.kernel = kGemm, .edit = widen}), other({kGemm});
  for (const char* command : {"info", "dump", "check"}) expect_short_name_unless_asked({command, launch.trace});
  expect_short_name_unless_asked({"diff", launch.trace, other.trace});

  const TemporaryDirectory out;
  run_hsarr({"export", launch.trace, "--format", "perfetto", "-o", out / "timeline"});
  EXPECT_THAT(test::read_file(out / "timeline"),
              AllOf(HasSubstr(R"("name":")" + short_name(kGemm)), HasSubstr(R"("kernel":")" + kGemm)));
  run_hsarr({"export", launch.trace, "--format", "html", "--no-replay", "-o", out / "page"});
  EXPECT_THAT(test::read_file(out / "page"), AllOf(HasSubstr("<td title=\"" + kGemm + "\">" + short_name(kGemm)),
                                                   HasSubstr(R"("names":[")" + short_name(kGemm))));
}

TEST(LongNames, AreShortInWhatAReplayTells) {
  // The sample asks for vector_add. Once its trace names the neighbour's descriptor, it dispatches that instead.
  const TemporaryDirectory folder;
  const std::string code = built("tests/analysis/hand_written_kernels.gfx90a.co");
  std::filesystem::copy(built("samples/vector_add"), folder / "sample");
  std::filesystem::copy(code, folder / "sample_kernel.gfx90a.co");
  const Recording recording({folder / "sample"});
  const CodeObject kernels(hsarr::read_file(code));
  std::map<std::string, uint64_t> descriptors;
  for (const auto& [descriptor, kernel] : kernels.kernels()) descriptors[kernel.symbol] = descriptor;

  const std::string trace = folder / "gemm.hsarr";
  TraceReader reader(recording.trace);
  TraceWriter writer(trace);
  for (const Event event : reader.events()) {
    writer.copy(event, reader, [&](schema::Event::Builder copy) {
      if (!copy.isPacket()) return;
      auto packet = value_at<hsa_kernel_dispatch_packet_t>(view(event.getPacket().getBytes()));
      packet.kernel_object += descriptors[kGemm] - descriptors["vector_add"];
      copy.getPacket().setBytes(as_data(bytes_of(packet)));
    });
  }
  writer.finish();

  expect_short_name_unless_asked({"replay", trace, "--device", "emulator"});
  write_file(folder / "expected", "gemm.hsarr match\n");
  expect_short_name_unless_asked({"test", trace, "--device", "emulator", "--expect", folder / "expected"});
  expect_short_name_unless_asked({"minimize", trace, "--device", "emulator", "-o", folder / "small"}, false);
}

}  // namespace
}  // namespace hsarr::test

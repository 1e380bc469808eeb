// llama.cpp from Debian testing, on a small model with random weights.

#include <gmock/gmock.h>

#include <sstream>

#include "tests/e2e/recording.h"
#include "tests/support/debian.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct LlamaSetup {
  std::string isa;
  std::string gpus;
  std::string weights;
};

class NewestLlama : public testing::TestWithParam<LlamaSetup> {
 protected:
  void SetUp() override {
    ASSERT_EQ(run({source("tests/packaged/random_llama.py"), folder_ / "F16"}).status, 0);
    if (GetParam().weights == "F16") return;
    const RunResult result = run_in_debian("testing", {"llama-quantize", folder_ / "F16", model_, GetParam().weights});
    ASSERT_EQ(result.status, 0) << result;
  }

  static RunResult hsarr(const Arguments& arguments) {
    RunResult result = run_hsarr_in_debian("testing", arguments, {.timeout_seconds = 300});
    EXPECT_EQ(result.status, 0) << result;
    return result;
  }

  // The prompt is long enough for llama.cpp to take it through rocBLAS.
  Arguments completion(const std::string& layers_on_gpu) const {
    return Arguments{"llama-completion", "-m", model_, "-ngl", layers_on_gpu, "-p", "a_prompt_of_some_thirty_tokens"} +
           Arguments{"-n", "8", "--temp", "0", "--ignore-eos", "-no-cnv", "--no-warmup", "-t", "1", "-c", "256"};
  }

  RunResult record(const std::string& trace) const {
    return hsarr(Arguments{"record", "--device", "emulator", "--isa", GetParam().isa, "--gpus", GetParam().gpus} +
                 Arguments{"-o", trace, "--"} + completion("99"));
  }

  const TemporaryDirectory folder_;
  const std::string model_ = folder_ / GetParam().weights;
};

TEST_P(NewestLlama, GivesTheCpusTokensAndAHealthyTrace) {
  const RunResult on_cpu = run_in_debian("testing", completion("0"));
  ASSERT_EQ(on_cpu.status, 0) << on_cpu;
  const std::string trace = folder_ / "a.hsarr", again = folder_ / "b.hsarr";
  const RunResult recorded = record(trace);
  EXPECT_EQ(recorded.out, on_cpu.out);
  EXPECT_THAT(recorded.err, testing::EndsWith("hsarr: recorded " + trace + "\n"));
  EXPECT_TRUE(matched(hsarr({"replay", trace, "--json"})));
  EXPECT_EQ(hsarr({"check", trace}).out, "No findings.\n");

  const std::string info = hsarr({"info", trace}).out;
  EXPECT_THAT(info, HasSubstr("can run every dispatched kernel"));
  for (const char* alarm : {"Growth", "Failed", " 0 instructions", " 0 VGPRs"})
    EXPECT_THAT(info, Not(HasSubstr(alarm)));
  std::istringstream kernels(info.substr(info.find("Dispatches Kernel")));
  for (std::string line; std::getline(kernels, line);) EXPECT_LE(line.size(), 100) << line;

  record(again);
  constexpr size_t kLogitBytes = 8 * 512 * sizeof(float);
  EXPECT_GE(hsarr({"diff", trace, again, "--json"}).json().at("result_bytes"), kLogitBytes);
}

INSTANTIATE_TEST_SUITE_P(, NewestLlama,
                         testing::Values(LlamaSetup{"gfx90a", "1", "F16"}, LlamaSetup{"gfx1101", "1", "F16"},
                                         LlamaSetup{"gfx90a", "2", "F16"}, LlamaSetup{"gfx90a", "1", "Q4_K_M"},
                                         LlamaSetup{"gfx1100", "1", "Q4_K_M"}),
                         [](const auto& test) {
                           return test.param.weights + "_on_" + test.param.gpus + "_" + test.param.isa;
                         });

}  // namespace
}  // namespace hsarr::test

// Takes one barrier, fence or wait at a time out of the machine code of sound_kernels.hip.

#include <map>
#include <regex>
#include <sstream>

#include "tests/e2e/kernel_checks/builds.h"

namespace hsarr::test {
namespace {

struct Listed {
  uint64_t address = 0;
  std::string text, bytes;
};

std::vector<Listed> instructions_of(const std::string& code_object) {
  const std::regex form(R"(\s+(\S.*?)\s*// ([0-9A-F]+): ([0-9A-F ]+).*)");
  std::istringstream lines(run({"llvm-objdump-22", "-d", code_object}).out);
  std::vector<Listed> all;
  std::smatch parts;
  for (std::string line; std::getline(lines, line);) {
    if (!std::regex_match(line, parts, form)) continue;
    Listed& listed = all.emplace_back(Listed{std::stoull(parts[2], nullptr, 16), parts[1]});
    std::istringstream words(parts[3]);
    for (uint32_t word = 0; words >> std::hex >> word;)
      listed.bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return all;
}

// Empty for an instruction that stays.
std::string sort_of(const std::string& text) {
  if (text.starts_with("s_barrier")) return "barrier";
  if (text.starts_with("s_waitcnt") && !text.starts_with("s_waitcnt_depctr")) return "wait";
  return std::regex_search(text, std::regex("^buffer_(wbinvl1|wbl2|inv|gl1_inv)")) ? "fence" : "";
}

// Code for `relay` to look again never runs, and the compiler puts in waits that have nothing to wait for on the path
// taken.
bool is_idle(std::span<const Listed> listing, size_t index) {
  const auto is_near = [&](std::string_view name, size_t before, size_t after) {
    return std::ranges::any_of(listing.subspan(index - before, before + after + 1),
                               [&](const Listed& listed) { return listed.text.starts_with(name); });
  };
  if (is_near("s_sleep", 3, 0) && is_near("global_load", 2, 0)) return true;
  if (sort_of(listing[index].text) != "wait") return false;
  if (listing[index].text == "s_waitcnt vmcnt(0)") return is_near("global_store", 0, 1) && is_near("v_", 1, 0);
  return is_near("s_barrier", 1, 0) || (is_near("s_barrier", 0, 1) && !is_near("ds_", 2, 0));
}

struct Tally {
  unsigned caught = 0, all = 0;
};

std::map<std::string, Tally> try_mutants(const GpuBuild& build) {
  const Recording recording({build.program("sound_kernels"), "all"}, build.flags());
  EXPECT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace, build.flags() + kAllChecks)));
  EXPECT_EQ(run_hsarr(Arguments{"extract", recording.trace, "-o", recording.folder / "parts"} + build.flags()).status,
            0);
  std::string path, code;
  for (int number = 0; code.find("hand_over") == code.npos; ++number) {
    code = read_file(path = recording.folder / ("parts/code/" + std::to_string(number) + ".co"));
  }
  const std::vector<Listed> listing = instructions_of(path);
  std::string opening;
  for (const Listed& listed : std::span(listing).first(16)) opening += listed.bytes;
  const uint64_t distance = listing[0].address - code.find(opening);

  std::map<std::string, Tally> tallies;
  for (size_t i = 0; i < listing.size(); ++i) {
    const std::string sort = sort_of(listing[i].text);
    if (sort.empty()) continue;
    std::string mutant = code;
    const std::string nop("\0\0\x80\xbf", 4);
    for (size_t at = 0; at < listing[i].bytes.size(); at += 4)
      mutant.replace(listing[i].address - distance + at, 4, nop);
    write_file(recording.folder / "mutant.co", mutant);
    const Arguments flags{"--code-object", recording.folder / "mutant.co", "--check", "races,waits"};
    const bool is_caught = !replay(recording.trace, build.flags() + flags).json()["findings"].empty();
    tallies[sort].caught += is_caught;
    ++tallies[sort].all;
    EXPECT_TRUE(is_caught || is_idle(listing, i)) << listing[i].text << " at " << std::hex << listing[i].address;
  }
  for (const auto& [sort, tally] : tallies) std::cout << sort << ": " << tally.caught << " of " << tally.all << '\n';
  return tallies;
}

using FullMutants = testing::TestWithParam<GpuBuild>;
TEST_P(FullMutants, AreCaughtWhereTheInstructionMatters) {
  auto tallies = try_mutants(GetParam());
  EXPECT_EQ(tallies["barrier"].caught, 8U);
  EXPECT_GE(tallies["fence"].caught, 2U);
  EXPECT_GE(tallies["wait"].caught, 25U);
}
INSTANTIATE_TEST_SUITE_P(, FullMutants,
                         testing::Values(kDefaultBuild, GpuBuild{"hip6", "gfx942"}, GpuBuild{"hip6", "gfx1151"}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hsarr::test

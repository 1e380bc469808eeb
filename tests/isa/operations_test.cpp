#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "emulator/isa/decode/decode.h"
#include "tests/isa/cases.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

std::set<std::string> names_in(Processor gpu, std::span<const std::byte> code) {
  std::set<std::string> names;
  for (std::vector<isa::Instruction> steps; !code.empty(); code = code.subspan(steps.back().size)) {
    isa::decode(gpu, code, 0, steps);
    for (const isa::Instruction& step : steps) names.emplace(step.name);
  }
  return names;
}

// Other test files have these: they need different values in each lane, or end the wave.
bool is_tested_elsewhere(const isa::Opcode& opcode) {
  for (const char* part : {"lane", "permute", "swizzle", "mbcnt", "endpgm", "s_code_end", "v_illegal", "ds_gws",
                           "image_", "mfma", "wmma", "swmmac", "_tr_", "s_barrier_", "v_interp", "scalef32"}) {
    if (opcode.name.find(part) != std::string_view::npos) return true;
  }
  return false;
}

TEST(Operations, AllGiveTheResultsOfTheWorkedExamples) {
  const std::vector<Example> examples = read_examples();
  std::set<std::string> unused_lines, untested;
  for (const Example& example : examples) unused_lines.insert(example.origins.begin(), example.origins.end());

  for (const Target& target : all_targets()) {
    std::vector<Case> cases;
    std::vector<std::string> snippets;
    snippets.reserve(examples.size());
    for (const Example& example : examples) snippets.push_back(cases.emplace_back(example, target).assembly());
    const std::vector<Code> codes = assemble_each(target, snippets);

    std::set<std::string> tested;
    for (size_t i = 0; i < examples.size(); ++i) {
      if (codes[i].empty()) continue;
      const std::string complaint = cases[i].check(codes[i]);
      if (!complaint.empty()) ADD_FAILURE() << target << ": " << examples[i].text << ": " << complaint;
      for (const std::string& line : examples[i].origins) unused_lines.erase(line);
      tested.merge(names_in(target.gpu, codes[i]));
    }
    const bool has_every_operation = target.wave_size == 32 || !isa::is_rdna(target.gpu);
    for (const isa::Opcode& opcode : isa::all_opcodes(target.gpu)) {
      const std::string name(opcode.name);
      if (has_every_operation && opcode.operation && !tested.contains(name) && !is_tested_elsewhere(opcode)) {
        untested.insert(target.name() + " " + name);
      }
    }
  }
  EXPECT_THAT(unused_lines, IsEmpty()) << "llvm-mc accepts these lines for no GPU";
  EXPECT_TRUE(untested.empty()) << fmt::format("these run, but have no example: {}", fmt::join(untested, ", "));
}

TEST(Operations, AWrongExampleIsNoticed) {
  const auto complaint_about = [](const std::string& text) {
    const Case wrong({text}, Target{});
    return wrong.check(assemble(Target{}, wrong.assembly()));
  };
  EXPECT_EQ(complaint_about("v_add_u32 v(->4), v(1), v(2)"), "v8[0] is 0x3, not 0x4");
  EXPECT_THAT(complaint_about("s_add_u32 s(->0), s(-1), 1"), HasSubstr("scc[0] is 0x1"));
  EXPECT_THAT(complaint_about("global_store_dword v[2:3], v(7), off global(1)"), HasSubstr("global[0] is 0x7"));
  EXPECT_EQ(complaint_about("s_trap 2"), "stopped at s_trap");
}

}  // namespace
}  // namespace hsarr::test

// The end of docs/isa.md is generated from the tables of opcodes and operations.

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <ranges>
#include <set>

#include "emulator/isa/decode/inspect.h"
#include "emulator/isa/decode/opcodes.h"
#include "emulator/isa/decode/semantics.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

struct Coverage {
  size_t existing = 0, running = 0;
  std::set<std::string> missing, approximate;
};

Coverage coverage_of(Processor gpu) {
  Coverage coverage;
  for (const isa::Opcode& opcode : isa::all_opcodes(gpu)) {
    const std::string name(opcode.name);
    ++coverage.existing;
    if (!opcode.operation) {
      coverage.missing.insert(name);
      continue;
    }
    ++coverage.running;
    if (opcode.operation->has(isa::kApproximate)) coverage.approximate.insert(name);
  }
  return coverage;
}

// The start of each name that says what it does, such as v_rcp* or v_cvt_sr*.
std::set<std::string> families_of(const std::set<std::string>& names) {
  std::set<std::string> families;
  for (const std::string& name : names) {
    size_t end = name.find('_', name.find('_') + 1);
    if (name.starts_with("v_cvt") || name.starts_with("v_dual") || name.starts_with("v_s_"))
      end = name.find('_', end + 1);
    families.insert(name.substr(0, end) + "*");
  }
  return families;
}

std::string paragraph(std::string text, const std::set<std::string>& names) {
  for (const std::string& name : names) {
    const size_t column = text.size() - text.rfind('\n');
    text += (column + name.size() > 115 ? "\n`" : " `") + name + (name == *names.rbegin() ? "`.\n" : "`,");
  }
  return text;
}

std::string coverage_section() {
  std::string table = "\n| GPU | Operations | Of which run | Of which approximate |\n|---|---|---|---|\n";
  std::set<std::string> missing, approximate;
  std::map<Generation, std::string> gpus;
  for (const hsarr::Target& gpu : kEmulatedTargets) {
    std::string& names = gpus[gpu.generation];
    names += (names.empty() ? "" : ", ") + std::string(gpu.name);
  }
  for (const std::string& names : std::views::values(gpus)) {
    Coverage coverage = coverage_of(*emulated_processor(names.substr(0, names.find(','))));
    table += "| " + names + " | " + std::to_string(coverage.existing) + " | " + std::to_string(coverage.running) +
             " (" + std::to_string(100 * coverage.running / coverage.existing) + "%) | " +
             std::to_string(coverage.approximate.size()) + " |\n";
    missing.merge(coverage.missing);
    approximate.merge(coverage.approximate);
  }
  return table + paragraph("\nApproximate operations are among:", families_of(approximate)) +
         paragraph("\nThese do not run:", missing);
}

TEST(Coverage, IsAtLeast97PercentOnEveryGpu) {
  for (size_t i = 0; i < kEmulatedTargets.size(); ++i) {
    const Coverage coverage = coverage_of(static_cast<Processor>(i));
    EXPECT_GT(coverage.existing, 1100U);
    EXPECT_GE(100 * coverage.running, 97 * coverage.existing);
  }
}

TEST(Coverage, IsWhatTheManualSays) {
  const std::string path = source("docs/isa.md"), page = read_file(path);
  const std::string marker = "<!-- Generated: HSARR_UPDATE_DOCS=1 ctest --test-dir build -R Coverage -->\n";
  const std::string current = page.substr(0, page.find(marker)) + marker + coverage_section();
  if (std::getenv("HSARR_UPDATE_DOCS")) write_file(path, current);
  EXPECT_EQ(read_file(path), current);
}

}  // namespace
}  // namespace hsarr::test

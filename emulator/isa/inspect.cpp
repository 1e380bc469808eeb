#include "emulator/isa/inspect.h"

#include <set>

#include "emulator/isa/decode.h"

namespace hsarr::isa {
namespace {

constexpr std::array<std::string_view, kGpuCount> kGpuNames = {"gfx900", "gfx906",  "gfx908", "gfx90a",
                                                               "gfx942", "gfx1030", "gfx1100"};

}  // namespace

std::optional<Gpu> gpu_named(std::string_view name) {
  name = name.substr(0, name.find(':'));
  name.remove_prefix(name.rfind('-') + 1);
  const auto* found = std::ranges::find(kGpuNames, name);
  if (found == kGpuNames.end()) return std::nullopt;
  return static_cast<Gpu>(found - kGpuNames.begin());
}

std::string_view name_of(Gpu gpu) { return kGpuNames.at(static_cast<size_t>(gpu)); }

CodeSummary inspect(Gpu gpu, std::span<const std::byte> code) {
  size_t count = 0;
  std::set<std::string> cannot_run;
  std::vector<Instruction> steps;
  for (size_t offset = 0; offset < code.size(); offset += steps.back().size, ++count) {
    steps.clear();
    decode(gpu, code.subspan(offset), offset, steps);
    for (const Instruction& step : steps) {
      if (!step.can_run()) cannot_run.emplace(step.name);
    }
  }
  return {count, {cannot_run.begin(), cannot_run.end()}};
}

}  // namespace hsarr::isa

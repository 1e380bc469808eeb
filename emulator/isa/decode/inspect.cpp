#include "emulator/isa/decode/inspect.h"

#include <set>

#include "emulator/isa/decode/decode.h"

namespace hsarr::isa {

CodeSummary inspect(Processor gpu, std::span<const std::byte> code) {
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

#include "tests/fuzz/debugging_targets.h"

#include <sstream>

#include "analysis/variables/location.h"
#include "analysis/variables/variables.h"
#include "engine/debug/loaded_code.h"
#include "hsarr/error.h"
#include "tests/fuzz/made_up_thread.h"
#include "tools/debugger/adapter_channel.h"
#include "tools/debugger/words.h"

namespace hsarr::fuzz {

// The first byte chooses between a list of either version and an expression, which is also its own frame base.
void read_location(ByteView input) {
  if (input.empty()) return;
  const ByteView rest = input.subspan(1);
  const auto base_type = [](uint64_t offset) {
    return analysis::Type{static_cast<analysis::Type::Kind>(offset % 5), "", offset / 5};
  };
  const analysis::UnitTables unit{input[0] % 4 == 0 ? 4U : 5U, 0, rest, rest, 0, base_type};
  const ByteView expression = input[0] % 4 == 3 ? rest : expression_at(unit, input[0] / 4, input[0] % 4 == 2, 8);
  MadeUpThread thread;
  const analysis::Type type = analysis::array_of(*analysis::builtin_type("short"), 6);
  value_text({type, locate(expression, type.size, rest.subspan(rest.size() / 2), unit, thread)}, thread);
}

std::vector<Bytes> locations(const std::filesystem::path& /*trace*/) {
  return {{3,    0x92, 0x82, 0x14, 0,    0x31, 0x16, 0x18, 0x93, 4,    0x37, 0xa8,
           0x16, 0x9f, 0x93, 2,    0x91, 8,    0xe9, 5,    2,    0x93, 6},
          {1, 4, 0, 16, 9, 0x90, 0x82, 0x14, 0xe9, 3, 0x34, 0x1e, 0xe9, 4, 0}};
}

void read_debug_information(ByteView elf) {
  constexpr uint64_t kPlacesInFunction = 8, kMostFunctions = 4;
  engine::LoadedCode code({elf.begin(), elf.end()}, "none");  // With no such GPU, comgr stays out of it.
  const analysis::SourceLines& lines = code.disassembler().lines();
  const std::vector<CodeSymbol>& functions = code.disassembler().code().functions();
  MadeUpThread thread;
  const auto show = [&](const analysis::Variable& variable) {
    try {
      value_text(variable.value(thread), thread);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next may be sound.
    }
  };
  for (const CodeSymbol& function : std::span(functions).first(std::min(functions.size(), kMostFunctions))) {
    for (uint64_t place = 0; place < kPlacesInFunction; ++place) {
      const uint64_t address = function.address + function.size / kPlacesInFunction * place;
      const engine::LoadedCode::Point& point = code.at(address);
      code.statements().starts_of_line(point.frames.back().file, point.frames.back().line);
      for (size_t frame = 0; frame < point.source.size(); ++frame)
        std::ranges::for_each(variables_in(lines, point.source, frame, address), show);
    }
  }
  if (const auto counter = global_variable(lines, "counter")) show(*counter);
}

void read_typed_text(ByteView input) {
  const std::string whole(input.begin(), input.end());
  if (whole.starts_with("Content")) {
    for (std::istringstream stream(whole); tools::read_message(stream);) continue;
    return;
  }
  std::string_view text = whole;
  engine::Conditions conditions;
  const char format = tools::take_layout(text).format;
  text = tools::take_conditions(text, conditions);
  MadeUpThread thread;
  value_text(analysis::parse_expression(text)(thread), thread, format);
}

std::vector<Bytes> typed_texts(const std::filesystem::path& /*trace*/) {
  std::vector<Bytes> seeds;
  for (const std::string_view text : {"/4xw *(unsigned long *)local#8@3 workgroup 1,2 thread 3 if a[2].x != 'c'",
                                      "-a[1] / 2.5e-1f + (&b - c << 3 % ~0x7U) || !$v0", "Content-Length: 2\r\n\r\n{}"})
    seeds.emplace_back(text.begin(), text.end());
  return seeds;
}

}  // namespace hsarr::fuzz

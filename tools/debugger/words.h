#pragma once

// Reading the arguments of the debugger's commands. All of this throws Error for what it cannot read.

#include "engine/debug/breakpoints.h"

namespace hsarr::tools {

std::string_view trimmed(std::string_view text);
std::string_view take_word(std::string_view& text);

std::optional<uint64_t> whole_number_in(std::string_view word);  // Decimal, or hex after 0x.
uint64_t count_in(std::string_view text, std::string_view what, uint64_t otherwise);
engine::Coordinates coordinates_in(std::string_view text);  // "7", "3,1" or "(3, 1, 0)".

// Takes "dispatch N", "workgroup N", "thread N" and "if CONDITION" off the end, and gives what is left.
std::string_view take_conditions(std::string_view text, engine::Conditions& conditions);
void set_condition(engine::Conditions& conditions, std::string_view text);

// What follows the slash of `x` or `print`.
struct Layout {
  uint64_t count = 1;
  char format = 0;
  uint64_t unit = 0;
};
Layout take_layout(std::string_view& text);

}  // namespace hsarr::tools

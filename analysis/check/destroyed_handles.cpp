#include "analysis/check/destroyed_handles.h"

#include <fmt/core.h>

namespace hsarr::analysis {

std::string describe_if_destroyed(const TraceState& state, std::string_view type, uint64_t handle) {
  static const std::map<std::string_view, ObjectKind> kinds{
      {"signal", ObjectKind::signal}, {"queue", ObjectKind::queue}, {"executable", ObjectKind::executable}};
  const auto kind = kinds.find(type);
  const auto event = handle == 0 || kind == kinds.end() ? std::nullopt : state.destroying_event(kind->second, handle);
  return event ? fmt::format("the {} {:#x}, which event {} destroyed", type, handle, *event) : "";
}

std::vector<std::string> uses_of_destroyed(const TraceState& state, schema::Call::Reader call) {
  const Function* function = find_function(call.getFunction());
  // A return, or a count of repeats, can be logged well after the handle was given.
  if (!function || call.getPhase() == schema::Call::Phase::RETURNED || call.getRepeats() != 0) return {};

  std::vector<std::string> messages;
  const Arguments arguments = arguments_of(call);
  for (size_t i = 0; i < function->parameters.size(); ++i) {
    const Parameter& parameter = function->parameters[i];
    if (parameter.type->kind != ValueKind::handle || parameter.passing == Parameter::Passing::out) continue;
    for_each_word(parameter.has_data() ? data_of(call, i) : bytes_of(arguments[i]), 8, [&](uint64_t handle, size_t) {
      const std::string what = describe_if_destroyed(state, parameter.type->name, handle);
      if (!what.empty()) messages.push_back(fmt::format("{} is given {}", function->name, what));
    });
  }
  return messages;
}

}  // namespace hsarr::analysis

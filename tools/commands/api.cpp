// What hsarr does with each HSA function, from the table in hsa/functions.def.

#include "analysis/json.h"
#include "hsa/functions.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

constexpr std::string_view kTableTitles[] = {"Core", "AMD extensions", "Images", "Finalizer", "PC sampling"};

constexpr std::string_view kPageOpening = R"(# HSA functions

<!-- Written by `hsarr api --markdown > docs/api.md` from hsa/functions.def. -->

Each of these {} functions is recorded with its arguments, the data that they point to, its outputs and status, and its
thread and time. Replay treats a call in one of four ways.

| Replay | Meaning |
|---|---|
| reissued | The call is made again. |
| compared | The call or wait is made again, and must end as it did. |
| substituted | Something else has the same effect on the work. |
| refused | The call cannot be made offline. The replay stops and names it. |

A function that is newer than this list is passed on unchanged and marks the trace, and its replay stops there. The PC
sampling functions are recorded when a profiler calls them, but not when the program does.
)";

std::string coverage_text() {
  std::string text = fmt::format("{:<48} {:<12} {}\n", "Function (all are captured)", "Replay", "Note");
  for (const Function& function : all_functions()) {
    const auto [replay, note] = treatment_of(function.action);
    text += note.empty() ? fmt::format("{:<48} {}\n", function.name, replay)
                         : fmt::format("{:<48} {:<12} {}\n", function.name, replay, note);
  }
  return text;
}

analysis::Json coverage_json() {
  auto functions = analysis::Json::array();
  for (const Function& function : all_functions()) {
    const auto [replay, note] = treatment_of(function.action);
    functions.push_back({{"name", function.name}, {"captured", true}, {"replay", replay}, {"note", note}});
  }
  return {{"functions", functions}};
}

std::string coverage_page() {
  std::string page = fmt::format(kPageOpening, all_functions().size());
  for (const Function& function : all_functions()) {
    if (function.slot() == 0) {
      page += fmt::format("\n## {}\n\n| Function | Replay | Note |\n|---|---|---|\n",
                          kTableTitles[static_cast<size_t>(function.table())]);
    }
    const auto [replay, note] = treatment_of(function.action);
    page += fmt::format("| `{}` | {} | {} |\n", function.name, replay, note);
  }
  return page;
}

}  // namespace

int api(const ApiOptions& options) {
  if (options.json) {
    print_json(coverage_json());
  } else {
    fmt::print("{}", options.markdown ? coverage_page() : coverage_text());
  }
  return kExitOk;
}

}  // namespace hsarr::tools

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/coverage.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {

int api(const ApiOptions& options) {
  if (options.json) {
    fmt::print("{}\n", analysis::coverage_json().dump(2));
  } else {
    fmt::print("{}", options.markdown ? analysis::coverage_page() : analysis::coverage_text());
  }
  return kExitOk;
}

}  // namespace hsarr::tools

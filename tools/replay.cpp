#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tools/commands.h"
#include "tools/locate.h"
#include "tools/replay_report.h"
#include "tools/replay_runner.h"

namespace hsarr::tools {

int replay_trace(const ReplayOptions& options) {
  const ReplayRunner runner(options.request.trace, options.device);
  const Device& device = runner.device();
  replay::Result result = options.output.empty() ? runner.run(options.request)
                                                 : runner.record(options.request, device.environment(), options.output);
  if (!options.request.code_object.empty() || !options.good_runtime.empty()) {
    locate_divergence(options.request, options.device, options.good_runtime, result);
  }
  fmt::print("{}", options.json ? to_json(result, device.kind()).dump(2) + "\n" : to_text(result, device.kind()));
  return exit_status(result);
}

}  // namespace hsarr::tools

#include <fmt/core.h>

#include "analysis/output_file.h"
#include "tools/commands/commands.h"
#include "tools/recording/recording.h"

namespace hsarr::tools {

int record(const RecordOptions& options) {
  const Device device(device_or_gpu(options.device), options.device);
  analysis::require_distinct(options.output, options.command[0], "program");
  Recording recording(device, options.output, options.settings);
  Command command{.arguments = options.command, .environment = recording.prepare(device.environment())};
  if (options.timeout) command.timeout = Seconds(*options.timeout);

  Process process(command);
  recording.expect(process.pid());
  const Exit exit = process.wait();
  auto [traces, problems, warnings] = recording.finish(exit);

  if (exit.timed_out) warn("the program was ended after {} s", *options.timeout);
  if (traces.empty() && problems.empty()) {
    problems.push_back(
        fmt::format("'{}' never started HSA, so there is no trace; check that it uses the GPU, and that no script in "
                    "between resets HSA_TOOLS_LIB",
                    options.command[0]));
  }
  for (const auto& trace : traces) warn("recorded {}", trace.string());
  for (const std::string& warning : warnings) warn("{}", warning);
  for (const std::string& problem : problems) warn("{}", problem);
  return exit.status == 0 && !problems.empty() ? kExitNotRecorded : exit.status;
}

}  // namespace hsarr::tools

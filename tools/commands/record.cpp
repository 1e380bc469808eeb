#include <fmt/core.h>

#include "analysis/output_file.h"
#include "engine/recording/origin.h"
#include "engine/recording/recording.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {

int record(const RecordOptions& options) {
  const Device device(device_or_gpu(options.device), options.device);
  analysis::require_distinct(options.output, options.command[0], "program");
  // A link is left for the recording to follow, since a % in what it points to is no pattern.
  analysis::StagedFile output(options.output);
  output.keep();
  Recording recording(device, output.is_stream() ? output.path().string() : options.output, options.settings,
                      Replacing::healthy_traces);
  Command command{.arguments = options.command, .environment = recording.prepare(device.environment())};
  if (options.timeout) command.timeout = Seconds(*options.timeout);

  Process process(command);
  recording.expect(process.pid());
  const Exit exit = process.wait();
  auto [traces, problems, warnings, remarks] = recording.finish(exit);
  for (const auto& trace : traces) register_own_trace(trace);
  try {
    output.deliver();
    if (output.is_stream()) std::ranges::replace(traces, output.path(), options.output);
  } catch (const std::exception& error) {
    problems.push_back(fmt::format("the trace was not sent to {}: {}", options.output, error.what()));
  }

  if (exit.timed_out) warn("the program was ended after {} s", *options.timeout);
  if (traces.empty() && problems.empty()) {
    problems.push_back(
        fmt::format("'{}' never started HSA, so there is no trace; check that it uses the GPU, and that no script in "
                    "between resets HSA_TOOLS_LIB",
                    options.command[0]));
  }
  for (const std::string& remark : remarks) warn("{}", remark);
  for (const auto& trace : traces) warn("recorded {}", trace.string());
  for (const std::string& warning : warnings) warn("{}", warning);
  for (const std::string& problem : problems) warn("{}", problem);
  return exit.status == 0 && !problems.empty() ? kExitNotRecorded : exit.status;
}

}  // namespace hsarr::tools

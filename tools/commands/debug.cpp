#include "hsarr/error.h"
#include "tools/commands/commands.h"
#include "tools/debugger/adapter.h"
#include "tools/debugger/terminal.h"

namespace hsarr::tools {

int debug(const DebugOptions& options) {
  HistoryOptions history{options.device, options.request, options.checks, options.history_mib};
  history.job = options.job;
  if (options.dap) {
    serve_debug_adapter(std::move(history));
    return kExitOk;
  }
  if (options.request.trace.empty()) throw Error("TRACE is required; see `hsarr debug --help`");
  std::ranges::for_each(options.job.with(options.request.trace), warn_of_damage);
  return debug_in_terminal(std::move(history), options.commands, options.batch);
}

}  // namespace hsarr::tools

#include "engine/debug/why.h"

#include "analysis/export/origin_report.h"
#include "hsarr/error.h"
#include "tools/commands/commands.h"
#include "tools/printing/progress.h"

namespace hsarr::tools {

int why(const WhyOptions& options) {
  std::ranges::for_each(options.job.with(options.request.trace), warn_of_damage);
  History history({options.device, options.request, {}, options.history_mib, show_progress_or_stop, options.job});
  const std::optional<Finding>& failure = history.result().failure;
  if (options.dispatch && options.address.empty() && (!failure || failure->dispatch != options.dispatch)) {
    throw Error(fmt::format("dispatch {} does not fail; give --address too, for the bytes as it leaves them",
                            *options.dispatch));
  }
  const Origins origins = options.address.empty() ? origins_of_failure(history)
                                                  : origins_of_bytes(history, options.address, options.dispatch);
  clear_progress();
  options.json ? print_json(analysis::origins_json(origins)) : fmt::print("{}", analysis::origins_text(origins));
  return kExitOk;
}

}  // namespace hsarr::tools

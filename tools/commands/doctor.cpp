#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/debug_log.h"
#include "base/text.h"
#include "engine/self_test/bug_report.h"
#include "hsa/visible_gpus.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {

int doctor(const DoctorOptions& options) {
  DeviceOptions chosen = options.device;
  chosen.kind = chosen.kind.value_or(visible_processors().empty() ? DeviceKind::emulator : DeviceKind::gpu);
  const Device device(*chosen.kind, chosen);
  if (debug_log_path().empty()) start_debug_log(device.directory() / "debug.log");
  const Diagnosis diagnosis = diagnose(device, chosen);
  const std::string report =
      printable(write_bug_report(diagnosis, options.output, device.directory().parent_path()).native());
  if (options.json) {
    nlohmann::ordered_json json{{"ok", diagnosis.ok()}, {"device", name(diagnosis.device)}, {"report", report}};
    for (const auto& [label, text, ok] : diagnosis.lines)
      json["checks"].push_back({{"name", label}, {"text", text}, {"ok", ok}});
    print_json(json);
  } else {
    fmt::print("{}To report a bug, attach {}\n", to_text(diagnosis), report);
  }
  return diagnosis.ok() ? kExitOk : kExitDiffers;
}

}  // namespace hsarr::tools

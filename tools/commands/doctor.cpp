#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tools/commands/commands.h"
#include "tools/self_test/diagnosis.h"

namespace hsarr::tools {

int doctor(const DoctorOptions& options) {
  const Diagnosis diagnosis = diagnose(options.device);
  if (options.json) {
    nlohmann::ordered_json json{{"ok", diagnosis.ok()}, {"device", name(diagnosis.device)}};
    for (const auto& [label, text, ok] : diagnosis.lines)
      json["checks"].push_back({{"name", label}, {"text", text}, {"ok", ok}});
    print_json(json);
  } else {
    for (const auto& [label, text, ok] : diagnosis.lines) fmt::print("{:12} {}{}\n", label, ok ? "" : "FAILED: ", text);
    fmt::print("Self-test {} on the {}.\n", diagnosis.ok() ? "passed" : "failed",
               diagnosis.device == DeviceKind::gpu ? "GPU" : "emulator");
  }
  return diagnosis.ok() ? kExitOk : kExitDiffers;
}

}  // namespace hsarr::tools

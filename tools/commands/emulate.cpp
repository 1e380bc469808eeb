#include "hsarr/error.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {

int emulate(const EmulateOptions& options) {
  if (options.device.kind == DeviceKind::gpu) throw Error("emulate always uses the emulator; leave out --device gpu");
  const Device device(DeviceKind::emulator, options.device);
  return Process({.arguments = options.command, .environment = device.environment()}).wait().status;
}

}  // namespace hsarr::tools

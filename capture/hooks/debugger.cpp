#include "capture/hooks/debugger.h"

#include <fcntl.h>

#include "base/debug_log.h"

namespace hsarr::capture {
namespace {

std::string name_of_process(long pid) {
  std::array<char, 32> name{};
  const File file(open(fmt::format("/proc/{}/comm", pid).c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = pread(file.descriptor(), name.data(), name.size(), 0);
  return size > 0 ? std::string(name.data(), size - 1) : "unknown";
}

}  // namespace

DebuggerWatch::DebuggerWatch() {
  const char* keep = std::getenv(kKeepGuardVariable);
  if (!keep || std::string_view(keep) != "1") status_ = File(open("/proc/self/status", O_RDONLY | O_CLOEXEC));
}

bool DebuggerWatch::has_just_attached() {
  const auto now = std::chrono::steady_clock::now();
  if (!status_ || now < next_look_) return false;
  next_look_ = now + std::chrono::milliseconds(50);

  constexpr std::string_view kKey = "\nTracerPid:";
  std::array<char, 512> text{};
  if (pread(status_.descriptor(), text.data(), text.size() - 1, 0) < 0) return false;
  const size_t at = std::string_view(text.data()).find(kKey);
  const long tracer = at == std::string_view::npos ? 0 : std::strtol(&text[at + kKey.size()], nullptr, 10);
  if (std::exchange(tracer_, tracer) == tracer || tracer == 0) return false;

  const std::string name = name_of_process(tracer);
  debug_log("capture: traced by process {}, {}", tracer, name);
  if (name == "strace" || name == "ltrace") return false;  // They pass every signal on.
  next_look_ = std::chrono::steady_clock::time_point::max();
  return true;
}

}  // namespace hsarr::capture

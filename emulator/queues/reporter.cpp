#include "emulator/queues/reporter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/debug_log.h"

namespace hsarr::emulator {
namespace {

std::string what_happened(const StopRecord& stop) {
  switch (stop.kind) {
    case StopRecord::Kind::memory_fault:
      return fmt::format("memory fault {} {:#x}", stop.is_write ? "writing" : "reading", stop.address);
    case StopRecord::Kind::trap:
      return fmt::format("trap {}", stop.trap_id);
    case StopRecord::Kind::illegal_instruction:
      return "illegal instruction";
    case StopRecord::Kind::unimplemented_instruction:
      return "unimplemented instruction";
    case StopRecord::Kind::out_of_host_memory:
      return "the emulator ran out of host memory";
    case StopRecord::Kind::malformed_packet:
      break;
  }
  return fmt::format("malformed packet ({} is {:#x})", stop.field, stop.value);
}

std::string describe(const StopRecord& stop) {
  std::string text = what_happened(stop);
  if (!stop.work.kernel.empty()) text += " in kernel " + stop.work.kernel;
  if (const auto& place = stop.place) {
    text += fmt::format(" at offset {:#x} ({}), workgroup ({}, {}, {}), thread {}",
                        static_cast<int64_t>(place->pc - stop.work.entry), place->operation, place->workgroup[0],
                        place->workgroup[1], place->workgroup[2], place->thread);
  }
  return text;
}

// Kernel names are untrusted.
std::string plain_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return line;
}

// Empty unless the record means trouble.
std::string trouble_in(const Record& record) {
  if (const auto* stop = std::get_if<StopRecord>(&record)) return describe(*stop);
  const auto* change = std::get_if<ProtectionRecord>(&record);
  if (!change) return {};
  return fmt::format(
      "the protection of {} bytes of userptr memory at {:#x} changed; the real driver halts every queue when that "
      "happens",
      change->size, change->address);
}

}  // namespace

bool Reporter::send(const Record& record) const {
  if (engine_.socket() < 0) return false;
  const std::scoped_lock lock(sending_);
  return engine_.send(record);
}

void Reporter::report(const Record& record) const {
  const std::string trouble = trouble_in(record);
  const bool is_sent = send(record);
  if (trouble.empty()) return;
  is_sent ? debug_log("emulator: {}", plain_line(trouble)) : complain(trouble);
}

void complain(std::string_view message) {
  debug_log("emulator: {}", plain_line(message));
  const std::string line = fmt::format("hsarr emulator: {}\n", plain_line(message));
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace hsarr::emulator

#include "tools/printing/console.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "analysis/wording.h"
#include "format/trace_reader.h"

namespace hsarr::tools {

void write_diagnostic(std::string_view message) {
  std::fflush(stdout);  // Where both go to one place, they stay in order.
  std::fprintf(stderr, "hsarr: %s", analysis::printable_lines(message).c_str());
}

void warn_of_damage(const std::filesystem::path& trace) {
  TraceReader reader(trace);
  for ([[maybe_unused]] const Event event : reader.events()) continue;
  reader.verify_checksums();
  if (reader.damage().empty()) return;
  warn("{} is damaged: {}; only what comes before that can be used", trace.string(), reader.damage());
}

void leave_standard_output_to(const std::filesystem::path& output) {
  struct stat named{}, standard{};
  if (stat(output.c_str(), &named) != 0 || fstat(STDOUT_FILENO, &standard) != 0 || S_ISCHR(named.st_mode)) return;
  if (named.st_dev == standard.st_dev && named.st_ino == standard.st_ino) stdout = stderr;  // glibc allows this.
}

int status_of_no_fault_in(const TraceReader& trace, const std::filesystem::path& path) {
  if (!trace.partial()) return kExitOk;
  warn("{} ends before its program did, so this says nothing of the rest; record it again", path.string());
  return kExitUsage;
}

void print_json(const nlohmann::ordered_json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category());
  if (std::ferror(stdout) != 0) throw std::system_error(std::make_error_code(std::errc::io_error));
}

}  // namespace hsarr::tools

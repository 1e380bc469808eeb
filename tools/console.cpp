#include "tools/console.h"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "analysis/wording.h"

namespace hsarr::tools {

void write_diagnostic(std::string_view message) {
  std::fflush(stdout);  // Where both go to one place, they stay in order.
  std::fprintf(stderr, "hsarr: %s", analysis::printable_lines(message).c_str());
}

void print_json(const nlohmann::ordered_json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category());
  if (std::ferror(stdout) != 0) throw std::system_error(std::make_error_code(std::errc::io_error));
}

}  // namespace hsarr::tools

#include "tools/printing/progress.h"

#include <unistd.h>

#include <cstdio>

#include "base/process.h"

namespace hsarr::tools {
namespace {

using namespace std::chrono_literals;

std::optional<std::chrono::steady_clock::time_point> next_showing;
bool is_shown = false;

}  // namespace

void show_progress_or_stop(std::string_view activity) {
  throw_if_interrupted();
  show_progress(activity);
}

void show_progress(std::string_view activity) {
  const auto now = std::chrono::steady_clock::now();
  if (!next_showing) next_showing = now + 500ms;
  if (now < *next_showing || activity.empty()) return;
  next_showing = now + 100ms;
  is_shown = isatty(STDERR_FILENO) != 0;
  if (is_shown) std::fprintf(stderr, "\r\033[K%.*s", static_cast<int>(activity.size()), activity.data());
}

void clear_progress() {
  next_showing.reset();
  if (std::exchange(is_shown, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace hsarr::tools

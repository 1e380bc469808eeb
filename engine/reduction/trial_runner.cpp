#include "engine/reduction/trial_runner.h"

#include <fmt/core.h>
#include <unistd.h>

#include <future>

#include "analysis/wording.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

void replace_progress_line(std::string_view text) {
  if (isatty(STDERR_FILENO) != 0) std::fprintf(stderr, "\r\033[K%.*s", static_cast<int>(text.size()), text.data());
}

}  // namespace

TrialRunner::TrialRunner(const ReplayRunner& runner, Fails fails, Settings settings)
    : runner_(runner), fails_(std::move(fails)), settings_(std::move(settings)) {}

TrialRunner::~TrialRunner() { replace_progress_line(""); }

std::optional<size_t> TrialRunner::first_failing(const std::vector<Writer>& traces) {
  show_progress();
  std::vector<fs::path> paths;
  std::vector<std::future<bool>> verdicts;
  for (const Writer& write : traces) {
    write(paths.emplace_back(runner_.scratch_file("trial").concat(".hsarr")));
    verdicts.push_back(std::async(std::launch::async, &TrialRunner::fails_with_retries, this, paths.back()));
  }
  std::optional<size_t> first;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (verdicts[i].get() && !first) adopt(paths[*(first = i)]);
    fs::remove(paths[i]);
  }
  return first;
}

bool TrialRunner::fails_with_retries(const fs::path& trace) {
  for (unsigned attempt = 0; attempt <= settings_.retries; ++attempt) {
    ++trials_;
    if (fails_(trace)) return true;
  }
  return false;
}

void TrialRunner::adopt(const fs::path& trace) {
  PendingFile best(settings_.best);
  fs::copy_file(trace, best.path(), fs::copy_options::overwrite_existing);
  best.commit();
  has_best_ = true;
  best_text_ = fmt::format("{}, {}", analysis::counted(count_dispatches(trace), "dispatch", "dispatches"),
                           analysis::size_text(fs::file_size(trace)));
}

void TrialRunner::show_progress() {
  replace_progress_line(fmt::format("Trial {}. Best so far: {}", trials_ + 1, best_text_));
}

}  // namespace hsarr::engine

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
  std::vector<Paths> paths;
  std::vector<std::future<bool>> verdicts;
  for (const Writer& write : traces) {
    const fs::path whole = runner_.scratch_file("trial").concat(".hsarr");
    write(whole);
    paths.push_back(paths_of_ranks(whole, settings_.ranks));
    verdicts.push_back(std::async(std::launch::async, &TrialRunner::fails_with_retries, this, paths.back()));
  }
  std::optional<size_t> first;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (verdicts[i].get() && !first) adopt(paths[*(first = i)]);
    for (const fs::path& path : paths[i]) fs::remove(path);
  }
  return first;
}

bool TrialRunner::fails_with_retries(const Paths& traces) {
  for (unsigned attempt = 0; attempt <= settings_.retries; ++attempt) {
    ++trials_;
    if (fails_(traces)) return true;
  }
  return false;
}

void TrialRunner::adopt(const Paths& traces) {
  std::deque<PendingFile> best;
  uint64_t dispatches = 0, bytes = 0;
  for (size_t place = 0; place < traces.size(); ++place) {
    best.emplace_back(path_of_rank(settings_.best, settings_.ranks[place]));
    fs::copy_file(traces[place], best.back().path(), fs::copy_options::overwrite_existing);
    dispatches += count_dispatches(traces[place]);
    bytes += fs::file_size(traces[place]);
  }
  for (PendingFile& file : best) file.commit();
  has_best_ = true;
  best_text_ =
      fmt::format("{}, {}", analysis::counted(dispatches, "dispatch", "dispatches"), analysis::size_text(bytes));
}

void TrialRunner::show_progress() {
  replace_progress_line(fmt::format("Trial {}. Best so far: {}", trials_ + 1, best_text_));
}

}  // namespace hsarr::engine

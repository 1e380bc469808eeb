#include "engine/reduction/trimming.h"

#include "analysis/output_file.h"
#include "engine/recording/origin.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

constexpr uint64_t kMostSavedOnAGuess = 1024 * kMiB;

uint64_t total_size(const std::vector<Range>& ranges) {
  uint64_t size = 0;
  for (const Range range : ranges) size += range.size();
  return size;
}

// The replay up to the end of a cut. It shows what the cut's dispatches touch, and by then it is too late to save
// that. So it saves what they are likely to touch, and only a wrong guess costs another replay.
class Scouting {
 public:
  Scouting(const ReplayRunner& runner, const TrimOptions& options, const analysis::Cut& cut,
           const analysis::Trimmer& trimmer)
      : runner_(runner), request_{.trace = options.trace, .timeout = options.timeout} {
    replay::Request request = request_;
    request.stop_before_event = cut.events.end;
    request.passes_waits = true;
    if (total_size(trimmer.likely_at_start()) + total_size(trimmer.likely_at_end()) <= kMostSavedOnAGuess) {
      request.early_event = cut.events.begin;
      request.early_memory = trimmer.likely_at_start();
      request.wanted_memory = trimmer.likely_at_end();
    }
    InvestigationOptions asked = asking_for(footprints_, options.dependencies);
    asked.first_with_accesses = trimmer.first_operation();
    asked.memory = &memory_;
    result_ = investigate(runner, request, asked);
    if (result_.outcome == replay::Outcome::unsupported) throw Unsupported(result_.failure->message.text());
    // Work that waits moves the place where the replay stops.
    if (!result_.sent_early_memory || !result_.waits.empty()) return;
    note_saved(cut.events.begin, request.early_memory);
    if (!stopped_early(result_)) note_saved(cut.events.end, request.wanted_memory);
  }

  const replay::Result& result() const { return result_; }
  const analysis::Footprints& footprints() const { return footprints_; }

  std::optional<File> memory_before(uint64_t event, const std::vector<Range>& ranges) const {
    if (std::optional<File> saved = copy_saved(event, ranges)) return saved;
    replay::Request saving = request_;
    saving.stop_before_event = event;
    saving.wanted_memory = ranges;
    File memory;
    if (stopped_early(investigate(runner_, saving, {.memory = &memory}))) return std::nullopt;
    return memory;
  }

 private:
  struct Saved {
    Range range;
    uint64_t offset;  // In `memory_`.
  };

  void note_saved(uint64_t event, const std::vector<Range>& ranges) {
    auto& saved = saved_[event];
    for (const Range range : ranges) saved[range.begin] = {range, std::exchange(size_, size_ + range.size())};
  }

  std::optional<File> copy_saved(uint64_t event, const std::vector<Range>& ranges) const {
    if (!saved_.contains(event)) return std::nullopt;
    Spool copy(runner_.device().nameless_file());
    for (const Range range : ranges) {
      const Saved* saved = find_containing(saved_.at(event), range.begin);
      if (!saved || !saved->range.contains(range)) return std::nullopt;
      for_each_piece(range, kMiB, 0, [&](Range piece) {
        Bytes bytes(piece.size());
        memory_.read_at(saved->offset + (piece.begin - saved->range.begin), bytes);
        copy.add(bytes);
      });
    }
    return std::move(copy).take_file();
  }

  const ReplayRunner& runner_;
  const replay::Request request_;
  replay::Result result_;
  analysis::Footprints footprints_;
  File memory_;
  uint64_t size_ = 0;
  std::map<uint64_t, std::map<uint64_t, Saved>> saved_;  // By event and address.
};

}  // namespace

bool TrimResult::replays_alike() const {
  return trimmed.outcome == original.outcome || (!trimmed.failure && !stopped_early(original));
}

TrimResult trim_trace(const TrimOptions& options) {
  TraceReader trace(options.trace);
  analysis::require_distinct(options.output, options.trace);
  analysis::require_writable(options.output);
  analysis::Cut cut = analysis::find_cut(trace, options.dispatches);
  const ReplayRunner runner(options.trace, options.device);

  // A range that grows may end where other work waits.
  std::optional<analysis::Trimmer> trimmer;
  std::optional<Scouting> scouting;
  for (;;) {
    scouting.emplace(runner, options, cut, trimmer.emplace(trace, cut));
    const std::vector<Range>& waits = scouting->result().waits;
    const analysis::Cut wider = waits.empty() ? cut : analysis::find_cut(trace, options.dispatches, waits);
    if (cut.events.contains(wider.events)) break;
    cut = wider;
  }

  analysis::StagedFile output(options.output);
  const analysis::Trimmed trimmed =
      trimmer->write(scouting->footprints(), std::bind_front(&Scouting::memory_before, &*scouting), output.path());
  inherit_origin(output.path(), options.trace);
  const replay::Result result = investigate(runner, {.trace = output.path(), .timeout = options.timeout});
  const uint64_t size = std::filesystem::file_size(output.path());
  output.deliver();
  return {cut.dispatches, trimmed, size, runner.device().kind(), scouting->result(), result};
}

}  // namespace hsarr::engine

#include "analysis/reduce/trim.h"

#include <fmt/core.h>

#include "analysis/reduce/rewriter.h"
#include "hsarr/error.h"

namespace hsarr::analysis {

constexpr uint64_t kGrain = 256;  // Scattered bytes are saved as runs at least this long.

std::vector<Range> Trimmer::Layout::clip(const RangeSet& ranges) const {
  std::vector<Range> parts;
  for (const auto& [address, buffer] : state.buffers()) {
    if (hostcall_buffers.contains(address)) continue;
    for (const Range part : ranges.within(changeable_part(buffer))) parts.push_back(part);
  }
  return parts;
}

// Memory as a replay left it.
struct Trimmer::Saved {
  std::vector<Range> ranges;
  File file;

  static std::optional<Saved> before(uint64_t event, std::vector<Range> ranges, const MemoryBefore& memory_before) {
    std::optional<File> file = memory_before(event, ranges);
    return file ? std::optional(Saved{std::move(ranges), std::move(*file)}) : std::nullopt;
  }

  // Returns the number of bytes.
  template <typename Visit>
  uint64_t for_each_block(Visit visit) const {
    uint64_t offset = 0;
    Bytes bytes;
    for (const Range range : ranges) {
      for_each_piece(range, kBlockSize, 0, [&](Range block) {
        bytes.resize(block.size());
        if (!file.read_at(offset, bytes)) throw Error("the replay could not save memory; check the space in TMPDIR");
        offset += bytes.size();
        visit(block.begin, ByteView(bytes));
      });
    }
    return offset;
  }
};

Trimmer::Trimmer(TraceReader& trace, const Cut& cut) : trace_(trace), cut_(cut) {
  survey();
  for (const Step& step : steps_) {
    if (!cut.events.contains(step.event) || step.kind > Step::Kind::transfer || step.operation == 0) continue;
    operations_ = {std::min(operations_.begin, step.operation), step.operation + 1};
  }
  for (const Step& step : steps_) {
    if (!is_kept(step)) continue;
    likely_.add(step.kernargs.widened(kPageSize));  // A kernel may load more than its arguments.
    for (const Range range : step.footprint.reads) likely_.add(range.widened(kGrain));
    for (const Range range : step.footprint.writes) likely_.add(range.widened(kGrain));
  }
}

void Trimmer::survey() {
  std::set<uint64_t> hostcall_buffers;
  steps_ = steps_among(trace_, cut_.events, [&](Event event, const TraceState& state) {
    idle_.apply(event);
    if (state.events() == cut_.events.begin) start_.emplace(Layout{state, hostcall_buffers});
    if (event.isHostcallBuffer()) hostcall_buffers.insert(event.getHostcallBuffer());
    if (event.isFree()) hostcall_buffers.erase(event.getFree());
    if (event.isWrite() && cut_.events.contains(state.events())) written_.emplace_back(event.getWrite().getData());
    if (state.events() + 1 == cut_.events.end) end_.emplace(Layout{state, hostcall_buffers}).state.apply(event);
  });
  if (!start_ || !end_) throw Error(fmt::format("{} has changed while it was read", trace_.path().string()));
}

Trimmed Trimmer::write(const Footprints& seen, const MemoryBefore& memory_before, const std::filesystem::path& output) {
  for (Step& step : steps_) {
    refine(step, seen);
    if (is_kept(step)) take_in(step);
  }
  const Saved snapshot = save_start(memory_before);
  const std::optional<Saved> results = save_end(memory_before);
  Trimmed trimmed;
  Rewriter rewriter(trace_, output, Rewriter::Pruning::on, idle_.found());
  walk_steps(trace_, steps_, [&](Event event, uint64_t number, const Step* step) {
    if (number == cut_.events.begin) {
      rewriter.add_snapshot();
      trimmed.snapshot_bytes = snapshot.for_each_block([&](uint64_t address, ByteView bytes) {
        rewriter.add_write(address, bytes, schema::Write::Writer::SNAPSHOT);
      });
    }
    if (number < cut_.events.begin) {
      rewriter.skip(event, step);
    } else if (step && is_kept(*step)) {
      rewriter.keep(event, step->footprint);
    } else if (event.isEnd() || event.isFailure() ? !results : number < cut_.events.end) {
      rewriter.offer(event, step);
    }
  });
  if (results) {
    trimmed.checked_bytes = results->for_each_block(
        [&](uint64_t address, ByteView bytes) { rewriter.add_checkpoint(address, bytes, operations_.end - 1); });
    rewriter.add_exit();
  }
  rewriter.finish();
  return trimmed;
}

bool Trimmer::is_kept(const Step& step) const {
  if (!cut_.events.contains(step.event) || step.kind == Step::Kind::setup) return false;
  return step.kind != Step::Kind::check || step.operation == 0 || operations_.contains(step.operation);
}

void Trimmer::take_in(const Step& step) {
  for (const Range range : step.footprint.reads) need(range);
  for (const Range range : step.footprint.writes) {
    if (step.footprint.exact) overwritten_.add(range);
    if (step.kind != Step::Kind::dispatch) continue;
    // A check covers the bytes around the results too.
    results_.add(range.widened(kGrain));
    need(range.widened(kGrain));
  }
  guessed_ |= step.kind == Step::Kind::dispatch && !step.footprint.exact;
}

void Trimmer::need(Range range) {
  RangeSet rest;
  rest.add(range);
  for (const Range part : overwritten_.within(range)) rest.remove(part);
  for (const Range part : rest.within()) inputs_.add(part.widened(kGrain));
}

// Where it is not known what a kernel touched, that is whatever it could reach by following pointers.
Trimmer::Saved Trimmer::save_start(const MemoryBefore& memory_before) {
  const auto follow_pointers = [&](uint64_t, ByteView bytes) {
    for (const Buffer* buffer : start_->state.buffers_named_in(bytes)) {
      inputs_.add(buffer->range);
      results_.add(buffer->range);
    }
  };
  if (!guessed_) written_.clear();
  for (const StoredBytes& written : written_) follow_pointers(0, written.read(trace_).value_or(Bytes()));
  for (;;) {
    std::optional<Saved> saved = Saved::before(cut_.events.begin, start_->clip(inputs_), memory_before);
    if (!saved) {
      throw Error(
          fmt::format("the replay fails before dispatch {}; `hsarr replay` says where, so start there or earlier",
                      cut_.dispatches.begin));
    }
    if (guessed_) saved->for_each_block(follow_pointers);
    if (start_->clip(inputs_) == saved->ranges) return std::move(*saved);
  }
}

// Of kernels that only print, it can at least be checked that they leave their inputs alone.
std::optional<Trimmer::Saved> Trimmer::save_end(const MemoryBefore& memory_before) const {
  const std::vector<Range> results = end_->clip(results_);
  return Saved::before(cut_.events.end, results.empty() ? end_->clip(inputs_) : results, memory_before);
}

}  // namespace hsarr::analysis

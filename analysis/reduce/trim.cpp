#include "analysis/reduce/trim.h"

#include <fmt/core.h>

#include "analysis/reduce/rewriter.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kGrain = 256;  // Scattered bytes are saved as runs at least this long.

// The buffers at one point of the trace.
class Layout {
 public:
  Layout(TraceReader& trace, uint64_t event) : state_(trace) {
    for (const Event next : trace.events()) {
      if (state_.events() == event) break;
      if (next.isHostcallBuffer()) hostcall_buffers_.insert(next.getHostcallBuffer());
      if (next.isFree()) hostcall_buffers_.erase(next.getFree());
      state_.apply(next);
    }
  }

  const TraceState& state() const { return state_; }

  // The parts of `ranges` that can be saved, none of which crosses from one buffer to another.
  std::vector<Range> clip(const RangeSet& ranges) const {
    std::vector<Range> parts;
    for (const auto& [address, buffer] : state_.buffers()) {
      if (hostcall_buffers_.contains(address)) continue;
      for (const Range part : ranges.within(changeable_part(buffer))) parts.push_back(part);
    }
    return parts;
  }

 private:
  TraceState state_;
  std::set<uint64_t> hostcall_buffers_;
};

// Memory as a replay left it.
struct Saved {
  std::vector<Range> ranges;
  File file;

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

class Trimmer {
 public:
  Trimmer(TraceReader& trace, const Cut& cut, const Footprints& seen, const MemoryBefore& memory_before)
      : trace_(trace), cut_(cut), memory_before_(memory_before), steps_(steps_of(trace, seen)) {
    for (const Step& step : steps_) {
      if (cut.events.contains(step.event) && step.kind <= Step::Kind::transfer && step.operation != 0) {
        operations_ = {std::min(operations_.begin, step.operation), step.operation + 1};
      }
      if (is_kept(step)) take_in(step);
    }
  }

  Trimmed write(const std::filesystem::path& output) {
    const Saved snapshot = save_start();
    const std::optional<Saved> results = save_end();
    Trimmed trimmed;
    Rewriter rewriter(trace_, output);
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

 private:
  bool is_kept(const Step& step) const {
    if (!cut_.events.contains(step.event) || step.kind == Step::Kind::setup) return false;
    return step.kind != Step::Kind::check || step.operation == 0 || operations_.contains(step.operation);
  }

  void take_in(const Step& step) {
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

  void need(Range range) {
    RangeSet rest;
    rest.add(range);
    for (const Range part : overwritten_.within(range)) rest.remove(part);
    for (const Range part : rest.within()) inputs_.add(part.widened(kGrain));
  }

  std::optional<Saved> save(const Layout& layout, uint64_t event, const RangeSet& ranges) const {
    std::vector<Range> parts = layout.clip(ranges);
    std::optional<File> file = memory_before_(event, parts);
    return file ? std::optional(Saved{std::move(parts), std::move(*file)}) : std::nullopt;
  }

  // Where it is not known what a kernel touched, that is whatever it could reach by following pointers.
  Saved save_start() {
    const Layout layout(trace_, cut_.events.begin);
    const auto follow_pointers = [&](uint64_t, ByteView bytes) {
      for (const Buffer* buffer : layout.state().buffers_named_in(bytes)) {
        inputs_.add(buffer->range);
        results_.add(buffer->range);
      }
    };
    walk_steps(trace_, steps_, [&](Event event, uint64_t, const Step* step) {
      if (guessed_ && event.isWrite() && is_kept(*step)) follow_pointers(0, trace_.read(event.getWrite().getData()));
    });
    for (;;) {
      std::optional<Saved> saved = save(layout, cut_.events.begin, inputs_);
      if (!saved) {
        throw Error(
            fmt::format("the replay fails before dispatch {}; `hsarr replay` says where, so start there or earlier",
                        cut_.dispatches.begin));
      }
      if (guessed_) saved->for_each_block(follow_pointers);
      if (layout.clip(inputs_) == saved->ranges) return std::move(*saved);
    }
  }

  // Of kernels that only print, it can at least be checked that they leave their inputs alone.
  std::optional<Saved> save_end() const {
    const Layout layout(trace_, cut_.events.end);
    return save(layout, cut_.events.end, layout.clip(results_).empty() ? inputs_ : results_);
  }

  TraceReader& trace_;
  Cut cut_;
  const MemoryBefore& memory_before_;
  std::vector<Step> steps_;
  Range operations_{UINT64_MAX, 0};
  RangeSet inputs_, overwritten_, results_;
  bool guessed_ = false;
};

}  // namespace

Trimmed trim(TraceReader& trace, const Cut& cut, const Footprints& seen, const MemoryBefore& memory_before,
             const std::filesystem::path& output) {
  return Trimmer(trace, cut, seen, memory_before).write(output);
}

}  // namespace hsarr::analysis

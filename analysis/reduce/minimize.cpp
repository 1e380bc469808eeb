#include "analysis/reduce/minimize.h"

#include "analysis/reduce/rewriter.h"
#include "analysis/reduce/slice.h"

namespace hsarr::analysis {
namespace {

class Minimizer {
 public:
  Minimizer(TraceReader& trace, const Clues& clues, Trials& trials)
      : trace_(trace), clues_(clues), trials_(trials), steps_(steps_of(trace, clues.footprints)) {
    for (const Step& step : steps_) {
      if (step.event == clues.culprit) culprit_ = kept_.size();
      kept_.push_back(step.kind != Step::Kind::setup && (step.kind != Step::Kind::check || clues.needs_checks));
    }
    if (clues.value) keep_sources_of(*clues.value);
  }

  bool run() {
    // With all its data in place, a dispatch cannot take over the failure by finding zeros where its input was.
    if (!reduce_steps(true)) {
      pruning_ = Rewriter::Pruning::off;
      if (!reduce_steps(true)) return false;
    }
    do {
      reduce_steps(false);
    } while (drop_one_dispatch());
    if (std::exchange(pruning_, Rewriter::Pruning::on) == Rewriter::Pruning::off) first_failing({kept_});
    return true;
  }

 private:
  using Selection = std::vector<bool>;  // By step.

  // Its last writer stays even if the bytes would be the same without it. What runs later cannot matter.
  void keep_sources_of(const KeptValue& value) {
    const Range bytes = Range::of(value.address, value.bytes.size());
    for (size_t step = 0; step < steps_.size(); ++step) {
      const Step& own = steps_[step];
      kept_[step] = kept_[step] && own.event < value.event;
      const bool writes_them =
          std::ranges::any_of(own.footprint.writes, [&](Range range) { return range.overlaps(bytes); });
      if (kept_[step] && writes_them && own.footprint.exact) culprit_ = step;
    }
  }

  bool is_dispatch(size_t step) const { return steps_[step].kind == Step::Kind::dispatch; }

  // Searches among the kept dispatches, or among the other kept steps.
  bool reduce_steps(bool dispatches) {
    std::vector<Subset> tiers = slice_backwards(steps_, kept_, culprit_);
    Selection fixed = kept_;
    for (Subset& tier : tiers) {
      std::erase_if(tier, [&](size_t step) { return is_dispatch(step) != dispatches; });
      for (const size_t step : tier) fixed[step] = false;
    }
    const auto try_subsets = [&](const std::vector<Subset>& subsets) {
      std::vector<Selection> selections(subsets.size(), fixed);
      for (size_t i = 0; i < subsets.size(); ++i) {
        for (const size_t step : subsets[i]) selections[i][step] = true;
      }
      return first_failing(selections);
    };
    return reduce(tiers, try_subsets, {.width = trials_.width()}).has_value();
  }

  // The search assumes that more steps never hide a failure, and some do.
  bool drop_one_dispatch() {
    bool dropped = false;
    for (size_t step = 0; step < steps_.size(); ++step) {
      if (!kept_[step] || !is_dispatch(step) || step == culprit_) continue;
      Selection without = kept_;
      without[step] = false;
      dropped |= first_failing({without}).has_value();
    }
    return dropped;
  }

  std::optional<size_t> first_failing(const std::vector<Selection>& selections) {
    if (selections[0] == kept_ && confirmed_ == pruning_) return 0;
    std::vector<Trials::Writer> writers;
    writers.reserve(selections.size());
    for (const Selection& selection : selections) {
      writers.emplace_back([&](const std::filesystem::path& path) { write(selection, path); });
    }
    const std::optional<size_t> failing = trials_.first_failing(writers);
    if (failing) {
      kept_ = selections[*failing];
      confirmed_ = pruning_;
    }
    return failing;
  }

  void write(const Selection& selection, const std::filesystem::path& path) {
    Rewriter rewriter(trace_, path, pruning_);
    walk_steps(trace_, steps_, [&](Event event, uint64_t number, const Step* step) {
      if (clues_.value && number >= clues_.value->event) return;
      if (step ? !selection[step - steps_.data()] : !is_failing_barrier(event, number)) {
        rewriter.offer(event, step);
      } else if (event.isWrite() && has_unknown_writer(event.getWrite())) {
        add_host_stores(rewriter, event.getWrite(), number);
      } else {
        rewriter.keep(event, step ? step->footprint : Footprint{});
      }
    });
    if (clues_.value) {
      for_each_piece({0, clues_.value->bytes.size()}, kBlockSize, 0, [&](Range piece) {
        rewriter.add_checkpoint(clues_.value->address + piece.begin,
                                ByteView(clues_.value->bytes).subspan(piece.begin, piece.size()),
                                culprit_ ? steps_[*culprit_].operation : 0);
      });
      rewriter.add_exit();
    }
    rewriter.finish();
  }

  bool is_failing_barrier(Event event, uint64_t number) const { return number == clues_.culprit && event.isPacket(); }

  // The rest of such a write would plant what a dispatch that is left out computed.
  void add_host_stores(Rewriter& rewriter, schema::Write::Reader write, uint64_t number) {
    if (const std::optional<HostStores> stores = host_stores(trace_, write, number, clues_.supplies)) {
      rewriter.add_write(write.getAddress(), stores->bytes, write.getWriter(), stores->mask);
    }
  }

  TraceReader& trace_;
  const Clues& clues_;
  Trials& trials_;
  std::vector<Step> steps_;
  Selection kept_;
  std::optional<size_t> culprit_;
  Rewriter::Pruning pruning_ = Rewriter::Pruning::on;
  std::optional<Rewriter::Pruning> confirmed_;  // How `kept_` was written when it last failed.
};

}  // namespace

bool minimize(TraceReader& trace, const Clues& clues, Trials& trials) { return Minimizer(trace, clues, trials).run(); }

}  // namespace hsarr::analysis

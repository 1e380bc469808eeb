#include "analysis/reduce/minimize.h"

#include "analysis/decode/packets.h"
#include "analysis/reduce/rewriter.h"
#include "analysis/reduce/slice.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

using Selection = std::vector<bool>;   // By step.
using Grids = std::map<size_t, Grid>;  // The same, for those that have shrunk.

struct Launch {
  size_t step;
  Grid grid, workgroup;

  double work_items() const { return 1.0 * grid[0] * grid[1] * grid[2]; }
};

// One trace of those that are made smaller together. Its steps follow those of the parts before it.
class Part {
 public:
  Part(const Member& member, const Clues& clues, Selection& kept)
      : member_(member), clues_(clues), steps_(steps_of(trace_, clues.footprints)), first_(kept.size()) {
    for (const Step& step : steps_) {
      const size_t position = kept.size() - first_;
      // A value's last writer stays even if the bytes would be the same without it. What runs later cannot matter.
      kept.push_back(step.kind != Step::Kind::setup && (step.kind != Step::Kind::check || clues.needs_checks) &&
                     (!clues.value || step.event < clues.value->event) &&
                     !clues.left_out.overlaps(Range::of(step.event, 1)));
      if (step.event == clues.culprit || (kept.back() && writes_value(step))) culprit_ = position;
    }
  }

  // Adds its kept dispatches, or its other kept steps, but never the culprit.
  void add_candidates(const Selection& kept, bool dispatches, std::vector<Subset>& tiers) const {
    const auto own = kept.begin() + static_cast<ptrdiff_t>(first_);
    const std::vector<Subset> sliced = slice_backwards(steps_, {own, own + std::ssize(steps_)}, culprit_);
    tiers.resize(sliced.size());
    for (size_t tier = 0; tier < sliced.size(); ++tier) {
      for (const size_t step : sliced[tier]) {
        if ((steps_[step].kind == Step::Kind::dispatch) == dispatches) tiers[tier].push_back(first_ + step);
      }
    }
  }

  // Dispatches of several ranks are twins if each is its rank's nth of one kernel.
  struct Twins {
    Subset steps;
    uint64_t time = 0;
  };
  void add_twins(std::map<std::pair<std::string, size_t>, Twins>& all) const {
    TraceState state(trace_);
    std::map<std::string, size_t> counts;
    walk_steps(trace_, steps_, [&](Event event, uint64_t, const Step* step) {
      if (step && step->kind == Step::Kind::dispatch && static_cast<size_t>(step - steps_.data()) != culprit_) {
        const std::string kernel = state.kernel_name(kernel_object_of(event.getPacket()));
        Twins& twins = all[{kernel, counts[kernel]++}];
        twins.steps.push_back(position_of(*step));
        twins.time = std::max(twins.time, member_.start + event.getTime());
      }
      state.apply(event);
    });
  }

  // The kept dispatches whose grids may shrink.
  void add_launches(const Selection& kept, std::vector<Launch>& launches) const {
    if (!clues_.shrinks_grids) return;
    walk_steps(trace_, steps_, [&](Event event, uint64_t, const Step* step) {
      if (!step || step->kind != Step::Kind::dispatch || !kept[position_of(*step)]) return;
      const hsa_kernel_dispatch_packet_t packet = packet_of(event.getPacket()).dispatch();
      launches.push_back({position_of(*step),
                          {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
                          {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z}});
    });
  }

  void write(const Selection& selection, const Grids& grids, const std::filesystem::path& path,
             Rewriter::Pruning pruning) const {
    Rewriter rewriter(trace_, path_of_rank(path, member_.rank), pruning, idle_sightings_);
    walk_steps(trace_, steps_, [&](Event event, uint64_t number, const Step* step) {
      if (clues_.value && number >= clues_.value->event) return;
      if (step ? !selection[position_of(*step)] : !is_failing_barrier(event, number)) {
        rewriter.offer(event, step);
      } else if (event.isWrite() && may_hold_results(event.getWrite(), number)) {
        add_host_stores(rewriter, event.getWrite(), number);
      } else {
        const auto grid = step ? grids.find(position_of(*step)) : grids.end();
        rewriter.keep(event, step ? step->footprint : Footprint{},
                      grid == grids.end() ? std::nullopt : std::optional(grid->second));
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

 private:
  size_t position_of(const Step& step) const { return first_ + (&step - steps_.data()); }

  bool writes_value(const Step& step) const {
    const Range bytes = clues_.value ? Range::of(clues_.value->address, clues_.value->bytes.size()) : Range();
    return step.footprint.exact &&
           std::ranges::any_of(step.footprint.writes, [&](Range range) { return range.overlaps(bytes); });
  }

  bool may_hold_results(schema::Write::Reader write, uint64_t number) const {
    return has_unknown_writer(write) || std::ranges::any_of(clues_.shared_pages, [&](const Share& share) {
             return share.local.contains(write.getAddress()) && share.events.contains(number);
           });
  }

  bool is_failing_barrier(Event event, uint64_t number) const { return number == clues_.culprit && event.isPacket(); }

  // The rest of such a write would plant what a dispatch that is left out computed.
  void add_host_stores(Rewriter& rewriter, schema::Write::Reader write, uint64_t number) const {
    if (const std::optional<HostStores> stores = supplied_stores(trace_, write, number, clues_.supplies)) {
      rewriter.add_write(write.getAddress(), stores->bytes, write.getWriter(), stores->mask);
    }
  }

  const Member& member_;
  TraceReader& trace_ = member_.trace;
  const Clues& clues_;
  std::vector<Step> steps_;
  const std::unordered_set<uint64_t> idle_sightings_ = idle_sightings(trace_);
  size_t first_;
  std::optional<size_t> culprit_;
};

class Minimizer {
 public:
  Minimizer(const Members& members, const std::vector<Clues>& clues, Trials& trials) : trials_(trials) {
    for (size_t place = 0; place < members.size(); ++place) parts_.emplace_back(members[place], clues[place], kept_);
  }

  bool run() {
    // With all its data in place, a dispatch cannot take over the failure by finding zeros where its input was.
    const auto begin = [&] { return (parts_.size() == 1 || reduce_twins()) && reduce_steps(true); };
    if (!begin()) {
      pruning_ = Rewriter::Pruning::off;
      if (!begin()) return false;
    }
    do {
      reduce_steps(false);
    } while (drop_one_dispatch());
    if (std::exchange(pruning_, Rewriter::Pruning::on) == Rewriter::Pruning::off) first_failing({kept_});
    shrink_grids();
    return true;
  }

 private:
  std::vector<Subset> candidates(bool dispatches) const {
    std::vector<Subset> tiers;
    for (const Part& part : parts_) part.add_candidates(kept_, dispatches, tiers);
    return tiers;
  }

  // for_each_step(candidate, visit) calls visit with each step that the candidate stands for.
  bool search(const std::vector<Subset>& tiers, bool trusts_runs, auto for_each_step) {
    Selection fixed = kept_;
    for (const Subset& tier : tiers) {
      for (const size_t candidate : tier) for_each_step(candidate, [&](size_t step) { fixed[step] = false; });
    }
    const auto try_subsets = [&](const std::vector<Subset>& subsets) {
      std::vector<Selection> selections(subsets.size(), fixed);
      for (size_t i = 0; i < subsets.size(); ++i) {
        for (const size_t candidate : subsets[i])
          for_each_step(candidate, [&](size_t step) { selections[i][step] = true; });
      }
      return first_failing(selections);
    };
    return reduce(tiers, try_subsets, {.width = trials_.width(), .trusts_runs = trusts_runs}).has_value();
  }

  // Searches among the kept dispatches, or among the other kept steps.
  bool reduce_steps(bool dispatches) {
    return search(candidates(dispatches), /*trusts_runs=*/dispatches, [](size_t step, auto visit) { visit(step); });
  }

  // The kernels of a collective wait for each other, so they can only go together.
  bool reduce_twins() {
    std::map<std::pair<std::string, size_t>, Part::Twins> by_kernel;
    for (const Part& part : parts_) part.add_twins(by_kernel);
    std::vector<Part::Twins> all;
    Subset latest_first;
    for (auto& [kernel, twins] : by_kernel) {
      latest_first.push_back(all.size());
      all.push_back(std::move(twins));
    }
    std::ranges::stable_sort(latest_first, std::greater(), [&](size_t twins) { return all[twins].time; });
    return search({latest_first}, /*trusts_runs=*/false,
                  [&](size_t twins, auto visit) { std::ranges::for_each(all[twins].steps, visit); });
  }

  // The search assumes that more steps never hide a failure, and some do.
  bool drop_one_dispatch() {
    std::set<size_t> in_order;
    for (const Subset& tier : candidates(true)) in_order.insert(tier.begin(), tier.end());
    bool dropped = false;
    for (const size_t step : in_order) {
      Selection without = kept_;
      without[step] = false;
      dropped |= first_failing({without}).has_value();
    }
    return dropped;
  }

  // The largest first, for as long as that one is a sixteenth of the work that is left.
  void shrink_grids() {
    constexpr double kLeastShare = 1.0 / 16;
    std::vector<Launch> launches;
    for (const Part& part : parts_) part.add_launches(kept_, launches);
    std::ranges::stable_sort(launches, std::greater(), &Launch::work_items);
    double total = 0;
    for (const Launch& launch : launches) total += launch.work_items();
    for (Launch& launch : launches) {
      if (launch.work_items() < kLeastShare * total) return;
      total -= launch.work_items();
      for (size_t axis = launch.grid.size(); axis-- > 0;) shrink_axis(launch, axis);
      total += launch.work_items();
    }
  }

  // Workgroups go only from the end, so that the others keep their ids. Small grids are tried first, as they are quick.
  void shrink_axis(Launch& launch, size_t axis) {
    constexpr uint64_t kGrowth = 8;
    const uint64_t width = std::max(launch.workgroup[axis], 1U);
    uint64_t too_few = 0, enough = (launch.grid[axis] + width - 1) / width;
    while (too_few + 1 < enough) {
      const uint64_t count = std::min(kGrowth * too_few + 1, (too_few + enough) / 2);
      Grids grids = grids_;
      (grids[launch.step] = launch.grid)[axis] = count * width;
      if (!trials_.first_failing({writer_of(kept_, grids, *confirmed_)})) {
        too_few = count;
        continue;
      }
      enough = count;
      launch.grid = grids[launch.step];
      grids_ = std::move(grids);
    }
  }

  Trials::Writer writer_of(const Selection& selection, const Grids& grids, Rewriter::Pruning pruning) const {
    return [&, pruning](const std::filesystem::path& path) {
      for (const Part& part : parts_) part.write(selection, grids, path, pruning);
    };
  }

  std::optional<size_t> first_failing(const std::vector<Selection>& selections) {
    if (selections[0] == kept_ && confirmed_ == pruning_) return 0;
    std::vector<Trials::Writer> writers;
    writers.reserve(selections.size());
    for (const Selection& selection : selections) writers.push_back(writer_of(selection, grids_, pruning_));
    const std::optional<size_t> failing = trials_.first_failing(writers);
    if (failing) {
      kept_ = selections[*failing];
      confirmed_ = pruning_;
    }
    return failing;
  }

  Trials& trials_;
  Selection kept_;
  Grids grids_;
  std::vector<Part> parts_;
  Rewriter::Pruning pruning_ = Rewriter::Pruning::on;
  std::optional<Rewriter::Pruning> confirmed_;  // How `kept_` was written when it last failed.
};

}  // namespace

bool minimize(const Members& members, const std::vector<Clues>& clues, Trials& trials) {
  return Minimizer(members, clues, trials).run();
}

}  // namespace hsarr::analysis

#include "analysis/diff/diff.h"

#include <fmt/core.h>

#include "analysis/diff/alignment.h"
#include "analysis/diff/order_diff.h"
#include "analysis/diff/padding.h"
#include "analysis/diff/result_diff.h"
#include "analysis/diff/upload_diff.h"
#include "analysis/wording.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kNoItem = Alignment::kNone;

std::string region_text(const Region& region) {
  constexpr std::string_view kKinds[] = {"device buffer", "host buffer", "variable"};
  return fmt::format("the {}-byte {} at {:#x}", region.range.size(), kKinds[static_cast<int>(region.kind)],
                     region.range.begin);
}

class Comparer {
 public:
  Comparer(TraceReader& a, TraceReader& b) : a_(a), b_(b), alignment_(align(a_, b_)) {
    require_undamaged(a);
    require_undamaged(b);
  }

  Comparison run() && {
    compare_items();
    compare_partings();
    compare_order();
    const auto may_lack_failure = [](const WorkList& list) { return list.failure().empty() && list.trace().partial(); };
    if (a_.failure() != b_.failure() && !may_lack_failure(a_) && !may_lack_failure(b_)) {
      const auto text = [](const WorkList& list) { return list.failure().empty() ? "no GPU failure" : list.failure(); };
      add(kNoItem, DifferenceKind::failure, nullptr, fmt::format("A meets {}, and B {}", text(a_), text(b_)));
    }
    add_notes();
    for (auto& [position, difference] : differences_) {
      const auto& listed = comparison_.differences;
      if (std::ranges::find(listed, difference.kind, &Difference::kind) != listed.end()) continue;
      comparison_.differences.push_back(std::move(difference));
    }
    return std::move(comparison_);
  }

 private:
  void add(size_t position, DifferenceKind kind, const WorkItem* item, std::string message) {
    const bool is_dispatch = item && item->dispatch;
    const auto place =
        kind == DifferenceKind::work ? differences_.lower_bound(position) : differences_.end();  // Causes come first.
    differences_.emplace_hint(place, position,
                              Difference{kind, is_dispatch ? item->dispatch : std::nullopt,
                                         is_dispatch ? *item->title : "", std::move(message)});
  }

  void compare_items() {
    ResultComparer results(a_, b_);
    bool work_differs = false;
    bool results_differ = false;
    bool explained = false;  // The results differ only after the work does.
    PaddingJudge padding(a_, b_, alignment_.in_b);
    for (size_t i = 0; i < a_.items().size(); ++i) {
      if (alignment_.in_b[i] == kNoItem) continue;
      ++comparison_.operations;
      const Region* exchanged = pair_regions(a_.items()[i], counterpart(i));
      work_differs = work_differs || !compare_work(i, exchanged) || !compare_fences(i);
      if (results_differ) continue;
      work_differs = work_differs || !compare_uploads(i);
      if (!work_differs) padding.take(i);
      const uint64_t compared_before = results.compared_bytes();
      results_differ = !compare_results(i, results);
      explained |= results_differ && work_differs;
      if (!results_differ && results.compared_bytes() != compared_before) padding.results_agree();
    }
    comparison_.result_bytes = results.compared_bytes();

    if (shared_input_ && ((results_differ && !explained) || a_.failure() != b_.failure())) {
      add(shared_input_->first, DifferenceKind::work, &a_.items()[shared_input_->first], shared_input_->second);
      explained = work_differs = true;
    }
    // What may be padding counts only if nothing else explains what follows, or if no results follow.
    const auto [cause, first] = padding.verdict();
    const bool counts =
        results_differ ? !explained : !work_differs && (!padding.has_seen_results() || a_.failure() != b_.failure());
    if (cause && counts) {
      add(cause->item, DifferenceKind::work, &a_.items()[cause->item], cause->message);
    } else if (!first.empty()) {
      comparison_.notes.push_back("perhaps only in padding, " + first);
    }
  }

  const WorkItem& counterpart(size_t index) const { return b_.items()[alignment_.in_b[index]]; }

  bool compare_work(size_t index, const Region* exchanged) {
    const WorkItem& item = a_.items()[index];
    const bool same_facets = item.signature == counterpart(index).signature;
    if (same_facets && !exchanged) return true;
    add(index, DifferenceKind::work, &item,
        same_facets ? fmt::format("{} names {} in A, and another buffer in B", item.label(), region_text(*exchanged))
                    : facet_difference(index));
    return false;
  }

  // HIP chooses between the scopes of agent and system by what has finished, so only a missing fence is a difference.
  bool compare_fences(size_t index) {
    constexpr std::array kFences{"acquire", "release"};
    constexpr std::array kScopes{"none", "agent", "system", "undefined"};
    const WorkItem& item = a_.items()[index];
    for (size_t fence = 0; fence < kFences.size(); ++fence) {
      const unsigned in_a = item.fence_scopes[fence], in_b = counterpart(index).fence_scopes[fence];
      if (in_a == in_b) continue;
      const std::string text = fmt::format("{}: the scope of its {} fence is {} in A, and {} in B", item.label(),
                                           kFences[fence], kScopes[in_a], kScopes[in_b]);
      if (in_a == HSA_FENCE_SCOPE_NONE || in_b == HSA_FENCE_SCOPE_NONE) {
        add(index, DifferenceKind::work, &item, text);
        return false;
      }
      if (!std::exchange(has_noted_fence_, true)) comparison_.notes.push_back("perhaps by timing alone, " + text);
    }
    return true;
  }

  // A kernel may not read all of the host memory that it is given, so that counts only if something else differs.
  bool compare_uploads(size_t index) {
    const WorkItem& item = a_.items()[index];
    if (alignment_.redistributed || (item.dispatch && shared_input_)) return true;
    const std::optional<std::string> how = upload_difference(a_, item, b_, counterpart(index));
    if (!how) return true;
    if (item.dispatch) {
      shared_input_ = {index, fmt::format("what the host wrote for {} differs {}", item.label(), *how)};
      return true;
    }
    add(index, DifferenceKind::work, &item, fmt::format("what {} uploads differs {}", item.label(), *how));
    return false;
  }

  std::string facet_difference(size_t index) const {
    const auto of_a = a_.facets_of({index}), of_b = b_.facets_of({alignment_.in_b[index]});
    return first_mismatch_text(a_.items()[index], mismatches_of(of_a[0], of_b[0], false));
  }

  // Returns a device buffer of A's whose counterpart was another until now. Host buffers may change partners, since
  // the runtime stages copies through whichever one is free.
  const Region* pair_regions(const WorkItem& one, const WorkItem& other) {
    const std::span<const Use> uses = a_.uses_of(one), other_uses = b_.uses_of(other);
    if (uses.size() != other_uses.size()) return nullptr;
    const Region* exchanged = nullptr;
    for (size_t i = 0; i < uses.size(); ++i) {
      const Region& in_a = uses[i].region;
      const Region& in_b = other_uses[i].region;
      const uint64_t was_in_b = std::exchange(regions_in_b_[in_a.id], in_b.id);
      const uint64_t was_in_a = std::exchange(regions_in_a_[in_b.id], in_a.id);
      const bool changed = (was_in_b != 0 && was_in_b != in_b.id) || (was_in_a != 0 && was_in_a != in_a.id);
      if (changed && in_a.kind == Region::Kind::device && !alignment_.redistributed && !exchanged) exchanged = &in_a;
    }
    return exchanged;
  }

  bool compare_results(size_t index, ResultComparer& comparer) {
    const auto& results = a_.results();
    for (auto next = results.lower_bound({index}); next != results.end() && next->first.item == index; ++next) {
      const auto& [key, block] = *next;
      // Variables, and what a copy delivered, have the same id in both.
      const auto partner = regions_in_b_.find(key.region);
      if (partner == regions_in_b_.end() && key.region != 0 && key.region < Region::kVariableIds) continue;
      const uint64_t region = partner == regions_in_b_.end() ? key.region : partner->second;
      if (const auto how = comparer.compare(block, {alignment_.in_b[index], region, key.offset})) {
        add_result_difference(key, block, *how);
        return false;
      }
    }
    return true;
  }

  void add_result_difference(ResultKey key, const ResultBlock& block, const std::string& how) {
    const WorkItem& item = a_.items()[key.item];
    const std::string advice = block.at_checkpoint ? "" : "; recordings with --checkpoints show where it begins";
    if (key.region != 0) {
      add(key.item, DifferenceKind::result, &item,
          fmt::format("after {}, the buffer at {:#x} differs {}{}", item.label(), block.address - key.offset, how,
                      advice));
      return;
    }
    const WorkItem* writer = last_dispatch_on_source(key.item);
    add(key.item, DifferenceKind::result, writer,
        fmt::format("what {} delivers{} differs {}{}", item.label(), writer ? " after " + writer->label() : "", how,
                    writer ? advice : ""));
  }

  const WorkItem* last_dispatch_on_source(size_t copy) const {
    const std::span<const Use> uses = a_.uses_of(a_.items()[copy]);
    const auto source = std::ranges::find(uses, false, &Use::may_write);
    if (source == uses.end()) return nullptr;
    const auto is_source = [&](const Use& use) { return use.region.id == source->region.id; };
    for (size_t i = copy; i-- > 0;) {
      const WorkItem& item = a_.items()[i];
      if (item.dispatch && std::ranges::any_of(a_.uses_of(item), is_source)) return &item;
    }
    return nullptr;
  }

  void compare_partings() {
    std::erase_if(alignment_.partings, [&](const auto& parting) {
      return (parting.first == kNoItem && a_.trace().partial()) || (parting.second == kNoItem && b_.trace().partial());
    });
    if (alignment_.partings.empty()) return;
    const auto position = [](const auto& parting) { return parting.first == kNoItem ? parting.second : parting.first; };
    const auto first = *std::ranges::min_element(alignment_.partings, {}, position);
    const WorkItem* one = first.first == kNoItem ? nullptr : &a_.items()[first.first];
    const WorkItem* other = first.second == kNoItem ? nullptr : &b_.items()[first.second];
    const auto text = [](const WorkItem* item) { return item ? item->label() : "nothing more"; };
    add(position(first), DifferenceKind::work, one && (one->dispatch || !other) ? one : other,
        fmt::format("where A has {}, B has {}", text(one), text(other)));
  }

  void compare_order() {
    report_order(lost_orders(a_, b_, alignment_.in_b), true);
    report_order(lost_orders(b_, a_, alignment_.in_a), false);
  }

  void report_order(const LostOrders& lost, bool held_by_a) {
    orders_left_out_ |= lost.left_some_out;
    const auto in_a = [&](size_t item) { return held_by_a ? item : alignment_.in_a[item]; };
    const auto text = [&](const LostOrder& order) {
      return fmt::format("{} is ordered after {} in {}, but not in {}; both use {}",
                         a_.items()[in_a(order.second)].label(), a_.items()[in_a(order.first)].label(),
                         held_by_a ? "A" : "B", held_by_a ? "B" : "A", region_text(order.shared));
    };
    if (lost.enforced && !alignment_.redistributed) {
      const size_t position = in_a(lost.enforced->second);
      add(position, DifferenceKind::order, &a_.items()[position], text(*lost.enforced));
    } else if (const auto& order = lost.enforced ? lost.enforced : lost.by_timing) {
      comparison_.notes.push_back("perhaps by timing alone, " + text(*order));
    }
  }

  void add_notes() {
    auto& notes = comparison_.notes;
    if (alignment_.redistributed) notes.emplace_back("the same work is shared out differently among the threads");
    if (alignment_.gave_up && !differences_.empty()) {
      notes.emplace_back("too many threads or jobs are alike to try each with each, so the wrong ones may be compared");
    }
    if (orders_left_out_) {
      notes.push_back(
          fmt::format("where more than {} queues and copies in no order use one buffer, only the order of "
                      "the latest is compared",
                      kRecentUsers));
    }
    if (a_.code_objects() != b_.code_objects()) notes.emplace_back("the code objects differ");
    if (a_.ending() != b_.ending()) notes.push_back(fmt::format("A ends: {}; B ends: {}", a_.ending(), b_.ending()));
    if (!a_.trace().complete()) notes.push_back("A is incomplete: " + a_.trace().shortfall());
    if (!b_.trace().complete()) notes.push_back("B is incomplete: " + b_.trace().shortfall());
  }

  WorkList a_;
  WorkList b_;
  Alignment alignment_;
  std::unordered_map<uint64_t, uint64_t> regions_in_b_;
  std::unordered_map<uint64_t, uint64_t> regions_in_a_;
  std::multimap<size_t, Difference> differences_;               // By the item of A's at which each shows.
  std::optional<std::pair<size_t, std::string>> shared_input_;  // The first that differs, by item.
  bool orders_left_out_ = false, has_noted_fence_ = false;
  Comparison comparison_;
};

Json difference_json(const Difference& difference) {
  return {{"kind", name(difference.kind)},
          {"dispatch", or_null(difference.dispatch)},
          {"kernel", or_null(difference.kernel)},
          {"message", difference.message}};
}

}  // namespace

Comparison compare(TraceReader& a, TraceReader& b) { return Comparer(a, b).run(); }

std::string comparison_text(const Comparison& comparison) {
  std::string text;
  for (const Difference& difference : comparison.differences) {
    text += fmt::format("{} difference in {}: {}\n", text.empty() ? "First" : "Then a", name(difference.kind),
                        difference.message);
  }
  if (text.empty()) {
    text = fmt::format("Equal: {}, their order, and {} of results.\n",
                       counted(comparison.operations, "dispatch or copy", "dispatches and copies"),
                       size_text(comparison.result_bytes));
  }
  for (const std::string& note : comparison.notes) text += fmt::format("note: {}\n", note);
  return text;
}

Json comparison_json(const Comparison& comparison) {
  Json differences = Json::array();
  for (const Difference& difference : comparison.differences) differences.push_back(difference_json(difference));
  return {{"equal", differences.empty()},
          {"first", differences.empty() ? Json() : differences[0]},
          {"differences", differences},
          {"operations", comparison.operations},
          {"result_bytes", comparison.result_bytes},
          {"notes", comparison.notes}};
}

const char* name(DifferenceKind kind) {
  constexpr const char* kNames[] = {"work", "order", "result", "failure"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace hsarr::analysis

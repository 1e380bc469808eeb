#include "analysis/diff/padding.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kMostSuspectsRead = 1000;  // Their facets are held at once. Beyond these, only the results tell.

std::vector<FacetMismatch> telling_mismatches(const std::vector<Facet>& of_a, const std::vector<Facet>& of_b) {
  std::vector<FacetMismatch> mismatches = mismatches_of(of_a, of_b, true);
  std::erase_if(mismatches,
                [](const FacetMismatch& pair) { return pair.in_a->is_like_padding && pair.in_b->is_like_padding; });
  return mismatches;
}

}  // namespace

void PaddingJudge::take(size_t item) {
  if (a_.items()[item].structures != b_.items()[in_b_[item]].structures) suspects_.push_back(item);
}

// Of those that were cleared, the first and the last of each kernel; and then the others.
std::vector<size_t> PaddingJudge::items_to_read() const {
  std::map<const std::string*, std::pair<size_t, size_t>> ends;
  for (const size_t item : std::span(suspects_).first(cleared_)) {
    ends.try_emplace(a_.items()[item].title, item, item).first->second.second = item;
  }
  std::set<size_t> items;
  for (const auto& [kernel, both] : ends) items.insert({both.first, both.second});
  const std::span open = std::span(suspects_).subspan(cleared_);
  for (const size_t item : open.first(std::min(open.size(), kMostSuspectsRead))) items.insert(item);
  return {items.begin(), items.end()};
}

PaddingJudge::Verdict PaddingJudge::verdict() const {
  const std::vector<size_t> items = items_to_read();
  std::vector<size_t> counterparts;
  counterparts.reserve(items.size());
  for (const size_t item : items) counterparts.push_back(in_b_[item]);
  const auto facets_a = a_.facets_of(items), facets_b = b_.facets_of(counterparts);

  // A part that has differed without changing a result is taken for padding whenever it differs again.
  Verdict verdict;
  std::map<std::pair<const std::string*, std::string>, size_t> times_harmless;  // By kernel and part.
  std::vector<std::pair<size_t, FacetMismatch>> harmless;
  for (size_t i = 0; i < items.size(); ++i) {
    const WorkItem& item = a_.items()[items[i]];
    if (i == 0) verdict.first = first_mismatch_text(item, mismatches_of(facets_a[i], facets_b[i], true));
    const bool is_cleared = cleared_ != 0 && items[i] <= suspects_[cleared_ - 1];
    for (const FacetMismatch& mismatch : telling_mismatches(facets_a[i], facets_b[i])) {
      const std::pair part(item.title, mismatch.in_a->name);
      if (!is_cleared && !times_harmless.contains(part)) {
        verdict.cause = {items[i], first_mismatch_text(item, {mismatch})};
        return verdict;
      }
      ++times_harmless[part];
      if (is_cleared) harmless.emplace_back(items[i], mismatch);
    }
  }
  // The results that agreed may have been of other work. Unlike padding, a cause differs in just one dispatch.
  for (const auto& [index, mismatch] : harmless) {
    const WorkItem& item = a_.items()[index];
    if (times_harmless[{item.title, mismatch.in_a->name}] != 1) continue;
    verdict.cause = {index, first_mismatch_text(item, {mismatch})};
    break;
  }
  return verdict;
}

}  // namespace hsarr::analysis

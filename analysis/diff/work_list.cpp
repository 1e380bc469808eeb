#include "analysis/diff/work_list.h"

#include <fmt/core.h>

#include "analysis/wording.h"
#include "hsa/kernel_names.h"
#include "model/operation_table.h"
#include "model/progress.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kSampleSize = 64;

uint64_t signature_of(const std::vector<Facet>& facets, bool may_be_padding) {
  uint64_t signature = 0;
  for (const Facet& facet : facets) {
    if (facet.may_be_padding != may_be_padding) continue;
    signature = checksum_of({reinterpret_cast<const uint8_t*>(facet.value.data()), facet.value.size()}, signature);
  }
  return signature;
}

std::string kind_of_failure(schema::Failure::Reader failure) {
  if (failure.getKind() == schema::Failure::Kind::MEMORY_FAULT) return "a GPU memory fault";
  if (failure.getKind() == schema::Failure::Kind::QUEUE_ERROR)
    return constant_name(value_type("status"), failure.getCode());
  return "a hardware exception";
}

}  // namespace

std::string WorkItem::label() const {
  return dispatch ? fmt::format("dispatch {} ({})", *dispatch, shown_name(*title))
                  : fmt::format("{} at event {}", *title, event);
}

std::string first_mismatch_text(const WorkItem& item, const std::vector<FacetMismatch>& mismatches) {
  if (mismatches.empty()) return item.label() + ": its arguments are not laid out alike";
  const auto [in_a, in_b] = mismatches.front();
  return fmt::format("{}: {} is {} in A, and {} in B", item.label(), in_a->name, in_a->value, in_b->value);
}

class WorkList::Reader {
 public:
  explicit Reader(WorkList& list) : list_(list), state_(list.trace_), describer_(list.trace_, state_) {
    walk(list.trace_, state_, [&](Event event) { add(event); });
    for (const CodeFile& file : describer_.code_files().all()) list.code_objects_.insert(file.hash);
  }

 private:
  struct Users {
    size_t last = 0;
    uint32_t thread = 0;
    uint64_t signatures = 0;
    bool shared = false;
    RangeSet overwritten;  // By the host, going on from a completion, since the last.
  };

  void add(Event event) {
    describer_.apply(event);
    if (WorkDescriber::is_work(event)) add_work(event);
    if (event.isWrite()) add_write(event.getWrite());
    if (event.isWrite()) add_locked_input(event.getWrite());
    if (event.isWrite() && event.getWrite().getWriter() == schema::Write::Writer::HOST) {
      host_writes_.emplace_back(event.getWrite().getAddress(), StoredBytes(event.getWrite().getData()));
    }
    follow_completions(event);
    if (event.isCheck() && !event.getCheck().getEarly()) add_result(event.getCheck());
    if (event.isAllocate()) add_allocated(event.getAllocate());
    if (event.isLoadCode()) add_allocated(event.getLoadCode());
    if (event.isFailure() && list_.failure_.empty()) list_.failure_ = kind_of_failure(event.getFailure());
    if (event.isEnd()) list_.ending_ = describe(event.getEnd());
  }

  void follow_completions(Event event) {
    progress_.apply(event);
    if (!event.isWrite() && !event.isCheck()) follows_finish_ = event.isFinished();
    if (is_submission(event)) items_before_signal_[Submission(event).completion] = list_.items_.size();
    if (event.isDestroySignal()) items_before_signal_.erase(event.getDestroySignal());
    if (!event.isObserve() || event.getObserve().getValue() > 0) return;
    items_at_completion_ = list_.items_.size();
    if (const auto found = items_before_signal_.find(event.getObserve().getSignal());
        found != items_before_signal_.end()) {
      items_seen_finished_ = std::max(items_seen_finished_, found->second);
    }
  }

  bool was_just_found_finished(uint64_t operation) const {
    return follows_finish_ && progress_.just_finished(operation);
  }

  // With the address just past it, which programs also keep.
  void add_allocated(auto block) { list_.allocated_.add(Range::of(block.getAddress(), block.getSize() + 1)); }

  void add_work(Event event) {
    WorkDescription work = describer_.describe(event);
    const uint64_t signature = signature_of(work.facets, false), structures = signature_of(work.facets, true);
    for (const Use& use : work.uses) add_user(use, event.getThread(), signature + structures);
    if (event.isCopy()) destinations_[list_.items_.size()] = event.getCopy().getDestination().getAddress();
    const Submission submission(event);
    item_by_operation_.set(submission.operation, list_.items_.size());
    WorkItem& item = list_.items_.push_back(
        {.event = state_.events(),
         .operation = submission.operation,
         .thread = event.getThread(),
         .queue = submission.queue,
         .dispatch = state_.is_dispatch(event) ? std::optional(state_.dispatches()) : std::nullopt,
         .title = &*list_.titles_.insert(work.facets[0].value).first,
         .signature = signature,
         .structures = structures,
         .uses = list_.uses_.append(work.uses)});
    if (item.dispatch) {
      const Packet packet = packet_of(event.getPacket());
      item.fence_scopes = {static_cast<uint8_t>(packet.acquire_scope()), static_cast<uint8_t>(packet.release_scope())};
    }
    for (auto& [address, bytes] : std::exchange(host_writes_, {})) add_upload(item, event, address, std::move(bytes));
  }

  // The recorder saves what the host has written just before the operation that needs it.
  void add_upload(const WorkItem& item, Event event, uint64_t address, StoredBytes bytes) {
    if (event.isCopy()) {
      const Range source = span_of(event.getCopy(), event.getCopy().getSource());
      const bool is_dense = source.size() == event.getCopy().getSize();
      if (is_dense && source.contains(Range::of(address, bytes.size)))
        list_.uploads_[item.event].push_back({std::move(bytes), 0, static_cast<int64_t>(address - source.begin)});
      return;
    }
    const std::span<const Use> uses = list_.uses_of(item);
    const auto use = std::ranges::find_if(uses, [&](const Use& one) { return one.region.range.contains(address); });
    if (use == uses.end()) return;
    list_.uploads_[item.event].push_back({std::move(bytes), static_cast<size_t>(use - uses.begin()),
                                          static_cast<int64_t>(address - use->region.range.begin)});
  }

  void add_user(const Use& use, uint32_t thread, uint64_t signature) {
    Users& users = users_[use.region.id];
    users.last = list_.items_.size();
    users.overwritten = {};
    if (!use.may_write) return;
    users.shared |= users.signatures != 0 && users.thread != thread;
    users.thread = thread;
    users.signatures += signature;
  }

  // Whether a check comes before such a write or after it depends on timing. Bytes of unknown writer are the kernel's
  // results, until the host has seen a signal of that dispatch or of a later operation.
  void add_write(schema::Write::Reader write) {
    const auto region = describer_.region_at(write.getAddress());
    const auto users = region ? users_.find(region->id) : users_.end();
    const size_t finished = has_unknown_writer(write) ? items_seen_finished_ : items_at_completion_;
    if (users == users_.end() || users->second.last >= finished) return;
    // The signal that the host saw may have been another queue's.
    const uint64_t operation = list_.items_[users->second.last].operation;
    if (has_unknown_writer(write) && (progress_.is_unfinished(operation) || was_just_found_finished(operation))) return;
    users->second.overwritten.add(Range::of(write.getAddress(), write.getData().getSize()));
  }

  void add_locked_input(schema::Write::Reader write) {
    const Buffer* buffer = state_.buffer_at(write.getAddress());
    if (!buffer || buffer->kind != schema::Allocation::Kind::LOCKED || has_unknown_writer(write) || write.hasMask())
      return;
    locked_inputs_[{describer_.region_at(write.getAddress())->id, write.getAddress(), write.getData().getSize()}] =
        std::make_shared<StoredBytes>(write.getData());
  }

  // A result belongs to the operation that its check names, or else to the last one that named its memory.
  std::optional<ResultKey> key_of(schema::Check::Reader check) const {
    const size_t* named = item_by_operation_.find(check.getOperation());
    if (named && destinations_.contains(*named))
      return ResultKey{*named, 0, check.getAddress() - destinations_.at(*named)};

    const auto region = describer_.region_at(check.getAddress());
    if (!region || !(named || users_.contains(region->id))) return std::nullopt;
    return ResultKey{named ? *named : users_.at(region->id).last, region->id, check.getAddress() - region->range.begin};
  }

  bool overlaps_earlier_result(ResultKey key, uint64_t size) const {
    auto before = list_.results_.lower_bound({key.item, key.region, key.offset + size});
    if (before == list_.results_.begin()) return false;
    const auto& [other, block] = *--before;
    return other.item == key.item && other.region == key.region && other.offset + block.size > key.offset;
  }

  void add_result(schema::Check::Reader check) {
    const auto expected = check.getExpected();
    const auto key = key_of(check);
    if (!key || expected.getSize() == 0 || overlaps_earlier_result(*key, expected.getSize())) return;
    const Users& users = users_[key->region];
    if (users.overwritten.overlaps(Range::of(check.getAddress(), expected.getSize()))) return;
    const auto given = locked_inputs_.find({key->region, check.getAddress(), expected.getSize()});
    const ResultBlock& block = list_.results_[*key] = {StoredBytes(expected), check.getAddress(), check.getCheckpoint(),
                                                       users.shared ? users.signatures : 0,
                                                       given == locked_inputs_.end() ? nullptr : given->second};
    if (const auto bytes = key->offset == 0 ? block.read(list_.trace_) : std::nullopt) {
      list_.items_[key->item].sample += checksum_of(ByteView(*bytes).first(std::min(bytes->size(), kSampleSize)));
    }
  }

  WorkList& list_;
  TraceState state_;
  WorkDescriber describer_;
  Progress progress_;
  OperationTable<size_t> item_by_operation_;
  std::vector<std::pair<uint64_t, StoredBytes>> host_writes_;  // Since the last item, with their addresses.
  bool follows_finish_ = false;     // Only writes and checks have come since the last `finished` event.
  size_t items_at_completion_ = 0;  // When the host last saw a signal at 0.
  size_t items_seen_finished_ = 0;  // Up to the latest operation whose completion signal it saw at 0.
  std::unordered_map<uint64_t, size_t> items_before_signal_;  // By completion signal; its own item included.
  std::map<std::array<uint64_t, 3>, std::shared_ptr<const StoredBytes>> locked_inputs_;  // By region, address and size.
  std::unordered_map<uint64_t, Users> users_;                                            // By region.
  std::unordered_map<size_t, uint64_t> destinations_;                                    // Of the copies, by item.
};

WorkList::WorkList(TraceReader& trace) : trace_(trace) { Reader{*this}; }

std::span<const Upload> WorkList::uploads_of(const WorkItem& item) const {
  const auto found = uploads_.find(item.event);
  return found == uploads_.end() ? std::span<const Upload>() : found->second;
}

std::vector<std::vector<Facet>> WorkList::facets_of(const std::vector<size_t>& items) const {
  std::vector<std::vector<Facet>> facets(items.size());
  std::map<uint64_t, size_t> wanted;  // By event, the index in `facets`.
  for (size_t i = 0; i < items.size(); ++i) wanted[items_[items[i]].event] = i;
  TraceState state(trace_);
  WorkDescriber describer(trace_, state);
  for (const Event event : trace_.events()) {
    describer.apply(event);
    if (const auto found = wanted.extract(state.events())) facets[found.mapped()] = describer.describe(event).facets;
    if (wanted.empty()) break;
    state.apply(event);
  }
  return facets;
}

}  // namespace hsarr::analysis

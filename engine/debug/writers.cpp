#include "engine/debug/writers.h"

#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

Bytes encoded_copy(Event event) {
  thread_local EventBuilder builder;
  builder.start(event).disownCall();
  const ByteView bytes = builder.encode();
  return {bytes.begin(), bytes.end()};
}

std::optional<Writers::Effect> effect_of_copy(schema::Copy::Reader copy, schema::Copy::Side::Reader to,
                                              schema::Copy::Side::Reader from, Range range) {
  const std::vector<Range> rows = rows_of(copy, to), sources = rows_of(copy, from);
  for (size_t row = 0; row < std::min(rows.size(), sources.size()); ++row) {
    if (const Range shared = rows[row] & range; !shared.empty())
      return Writers::Effect{shared, sources[row].begin + (shared.begin - rows[row].begin)};
  }
  return std::nullopt;
}

}  // namespace

Writers::Writers(TraceReader& trace, const std::vector<Supply>& supplies)
    : trace_(trace), model_(Evidence::all, [this](const WorkModel::Node& started) {
        starts_[started.number] = all_.size();
        if (auto writer = waiting_.extract(started.number)) add(std::move(writer.mapped()));
      }) {
  for (const auto [event, address, size] : supplies) supplies_.emplace(event, Range::of(address, size));
}

void Writers::add(Writer writer) {
  all_.push_back(std::move(writer));
  times_.push_back(events_);
}

void Writers::apply(Event event, const TraceState& before) {
  using enum Writer::Kind;
  events_ = before.events();
  has_snapshot_ |= event.isSnapshot();
  if (before.is_dispatch(event)) waiting_[operation_of(event)] = {dispatch, events_, operation_of(event)};
  if (event.isCopy() && event.getCopy().getKind() != schema::Copy::Kind::PREFETCH && !is_indirect(event.getCopy())) {
    const auto own = event.getCopy();
    const Range span =
        own.getKind() == schema::Copy::Kind::SWAP ? Range{0, UINT64_MAX} : span_of(own, own.getDestination());
    waiting_[own.getOperation()] = {own.getKind() == schema::Copy::Kind::FILL ? fill : copy, events_,
                                    own.getOperation(), span, encoded_copy(event)};
  }
  if (event.isCancel() && starts_.contains(event.getCancel()) && start_of(event.getCancel()) < all_.size()) {
    if (Writer& refused = all_[start_of(event.getCancel())]; refused.operation == event.getCancel()) refused.span = {};
  }
  if (event.isAllocate()) {
    const auto allocation = event.getAllocate();
    const bool is_vram = allocation.getKind() == schema::Allocation::Kind::DEVICE ||
                         allocation.getKind() == schema::Allocation::Kind::MAPPED;
    // Managed memory is announced again as it grows, and keeps its contents.
    if (allocation.getKind() != schema::Allocation::Kind::MANAGED || event.getThread() != 0)
      add({is_vram ? new_vram : new_host_memory, events_, 0, Range::of(allocation.getAddress(), allocation.getSize())});
  }
  if (event.isLoadCode())
    add({code, events_, 0, Range::of(event.getLoadCode().getAddress(), event.getLoadCode().getSize())});
  if (event.isStored()) add({host, events_, 0, Range::of(event.getStored().getAddress(), event.getStored().getSize())});
  if (event.isWrite()) add_write(event, before);
  add_image_call(event, before);
  model_.apply(event);
  if (!event.isFinished()) return;
  for (const uint64_t operation : model_.progress().just_finished()) ends_[operation] = events_;
}

void Writers::add_write(Event event, const TraceState& before) {
  const auto write = event.getWrite();
  if (has_unknown_writer(write)) {
    for (auto [supply, end] = supplies_.equal_range(events_); supply != end; ++supply)
      add({Writer::Kind::host, events_, 0, supply->second, encoded_copy(event)});
    return;
  }
  const bool restates = write.getWriter() == schema::Write::Writer::SNAPSHOT;
  const Buffer* buffer = before.buffer_at(write.getAddress());
  const bool is_stale_vram = restates && !has_snapshot_ && buffer && buffer->kind == schema::Allocation::Kind::DEVICE;
  if (is_stale_vram) return;
  add({restates && has_snapshot_ ? Writer::Kind::snapshot : Writer::Kind::host, events_, 0,
       Range::of(write.getAddress(), write.getData().getSize()), encoded_copy(event)});
}

// The trace does not say which bytes a transfer changes, so it may be those of any image.
void Writers::add_image_call(Event event, const TraceState& before) {
  const Function* function = function_of(event);
  if (function && function->action == Action::image_create) {
    for (const Buffer* buffer : before.buffers_named_in(bytes_of(arguments_of(event.getCall()))))
      pixels_.add(buffer->range);
  }
  if (!function || function->action != Action::image_transfer ||
      event.getCall().getPhase() != schema::Call::Phase::ENTERED)
    return;
  for (const Range pixels : pixels_.within()) add({Writer::Kind::image_call, events_, 0, pixels});
}

size_t Writers::start_of(uint64_t operation) const {
  return starts_.contains(operation) ? starts_.at(operation) : all_.size();
}

// What the recorder found as it saw the end comes before the next operation.
size_t Writers::end_of(uint64_t operation) const {
  size_t end = ends_.contains(operation) ? before_event(ends_.at(operation)) : all_.size();
  while (end < all_.size() && all_[end].kind == Writer::Kind::host) ++end;
  return end;
}

size_t Writers::before_event(uint64_t event) const { return std::ranges::lower_bound(times_, event) - times_.begin(); }

// A mask has only the bytes that changed, so one stands for its word.
std::optional<Writers::Effect> Writers::effect_of_write(schema::Write::Reader write, Range range) const {
  const Range whole = Range::of(write.getAddress(), write.getData().getSize()), word = range.widened(4) & whole;
  const Bytes mask = read_mask(trace_, write);
  bool has_changed = mask.empty();
  for (uint64_t address = word.begin; !has_changed && address < word.end; ++address)
    has_changed = mask_has(mask, address - whole.begin);
  if (!has_changed || !whole.contains(range)) return std::nullopt;
  const Bytes data = stored_bytes(trace_, write.getData()).value_or(Bytes());
  if (data.size() != whole.size()) return Effect{range};
  const ByteView value = ByteView(data).subspan(range.begin - whole.begin, range.size());
  return Effect{range, 0, {value.begin(), value.end()}};
}

std::optional<Writers::Effect> Writers::effect(const Writer& writer, Range range) const {
  const Range shared = writer.span & range;
  if (shared.empty()) return std::nullopt;
  if (writer.encoded.empty()) return Effect{shared};
  EventReader reader(writer.encoded);
  if (reader.event().isWrite()) return effect_of_write(reader.event().getWrite(), shared);
  const auto copy = reader.event().getCopy();
  if (writer.kind == Writer::Kind::fill) {
    Effect filled{shared};
    for (uint64_t address = shared.begin; address < shared.end; ++address)
      filled.value.push_back(copy.getPattern() >> 8 * (address % 4));
    return filled;
  }
  auto copied = effect_of_copy(copy, copy.getDestination(), copy.getSource(), range);
  if (copied || copy.getKind() != schema::Copy::Kind::SWAP) return copied;
  return effect_of_copy(copy, copy.getSource(), copy.getDestination(), range);
}

}  // namespace hsarr::engine

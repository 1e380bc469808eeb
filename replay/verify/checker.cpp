#include "replay/verify/checker.h"

#include <fmt/core.h>

#include <cmath>

#include "hsa/kernel_names.h"

namespace hsarr::replay {
namespace {

// `address` says how the words are aligned.
std::optional<Deviation> first_difference(uint64_t address, ByteView expected, ByteView actual) {
  const size_t offset = std::ranges::mismatch(expected, actual).in1 - expected.begin();
  if (offset == expected.size()) return std::nullopt;
  const size_t into = (address + offset) % 4, word = offset - into;
  if (into > offset || word + 4 > expected.size()) {
    return Deviation{.offset = offset,
                     .text = fmt::format("expected the byte {:#04x}, got {:#04x}", expected[offset], actual[offset])};
  }
  return Deviation{.offset = offset,
                   .text = fmt::format("expected the word {:#010x} ({} as a float), got {:#010x} ({})",
                                       value_at<uint32_t>(expected, word), value_at<float>(expected, word),
                                       value_at<uint32_t>(actual, word), value_at<float>(actual, word))};
}

}  // namespace

void Checker::finished(const ScheduledOperation& operation) {
  if (!operation.dispatch) return;
  latest_ = {*operation.dispatch, operation.number, operation.event, operation.kernel};
  for (const Range buffer : operation.named) last_dispatch_[buffer.begin] = latest_;
}

std::optional<Deviation> Checker::compare(uint64_t address, ByteView expected, ByteView actual) {
  const std::optional<Tolerance>& tolerance = playback_.request.tolerance;
  if (!sufficient_) {
    sufficient_.emplace();
    for (const FloatType type : kFloatTypes) {
      if (!tolerance || type == tolerance->type) sufficient_->push_back({type});
    }
  }
  for (Tolerance& least : *sufficient_) {
    least.relative = std::max(least.relative, largest_error(least.type, address, expected, actual));
  }
  std::erase_if(*sufficient_, [](Tolerance least) { return std::isinf(least.relative); });
  if (!tolerance) return first_difference(address, expected, actual);
  if (!sufficient_->empty() && sufficient_->front().relative <= tolerance->relative) return std::nullopt;
  return first_beyond(*tolerance, address, expected, actual);
}

std::optional<Bytes> Checker::expected_bytes(schema::Blob::Reader blob) const {
  if (playback_.trace.has(blob)) return playback_.trace.read(blob);
  return reference_ && reference_->has(blob) ? std::optional(reference_->read(blob)) : std::nullopt;
}

void Checker::check(schema::Check::Reader check, ByteView actual, bool counts) {
  const auto blob = check.getExpected();
  Hash hash = hash_of(actual);
  Bytes with_recorded_handles;
  if (hash != content_hash(blob) && !playback_.stand_ins.empty()) {
    actual = with_recorded_handles = playback_.stand_ins.undone_in(actual, expected_bytes(blob));
    hash = hash_of(actual);
  }
  digest_ = hash_of(bytes_of(std::array{digest_, hash, Hash{actual.size(), 1}}));

  if (hash == content_hash(blob)) {
    playback_.result.checks_passed += counts;
    return;
  }
  std::optional<Deviation> difference;
  if (const std::optional<Bytes> expected = expected_bytes(blob)) {
    const uint64_t address = check.getOrigin() != 0 ? check.getOrigin() : check.getAddress();
    difference = compare(address, *expected, actual);
  } else {
    difference =
        Deviation{.text = fmt::format("somewhere in the {} bytes from here, of which the trace keeps only a hash",
                                      actual.size())};
    rule_out_tolerances();
    if (playback_.request.tolerance) {
      if (undecided_) return;
      undecided_ = describe(check, 0, difference->text);
      undecided_->kind = FindingKind::unsupported;
      undecided_->message.add("--tolerance needs the bytes, so record the program again, without --checkpoints");
      return;
    }
  }
  if (!difference) {
    playback_.result.checks_passed += counts;
    return;
  }
  ++playback_.result.checks_failed;
  if (playback_.request.sends_differences)
    engine_.send(Difference{playback_.state.events(), {actual.begin(), actual.end()}});
  if (first_) return;
  first_ = describe(check, difference->offset, difference->text);
  playback_.result.diverged_at = playback_.state.events();
}

void Checker::check_output(schema::Check::Reader check, ByteView actual, bool right_after_dispatch) {
  if (other_output_ || hash_of(actual) == content_hash(check.getExpected())) return;
  const auto difference = compare(check.getAddress(), expected_bytes(check.getExpected()).value(), actual);
  if (!difference) return;
  other_output_ = describe(check, difference->offset, difference->text);
  other_output_->message.add("the program never read this back, so the original kernels gave the expected value");
  other_output_->exact = right_after_dispatch;
}

void Checker::check_copy(const ScheduledOperation& copy, uint64_t address, ByteView source, ByteView delivered) {
  const auto difference = first_difference(address, source, delivered);
  if (!difference || first_) return;
  rule_out_tolerances();
  address += difference->offset;
  first_ = copy.failure(FindingKind::divergence, fmt::format("{} did not deliver its source to {}: {}", copy.describe(),
                                                             playback_.state.describe(address), difference->text));
  first_->address = address;
  first_->values = difference->text;
  first_->exact = true;
  if (const Buffer* buffer = playback_.state.buffer_at(address)) first_->buffer = buffer->range.begin;
}

Finding Checker::describe(schema::Check::Reader check, size_t offset, const std::string& difference) const {
  // The buffer that a copy read says more than the staging memory that it wrote.
  const TraceState& state = playback_.state;
  const bool at_origin =
      state.buffer_at(check.getOrigin() + offset) || state.freed_buffer_at(check.getOrigin() + offset);
  const uint64_t address = (at_origin ? check.getOrigin() : check.getAddress()) + offset;
  Finding failure{FindingKind::divergence,
                  fmt::format("results differ at {}: {}", state.describe(address), difference)};
  failure.address = address;
  failure.event = state.events();
  failure.values = difference;

  const Dispatch* dispatch = check.getCheckpoint() && latest_.operation == check.getOperation() ? &latest_ : nullptr;
  failure.exact = dispatch != nullptr;
  if (const Buffer* buffer = state.buffer_at(address)) {
    failure.buffer = buffer->range.begin;
    if (const auto last = last_dispatch_.find(buffer->range.begin); !dispatch && last != last_dispatch_.end()) {
      dispatch = &last->second;
    }
  }
  if (dispatch) {
    failure.message.add(
        fmt::format("{} {} ({})",
                    failure.exact ? "this is the checkpoint after dispatch" : "the last dispatch given this buffer was",
                    dispatch->number, shown_name(*dispatch->kernel)));
    failure.dispatch = dispatch->number;
    failure.kernel = *dispatch->kernel;
    failure.operation = dispatch->operation;
    failure.event = dispatch->event;
  }
  return failure;
}

void Checker::diverged(Finding failure) {
  ++playback_.result.checks_failed;
  rule_out_tolerances();
  failure.event = playback_.state.events();
  if (!first_) first_ = std::move(failure);
}

std::string Checker::digest() const { return fmt::format("{:016x}{:016x}", digest_.high, digest_.low); }

}  // namespace hsarr::replay

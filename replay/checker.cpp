#include "replay/checker.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "format/kernel_names.h"

namespace hsarr::replay {
namespace {

size_t element_size(const std::string& type) { return type == "f64" ? 8 : type == "f32" ? 4 : 2; }

double element_at(const std::string& type, ByteView bytes, size_t offset) {
  if (type == "f64") return value_at<double>(bytes, offset);
  if (type == "f32") return value_at<float>(bytes, offset);
  const auto bits = value_at<uint16_t>(bytes, offset);
  if (type == "bf16") return std::bit_cast<float>(uint32_t{bits} << 16);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction != 0 ? NAN : INFINITY)
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

bool is_close(double expected, double actual, double relative) {
  if (!std::isfinite(expected) || !std::isfinite(actual)) return std::isnan(expected) && std::isnan(actual);
  return std::abs(expected - actual) <= relative * std::max(std::abs(expected), std::abs(actual));
}

struct Difference {
  size_t offset;
  std::string text;
};

// `address` says how the elements are aligned.
std::optional<Difference> first_difference(uint64_t address, ByteView expected, ByteView actual,
                                           const std::optional<Tolerance>& tolerance) {
  const size_t size = tolerance ? element_size(tolerance->type) : 4;
  for (size_t offset = 0; offset < expected.size(); ++offset) {
    if (expected[offset] == actual[offset]) continue;
    const size_t into = (address + offset) % size;
    if (into > offset || offset - into + size > expected.size()) {
      return Difference{offset,
                        fmt::format("expected the byte {:#04x}, got {:#04x}", expected[offset], actual[offset])};
    }
    const size_t element = offset - into;
    if (!tolerance) {
      return Difference{offset, fmt::format("expected the word {:#010x} ({} as a float), got {:#010x} ({})",
                                            value_at<uint32_t>(expected, element), value_at<float>(expected, element),
                                            value_at<uint32_t>(actual, element), value_at<float>(actual, element))};
    }
    const double wanted = element_at(tolerance->type, expected, element);
    const double got = element_at(tolerance->type, actual, element);
    if (!is_close(wanted, got, tolerance->relative)) {
      return Difference{element, fmt::format("expected the {} {}, got {}", tolerance->type, wanted, got)};
    }
  }
  return std::nullopt;
}

}  // namespace

void Checker::finished(const Operation& operation) {
  if (!operation.dispatch) return;
  latest_ = {*operation.dispatch, operation.number, operation.event, operation.kernel};
  for (const Range buffer : operation.named) last_dispatch_[buffer.begin] = latest_;
}

void Checker::check(schema::Check::Reader check, ByteView actual, bool counts) {
  const auto blob = check.getExpected();
  const Hash hash = hash_of(actual);
  digest_ = hash_of(bytes_of(std::array{digest_, hash, Hash{actual.size(), 1}}));

  std::optional<Difference> difference;
  if (blob.hasBytes() || hash != hash_of(blob)) {
    const uint64_t address = check.getOrigin() != 0 ? check.getOrigin() : check.getAddress();
    difference =
        context_.trace.has(blob)
            ? first_difference(address, context_.trace.read(blob), actual, context_.request.tolerance)
            : Difference{0, fmt::format("somewhere in the {} bytes from here, of which the trace keeps only a hash",
                                        actual.size())};
  }
  if (!difference) {
    context_.result.checks_passed += counts;
    return;
  }
  ++context_.result.checks_failed;
  if (!first_) first_ = describe(check, difference->offset, difference->text);
}

void Checker::check_copy(const Operation& copy, uint64_t address, ByteView source, ByteView delivered) {
  const auto difference = first_difference(address, source, delivered, std::nullopt);
  if (!difference || first_) return;
  address += difference->offset;
  first_ = copy.failure("divergence", fmt::format("{} did not deliver its source to {}: {}", copy.describe(),
                                                  context_.state.describe(address), difference->text));
  first_->address = address;
  first_->values = difference->text;
  first_->exact = true;
  if (const Buffer* buffer = context_.state.buffer_at(address)) first_->buffer = buffer->range.begin;
}

Failure Checker::describe(schema::Check::Reader check, size_t offset, const std::string& difference) const {
  // The buffer that a copy read says more than the staging memory that it wrote.
  const TraceState& state = context_.state;
  const bool at_origin =
      state.buffer_at(check.getOrigin() + offset) || state.freed_buffer_at(check.getOrigin() + offset);
  const uint64_t address = (at_origin ? check.getOrigin() : check.getAddress()) + offset;
  Failure failure{"divergence", fmt::format("results differ at {}: {}", state.describe(address), difference)};
  failure.address = address;
  failure.event = state.events();
  failure.values = difference;

  const Dispatch* dispatch = check.getCheckpoint() && latest_.operation == check.getOperation() ? &latest_ : nullptr;
  failure.exact = dispatch != nullptr;
  if (dispatch) failure.message += fmt::format("; this is the checkpoint after dispatch {}", dispatch->number);
  if (const Buffer* buffer = state.buffer_at(address)) {
    failure.buffer = buffer->range.begin;
    if (const auto last = last_dispatch_.find(buffer->range.begin); !dispatch && last != last_dispatch_.end()) {
      dispatch = &last->second;
      failure.message += fmt::format("; the last dispatch given this buffer was {}", dispatch->number);
    }
  }
  if (dispatch) {
    failure.message += fmt::format(" ({})", shown_name(*dispatch->kernel));
    failure.dispatch = dispatch->number;
    failure.kernel = *dispatch->kernel;
    failure.operation = dispatch->operation;
    failure.event = dispatch->event;
  }
  return failure;
}

void Checker::diverged(Failure failure) {
  ++context_.result.checks_failed;
  failure.event = context_.state.events();
  if (!first_) first_ = std::move(failure);
}

std::string Checker::digest() const { return fmt::format("{:016x}{:016x}", digest_.high, digest_.low); }

}  // namespace hsarr::replay

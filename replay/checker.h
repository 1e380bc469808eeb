#pragma once

#include "replay/differences.h"
#include "replay/operation.h"
#include "replay/tolerance.h"

namespace hsarr::replay {

// Compares what the replay computed with what the recording saw, and keeps the digest and the first difference.
class Checker {
 public:
  explicit Checker(Context& context);

  void finished(const Operation& operation);
  void forget(uint64_t buffer) { last_dispatch_.erase(buffer); }

  // Without `counts`, agreement is not counted as a check passed.
  void check(schema::Check::Reader check, ByteView actual, bool counts);

  // Of memory that the trace's own kernels left in a reference. It counts only if no check of the trace fails.
  void check_output(schema::Check::Reader check, ByteView actual, bool right_after_dispatch);
  const std::optional<Failure>& first_other_output() const { return other_output_; }
  void take_bytes_from(TraceReader& reference) { reference_ = &reference; }

  void check_copy(const Operation& copy, uint64_t address, ByteView source, ByteView delivered);

  void diverged(Failure failure);
  const std::optional<Failure>& first_divergence() const { return first_; }
  // The first check that differs by an unknown amount, which the tolerance may or may not accept.
  const std::optional<Failure>& first_undecided() const { return undecided_; }
  std::vector<Tolerance> sufficient_tolerances() const { return sufficient_.value_or(std::vector<Tolerance>()); }
  std::string digest() const;

 private:
  struct Dispatch {
    uint64_t number = 0;
    uint64_t operation = 0;
    uint64_t event = 0;
    std::shared_ptr<const std::string> kernel;
  };

  std::optional<Deviation> compare(uint64_t address, ByteView expected, ByteView actual);  // Of blocks that differ.
  std::optional<Bytes> expected_bytes(schema::Blob::Reader blob) const;
  void rule_out_tolerances() { sufficient_.emplace(); }
  Failure describe(schema::Check::Reader check, size_t offset, const std::string& difference) const;

  Context& context_;
  Hash digest_;
  std::optional<Differences> differences_;
  std::optional<Failure> first_;
  std::optional<Failure> other_output_;
  std::optional<Failure> undecided_;
  TraceReader* reference_ = nullptr;
  std::optional<std::vector<Tolerance>> sufficient_;  // From the first difference on.
  Dispatch latest_;
  std::unordered_map<uint64_t, Dispatch> last_dispatch_;  // That was given each buffer.
};

}  // namespace hsarr::replay

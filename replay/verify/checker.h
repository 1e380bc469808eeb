#pragma once

#include "replay/messages.h"
#include "replay/runtime/playback.h"
#include "replay/schedule/operation.h"
#include "replay/verify/tolerance.h"

namespace hsarr::replay {

// Compares what the replay computed with what the recording saw, and keeps the digest and the first difference.
class Checker {
 public:
  Checker(Playback& playback, const ReplayerEnd& engine) : playback_(playback), engine_(engine) {}

  void finished(const ScheduledOperation& operation);
  void forget(uint64_t buffer) { last_dispatch_.erase(buffer); }

  // Without `counts`, agreement is not counted as a check passed.
  void check(schema::Check::Reader check, ByteView actual, bool counts);

  // Of memory that the trace's own kernels left in a reference. It counts only if no check of the trace fails.
  void check_output(schema::Check::Reader check, ByteView actual, bool right_after_dispatch);
  const std::optional<Finding>& first_other_output() const { return other_output_; }
  void take_bytes_from(TraceReader& reference) { reference_ = &reference; }

  void check_copy(const ScheduledOperation& copy, uint64_t address, ByteView source, ByteView delivered);

  void diverged(Finding failure);
  const std::optional<Finding>& first_divergence() const { return first_; }
  // The first check that differs by an unknown amount, which the tolerance may or may not accept.
  const std::optional<Finding>& first_undecided() const { return undecided_; }
  std::vector<Tolerance> sufficient_tolerances() const { return sufficient_.value_or(std::vector<Tolerance>()); }
  std::string digest() const;

  void serialize(auto& archive) { archive(digest_, first_, undecided_, sufficient_, latest_, last_dispatch_); }

 private:
  struct Dispatch {
    uint64_t number = 0;
    uint64_t operation = 0;
    uint64_t event = 0;
    std::shared_ptr<std::string> kernel;
  };
  friend HSARR_FIELDS(Dispatch, number, operation, event, kernel);

  std::optional<Deviation> compare(uint64_t address, ByteView expected, ByteView actual);  // Of blocks that differ.
  std::optional<Bytes> expected_bytes(schema::Blob::Reader blob) const;
  void rule_out_tolerances() { sufficient_.emplace(); }
  Finding describe(schema::Check::Reader check, size_t offset, const std::string& difference) const;

  Playback& playback_;
  const ReplayerEnd& engine_;
  Hash digest_;

  std::optional<Finding> first_;
  std::optional<Finding> other_output_;
  std::optional<Finding> undecided_;
  TraceReader* reference_ = nullptr;
  std::optional<std::vector<Tolerance>> sufficient_;  // From the first difference on.
  Dispatch latest_;
  std::unordered_map<uint64_t, Dispatch> last_dispatch_;  // That was given each buffer.
};

}  // namespace hsarr::replay

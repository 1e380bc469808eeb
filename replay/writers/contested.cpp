#include "replay/writers/contested.h"

#include <thread>

#include "hsarr/error.h"

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kAnswerTime = 2s;    // For a running kernel to write what it wrote in the recording.
constexpr Seconds kQuietTime = 250ms;  // Before words that nobody has written yet are taken for the host's.

}  // namespace

template <typename Visit>
void Contested::for_each_block(Range range, Visit visit) {
  for (auto next = first_ending_after(blocks_, range.begin); next != blocks_.end() && next->first < range.end; ++next) {
    visit(next->second, next->second.range & range);
  }
}

// Calls visit(address, writer) for each byte of the change that memory was last seen not to hold.
template <typename Visit>
void Contested::for_each_mismatch(const Change& change, Visit visit) {
  for_each_block(change.range, [&](Block& block, Range part) {
    for (uint64_t address = part.begin; address < part.end; ++address) {
      const size_t offset = address - change.range.begin;
      if (block.known[address - block.range.begin] == change.bytes[offset]) continue;
      if (change.mask.empty() || mask_has(change.mask, offset)) visit(address, block.writer_at(address));
    }
  });
}

void Contested::watch(Range allocation) {
  forget(allocation);
  for (const Range range : playback_.survey.contested.within(allocation)) {
    for_each_piece(range, kBlockSize, 0, [&](Range piece) {
      blocks_[piece.begin] = {piece, memory_.read(piece), std::vector<uint64_t>(piece.widened(4).size() / 4)};
    });
  }
}

void Contested::forget(Range allocation) {
  reached_.remove(allocation);
  blocks_.erase(blocks_.lower_bound(allocation.begin), blocks_.lower_bound(allocation.end));
}

bool Contested::overlaps(Range range) const {
  const auto next = first_ending_after(blocks_, range.begin);
  return next != blocks_.end() && next->first < range.end;
}

bool Contested::attribute(Range range, uint64_t operation) {
  bool changed = false;
  for_each_block(range, [&](Block& block, Range part) {
    const Bytes now = memory_.read(part);
    uint8_t* known = &block.known[part.begin - block.range.begin];
    if (std::memcmp(known, now.data(), now.size()) == 0) return;
    changed = true;
    for (size_t i = 0; i < now.size(); ++i) {
      if (std::exchange(known[i], now[i]) != now[i]) block.writer_at(part.begin + i) = operation;
    }
  });
  return changed;
}

// Changes since the look before are put down to the last kernel. That is safe, since the survey plans a look wherever
// suspects and other operations meet.
void Contested::look_at(Range range) {
  for_each_block(range, [&](Block&, Range part) {
    if (!attribute(part, last_kernel_)) return;
    if (const Buffer* buffer = playback_.state.buffer_at(part.begin)) reached_.add(buffer->range);
  });
}

bool Contested::wants_alone(const ScheduledOperation& operation) const {
  return playback_.survey.looks.contains(operation.number) ||
         std::ranges::any_of(operation.named, [&](Range range) { return overlaps(range); });
}

void Contested::finished(const ScheduledOperation& operation) {
  for (const Range range : operation.named) attribute(range, operation.number);
  if (!operation.copy && !operation.packet.is_barrier()) last_kernel_ = operation.number;
  const auto look = playback_.survey.looks.find(operation.number);
  if (look == playback_.survey.looks.end()) return;
  for (const Range range : look->second.within()) look_at(range);
}

void Contested::absorb(Range range) { attribute(range, kNobody); }

// For a device that cannot tell when a kernel waits. It may be talking with the host, and its part of the change must
// come before the host's reply.
void Contested::let_kernel_answer(const Change& change, Scheduler& scheduler) {
  const auto began = Clock::now();
  while (ScheduledOperation* kernel = scheduler.oldest_running()) {
    attribute(change.range, kernel->number);
    bool awaited = false;
    bool unowned = false;
    for_each_mismatch(change, [&](uint64_t, uint64_t writer) {
      awaited |= kernel->interactive && writer == kernel->number;
      unowned |= writer == kNobody;
    });
    const Seconds waited = Clock::now() - began;
    if (out_of_step_ || (!awaited && (!unowned || waited > kQuietTime))) return;
    out_of_step_ = waited > kAnswerTime;
    std::this_thread::sleep_for(200us);
    scheduler.poll();
    if (!scheduler.oldest_running()) scheduler.run_all_or_give_way();  // What waited behind it may be the writer.
  }
}

// Once the trace has shown what a waiting kernel wrote to a word, the next change there may be the host's reply.
void Contested::settle_shown_words(const Change& change, uint64_t kernel) {
  attribute(change.range, kernel);
  for_each_block(change.range, [&](Block& block, Range part) {
    for_each_piece(part, 4, 0, [&](Range word) {
      uint64_t& writer = block.writer_at(word.begin);
      if (writer != kernel) return;
      const uint8_t* recorded = &change.bytes[word.begin - change.range.begin];
      if (std::memcmp(recorded, &block.known[word.begin - block.range.begin], word.size()) == 0) writer = kShown;
    });
  });
}

void Contested::supply(schema::Write::Reader write, Scheduler& scheduler, Hints hints) {
  const Change change{Range::of(write.getAddress(), write.getData().getSize()), playback_.trace.read(write.getData()),
                      read_mask(playback_.trace, write)};
  if (scheduler.motion() == Motion::unknown && !write.getSameLook()) let_kernel_answer(change, scheduler);
  const ScheduledOperation* running = scheduler.oldest_running();
  for (const Change& earlier : write.getSameLook() ? std::vector<Change>() : std::exchange(ahead_, {})) {
    if (running) settle_shown_words(earlier, running->number);
  }
  running ? settle_shown_words(change, running->number) : look_at(change.range);
  if (write.getWriter() != schema::Write::Writer::DEVICE) supply_untouched(change, write, scheduler, hints);
  bool differs = false;
  for_each_mismatch(change, [&](uint64_t, uint64_t) { differs = true; });
  if (differs) audit_.unconfirmed(change.range);
  if (differs && running) ahead_.push_back(change);
}

void Contested::supply_untouched(const Change& change, schema::Write::Reader write, Scheduler& scheduler, Hints hints) {
  const Progress& progress = playback_.progress;
  const auto is_suspect = [&](uint64_t writer) {
    return progress.is_unfinished(writer) ||
           (write.getWriter() != schema::Write::Writer::HOST_OR_RUNNING && progress.just_finished(writer));
  };
  Bytes supplied(align_up(change.bytes.size(), 8) / 8);
  RangeSet ranges;
  uint64_t count = 0;
  for_each_mismatch(change, [&](uint64_t address, uint64_t writer) {
    const Range byte = Range::of(address, 1);
    if ((is_suspect(writer) && !hints.hosts.overlaps(byte)) || hints.devices.overlaps(byte)) return;
    if (!audit_.allows(address)) return;
    const size_t offset = address - change.range.begin;
    supplied[offset / 8] |= 1U << (offset % 8);
    ++count;
    ranges.add(Range::of(address, 1).widened(4));
  });
  if (ranges.empty()) return;

  memory_.write(change.range.begin, change.bytes, supplied);
  for_each_mismatch(change, [&](uint64_t address, uint64_t& writer) {
    const size_t offset = address - change.range.begin;
    if (!mask_has(supplied, offset)) return;
    writer = kSupplied;
    Block& block = *find_containing(blocks_, address);
    block.known[address - block.range.begin] = change.bytes[offset];
  });
  ScheduledOperation* running = scheduler.oldest_running();
  if (running) running->interactive = true;
  timing_mattered_ |= running || scheduler.lanes().has_parked_user(change.range);
  const bool reached = !write.getUnreached() || reached_.overlaps(change.range);
  audit_.supplied(ranges, count, reached ? Audit::Reach::known : Audit::Reach::unknown);
}

// The recorder saw no change there. A kernel that makes one here is wrong, unless the host had set the words back.
void Contested::doubt_if_changed(Range range, Hash recorded, const Progress& progress) {
  const Request& request = playback_.request;
  if (request.tolerance || !request.code_object.empty() || hash_of(memory_.read(range)) == recorded) return;
  RangeSet changed;
  for_each_block(range, [&](Block& block, Range part) {
    for_each_piece(part, 4, 0, [&](Range word) {
      const uint64_t writer = block.writer_at(word.begin);
      if (writer == kNobody || writer == kSupplied || progress.is_unfinished(writer)) return;
      audit_.suspect(writer, word.begin);
      changed.add(word);
    });
  });
  if (!changed.empty()) audit_.differs(changed);
}

std::optional<Bytes> Contested::read_for_early(schema::Check::Reader check, Scheduler& scheduler) {
  // Only a serial replay is never behind the recording.
  if (playback_.request.schedule != Schedule::serial || scheduler.oldest_running()) return std::nullopt;
  const Range range = Range::of(check.getAddress(), check.getExpected().getSize());
  look_at(range);
  if (check.getOperation() == 0 || !playback_.trace.has(check.getExpected())) {
    doubt_if_changed(range, hash_of(check.getExpected()), playback_.progress);
    return std::nullopt;
  }
  const Change expected{range, playback_.trace.read(check.getExpected())};
  // Work that was given the buffer may have changed a word in the recording, and here have changed it back already.
  const bool is_settled = !audit_.is_named_by_unfinished(expected.range) || playback_.request.tolerance;
  Bytes actual = expected.bytes;
  RangeSet differing;
  for_each_mismatch(expected, [&](uint64_t address, uint64_t writer) {
    if (playback_.progress.is_unfinished(writer)) return;
    const Block& block = *find_containing(blocks_, address);
    actual[address - expected.range.begin] = block.known[address - block.range.begin];
    differing.add(Range::of(address, 1));
    if (!is_settled && writer != kNobody && writer < kShown) audit_.suspect(writer, address);
  });
  if (differing.empty()) return std::nullopt;
  if (is_settled) return actual;
  audit_.differs(differing);
  return std::nullopt;
}

bool Contested::only_supplied(Range range) {
  bool supplied = false;
  bool computed = false;
  uint64_t contested = 0;
  for_each_block(range, [&](Block& block, Range part) {
    contested += part.size();
    for (uint64_t address = part.begin; address < part.end; address += 4) {
      const uint64_t writer = block.writer_at(address);
      supplied |= writer == kSupplied;
      computed |= writer != kSupplied && writer != kNobody;
    }
  });
  // A page that is checked but not contested is one that the recorder knew to hold results.
  return supplied && !computed && contested == range.size();
}

}  // namespace hsarr::replay

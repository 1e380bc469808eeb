#include "replay/contested.h"

#include <thread>

#include "hsarr/error.h"

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kAnswerTime = 2s;    // For a running kernel to write what it wrote in the recording.
constexpr Seconds kQuietTime = 250ms;  // Before words that nobody has written yet are taken for the host's.

}  // namespace

Contested::Contested(Context& context, Memory& memory) : context_(context), memory_(memory) {
  for (const Supply& supply : context.request.allowed_supplies.value_or(std::vector<Supply>())) {
    allowed_[supply.event].add(Range::of(supply.address, supply.size));
  }
}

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
  for (const Range range : context_.survey.contested.within(allocation)) {
    for_each_piece(range, kBlockSize, 0, [&](Range piece) {
      blocks_[piece.begin] = {piece, memory_.read(piece), std::vector<uint64_t>(piece.widened(4).size() / 4)};
    });
  }
}

void Contested::forget(Range allocation) {
  blocks_.erase(blocks_.lower_bound(allocation.begin), blocks_.lower_bound(allocation.end));
}

bool Contested::overlaps(Range range) const {
  const auto next = first_ending_after(blocks_, range.begin);
  return next != blocks_.end() && next->first < range.end;
}

void Contested::attribute(Range range, uint64_t operation) {
  for_each_block(range, [&](Block& block, Range part) {
    const Bytes now = memory_.read(part);
    uint8_t* known = &block.known[part.begin - block.range.begin];
    if (std::memcmp(known, now.data(), now.size()) == 0) return;
    for (size_t i = 0; i < now.size(); ++i) {
      if (std::exchange(known[i], now[i]) != now[i]) block.writer_at(part.begin + i) = operation;
    }
  });
}

void Contested::absorb(Range range) { attribute(range, kNobody); }

bool Contested::is_allowed(uint64_t address) const {
  if (!context_.request.allowed_supplies) return true;
  const auto found = allowed_.find(context_.state.events());
  return found != allowed_.end() && found->second.overlaps(Range::of(address, 1));
}

// A kernel is running and may be talking with the host. Its part of the change must come before the host's reply.
void Contested::let_kernel_answer(const Change& change, Scheduler& scheduler) {
  const auto began = Clock::now();
  while (Operation* kernel = scheduler.oldest_running()) {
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
  }
}

void Contested::supply(schema::Write::Reader write, Scheduler& scheduler) {
  const Change change{Range::of(write.getAddress(), write.getData().getSize()), context_.trace.read(write.getData()),
                      read_mask(context_.trace, write)};
  scheduler.run_all_or_give_way();
  let_kernel_answer(change, scheduler);
  if (!scheduler.oldest_running()) attribute(change.range, kUnnoticed);
  supply_untouched(change, write.getWriter(), scheduler);
  for_each_block(change.range,
                 [&](Block& block, Range) { std::ranges::replace(block.writers, kUnnoticed, last_kernel); });
}

void Contested::supply_untouched(const Change& change, schema::Write::Writer recorded, Scheduler& scheduler) {
  const RecordedProgress& progress = scheduler.progress();
  const auto is_suspect = [&](uint64_t writer) {
    // What a kernel wrote to a buffer that it names was accounted for when it finished.
    if (writer == kUnnoticed) return true;
    return progress.is_unfinished(writer) ||
           (recorded != schema::Write::Writer::HOST_OR_RUNNING && progress.just_finished(writer));
  };
  Bytes supplied(align_up(change.bytes.size(), 8) / 8);
  RangeSet ranges;
  for_each_mismatch(change, [&](uint64_t address, uint64_t writer) {
    if (is_suspect(writer) || !is_allowed(address)) return;
    const size_t offset = address - change.range.begin;
    supplied[offset / 8] |= 1U << (offset % 8);
    ++context_.result.supplied_bytes;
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
  Operation* running = scheduler.oldest_running();
  if (running) running->interactive = true;
  timing_mattered_ |= running || scheduler.has_parked_user(change.range);
  if (!context_.request.list_supplies) return;
  for (const Range range : ranges.within()) {
    context_.result.supplies.push_back({context_.state.events(), range.begin, range.size()});
  }
}

bool Contested::only_supplied(Range range) {
  bool supplied = false;
  bool computed = false;
  for_each_block(range, [&](Block& block, Range part) {
    for (uint64_t address = part.begin; address < part.end; address += 4) {
      const uint64_t writer = block.writer_at(address);
      supplied |= writer == kSupplied;
      computed |= writer != kSupplied && writer != kNobody;
    }
  });
  return supplied && !computed;
}

}  // namespace hsarr::replay

#include "emulator/observers/unwritten_memory.h"

namespace hsarr::isa {
namespace {

constexpr u64 kLargestAlignment = 16;  // So padding is shorter.
constexpr u64 kLargestElement = 256;   // Of an array whose padding is still recognised by its repeating.

Range range_of(AddressRange bytes) { return Range::of(bytes.address, bytes.size); }

// Neighbouring unknown bytes.
struct UnknownRun {
  Range range;
  Unknown value;
};

std::vector<UnknownRun> runs_within(UnknownBytes& bytes, Range range) {
  std::vector<UnknownRun> runs;
  for (const Range part : bytes.touched_within(range)) {
    for_each_piece(part, 4, 0, [&](Range word) {
      const Unknown value = bytes.read(word.begin, word.size());
      for (unsigned byte = 0; byte < word.size(); ++byte) {
        if (field(value.bits, 8 * byte, 8) == 0) continue;
        const bool goes_on = !runs.empty() && runs.back().range.end == word.begin + byte &&
                             (runs.back().value.origin == 0) == (value.origin == 0) &&
                             runs.back().value.is_computed == value.is_computed;
        if (!goes_on) runs.push_back({{word.begin + byte, word.begin + byte}, value});
        ++runs.back().range.end;
      }
    });
  }
  return runs;
}

// Padding is only ever copied. It is short, and was either stored with the members around it or recurs in an array.
bool is_padding(std::span<const UnknownRun> runs, size_t index) {
  const UnknownRun& run = runs[index];
  if (run.value.is_computed) return false;
  if (run.value.is_padding) return true;
  const auto is_alike = [&](const UnknownRun& other) {
    const u64 distance = std::max(run.range.begin, other.range.begin) - std::min(run.range.begin, other.range.begin);
    return &other != &run && other.range.size() == run.range.size() && distance <= kLargestElement;
  };
  constexpr size_t kNeighbours = 8;
  const size_t first = index - std::min(index, kNeighbours);
  return run.range.size() < kLargestAlignment &&
         std::ranges::any_of(runs.subspan(first, std::min(runs.size() - first, 2 * kNeighbours + 1)), is_alike);
}

}  // namespace

void Origin::describe(Flaw& flaw) const {
  flaw.party = subject.party({pc, workgroup, thread, std::string(operation)}, Deed::reads);
  flaw.space = space;
  if (space != Space::registers) {
    flaw.address = address;
  } else {
    flaw.registers = Registers{static_cast<u16>(address % kVectorRegisters), 1, address < kVectorRegisters}.name();
  }
}

UnwrittenMemory::UnwrittenMemory(const CheckRequest& request) : request_(request) {
  for (const auto& [correlation, facts] : request.dispatches) unfinished_.emplace(facts.transfers_before, correlation);
}

void UnwrittenMemory::start_dispatch(u64 correlation, FlawLog& log) {
  apply_up_to(request_.dispatches.at(correlation).transfers_before, log);
}

void UnwrittenMemory::end_dispatch(u64 correlation, FlawLog& log) {
  unfinished_.erase({request_.dispatches.at(correlation).transfers_before, correlation});
  apply_up_to(unfinished_.empty() ? request_.transfers.size() : unfinished_.begin()->first, log);
}

void UnwrittenMemory::let_wait(u64 correlation) {
  for (u64 next = applied_; next < request_.dispatches.at(correlation).transfers_by_end; ++next) {
    const Transfer& transfer = request_.transfers.at(next);
    if (transfer.kind == Transfer::Kind::write || transfer.kind == Transfer::Kind::copy)
      bytes.make_known(range_of(transfer.bytes));
  }
}

// Where a dispatch has overtaken an earlier one, a copy between them may be waiting for that. Its source is then taken
// to be known.
void UnwrittenMemory::apply_up_to(u64 end, FlawLog& log) {
  for (; applied_ < end; ++applied_) {
    const Transfer& transfer = request_.transfers.at(applied_);
    const Range range = range_of(transfer.bytes);
    const bool is_in_order = unfinished_.empty() || applied_ < unfinished_.begin()->first;
    if (transfer.kind == Transfer::Kind::fresh) {
      used_early_.erase(range.begin) != 0 ? bytes.make_known(range) : bytes.make_fresh(range);
    } else if (transfer.kind == Transfer::Kind::read_back || transfer.kind == Transfer::Kind::looked_at) {
      if (is_in_order) judge_result(range, {transfer.correlation}, log, transfer.kind == Transfer::Kind::read_back);
    } else if (transfer.kind == Transfer::Kind::copy && is_in_order) {
      bytes.copy(range, transfer.source);
    } else {
      bytes.make_known(range);
    }
  }
}

void UnwrittenMemory::judge_result(Range range, const Subject& taker, FlawLog& log, bool is_all_read) {
  std::vector<UnknownRun> runs = runs_within(bytes, range);
  for (const Range part : bytes.fresh_within(range)) runs.push_back({part});
  for (size_t index = 0; index < runs.size(); ++index) {
    const Range run = runs[index].range;
    const u32 number = runs[index].value.origin;
    if (is_padding(runs, index) || (number == 0 && (run.size() < kLargestAlignment || !is_all_read))) continue;
    if (number == 0) {
      log.add({Flaw::Kind::unwritten_read_back}, 1, [&](Flaw& flaw) {
        flaw.party = taker.party({});
        flaw.address = run.begin;
        flaw.size = run.size();
      });
      continue;
    }
    log.add({Flaw::Kind::unwritten_result, origins_[number].pc}, 1, [&](Flaw& flaw) {
      origins_[number].describe(flaw);
      flaw.other = taker.party({});
      flaw.limit = run.begin;
    });
  }
}

u32 UnwrittenMemory::add(const Origin& origin) {
  origins_.push_back(origin);
  return origins_.size() - 1;
}

}  // namespace hsarr::isa

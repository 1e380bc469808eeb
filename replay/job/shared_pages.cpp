#include "replay/job/shared_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <thread>

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kLedgerWord = 4;
constexpr uint64_t kLedger = kHostFilesSize, kHasSupplied = 6 * kHostFilesSize;  // Offsets in the file.
constexpr Seconds kQuietTime = 250ms;  // Before words that no kernel has written yet are taken for the host's.

}  // namespace

void SharedPages::map(const Share& share) {
  if (!file_) {
    file_ =
        File(context_.request.host_files ? *context_.request.host_files : memfd_create("shared pages", MFD_CLOEXEC));
    if (ftruncate(file_.descriptor(), kHasSupplied + 1) != 0)
      throw_errno("cannot make the sparse file for shared host memory");
  }
  const uint64_t offset = context_.job.host_files.at(share.object) + share.offset;
  mappings_[share.local.begin] = {share.local, offset};
  memory_.back_with(share.local.begin, Range::of(share.host_address, share.local.size()), file_, offset);
}

bool SharedPages::hold(Range range) const {
  const Mapping* mapping = find_containing(mappings_, range.begin);
  return mapping && mapping->range.contains(range);
}

SharedPages::Ledger SharedPages::read_ledger(Range range) const {
  const Mapping& mapping = *find_containing(mappings_, range.begin);
  Ledger ledger{range.widened(kLedgerWord),
                align_down(mapping.offset + (range.begin - mapping.range.begin), kLedgerWord)};
  ledger.entries.resize(ledger.words.size() / kLedgerWord);
  file_.read_at(kLedger + ledger.offset / kLedgerWord * sizeof(Entry),
                {reinterpret_cast<uint8_t*>(ledger.entries.data()), ledger.entries.size() * sizeof(Entry)});
  return ledger;
}

void SharedPages::write_ledger(const Ledger& ledger) const {
  file_.write_at(kLedger + ledger.offset / kLedgerWord * sizeof(Entry),
                 {reinterpret_cast<const uint8_t*>(ledger.entries.data()), ledger.entries.size() * sizeof(Entry)});
}

RangeSet SharedPages::state(schema::Write::Reader write) {
  const Statement statement{Range::of(write.getAddress(), write.getData().getSize()),
                            context_.trace.read(write.getData()), read_mask(context_.trace, write),
                            write.getWriter() == schema::Write::Writer::SNAPSHOT ||
                                (!has_unknown_writer(write) && !context_.job.busy.overlaps(shares_.time_of_look()))};
  Ledger ledger = read_ledger(statement.range);
  // Whichever rank supplied these bytes, it may have been this one's kernel that owed them.
  uint8_t has_any_supplied = 0;
  if (has_unknown_writer(write) && file_.read_at(kHasSupplied, room_of(has_any_supplied)) && has_any_supplied != 0)
    audit_.unconfirmed(statement.range);
  if (!has_news(statement, ledger)) return {};

  scheduler_.run_all_or_give_way();
  if (!statement.is_hosts && scheduler_.motion() == Motion::unknown) let_kernels_catch_up(statement, ledger);
  RangeSet stored = enter(statement, ledger);
  write_ledger(ledger);
  if (stored.empty()) return {};
  Bytes mask(align_up(statement.bytes.size(), 8) / 8);
  uint64_t count = 0;
  for (const Range run : stored.within()) {
    for (uint64_t at = run.begin - statement.range.begin; at < run.end - statement.range.begin; ++at)
      mask[at / 8] |= 1U << at % 8;
    count += run.size();
    statement.is_hosts ? supplied_.remove(run) : supplied_.add(run);
  }
  memory_.write(statement.range.begin, statement.bytes, mask);
  if (statement.is_hosts) return stored;
  audit_.supplied(stored, count, Audit::Reach::known);
  context_.result.supplied_shared_pages = true;
  file_.write_at(kHasSupplied, bytes_of(uint8_t{1}));
  return stored;
}

bool SharedPages::has_news(const Statement& statement, Ledger& ledger) {
  for (uint64_t address = statement.range.begin; address < statement.range.end; ++address) {
    if (statement.at(address) != ledger.at(address).stated[address % kLedgerWord] && statement.has(address))
      return true;
  }
  return false;
}

// Gives the bytes to store.
RangeSet SharedPages::enter(const Statement& statement, Ledger& ledger) {
  Bytes held(ledger.words.size());
  file_.read_at(ledger.offset, held);
  RangeSet stored;
  for (uint64_t word = ledger.words.begin; word < ledger.words.end; word += kLedgerWord) {
    Entry& entry = ledger.at(word);
    const ByteView now = ByteView(held).subspan(word - ledger.words.begin, kLedgerWord);
    const bool is_touched = !std::ranges::equal(now, entry.agreed);
    // Two recorders may log their looks in another order than they took them.
    const bool may_be_stale = entry.confirmed_at > shares_.time_of_look().begin;
    for (size_t i = 0; i < kLedgerWord; ++i) {
      if (!statement.has(word + i) || statement.at(word + i) == entry.stated.at(i)) continue;
      const uint8_t stated = statement.at(word + i);
      if (now[i] != stated && may_be_stale) continue;
      entry.stated.at(i) = stated;
      if (now[i] == stated) {
        entry.confirmed_at = shares_.now();
      } else if (statement.is_hosts ||
                 (!is_touched && !context_.request.mendings.leaves_shared_pages && audit_.allows(word + i))) {
        stored.add(Range::of(word + i, 1));
      } else {
        continue;
      }
      entry.agreed.at(i) = stated;
    }
  }
  return stored;
}

// For a device that cannot tell when its work has come to rest.
void SharedPages::let_kernels_catch_up(const Statement& statement, const Ledger& ledger) {
  const auto deadline = Clock::now() + kQuietTime;
  for (Ledger trial = ledger; last_waited_look_ != shares_.time_of_look().begin && !enter(statement, trial).empty();
       trial = ledger) {
    if (Clock::now() > deadline) last_waited_look_ = shares_.time_of_look().begin;
    std::this_thread::sleep_for(200us);
    scheduler_.run_all_or_give_way();
    peers_.let_look();
  }
}

}  // namespace hsarr::replay

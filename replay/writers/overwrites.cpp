#include "replay/writers/overwrites.h"

#include "hsa/hip.h"

namespace hsarr::replay {
namespace {

constexpr uint64_t kWordSize = sizeof(uint32_t);
constexpr Range kAllAddresses{0, UINT64_MAX};
constexpr Range kSizesAlwaysWatched{64, 256 * kKiB + 1};  // A flag in such a buffer may be found through a table.

bool is_small(uint32_t value) { return std::abs(int64_t{static_cast<int32_t>(value)}) <= UINT16_MAX; }

// The word at `address`, with those of its bytes replaced that lie among `bytes`, which start at `first`.
uint32_t patched(uint32_t word, uint64_t address, uint64_t first, ByteView bytes, ByteView mask = {}) {
  auto parts = std::bit_cast<std::array<uint8_t, kWordSize>>(word);
  const Range shared = Range::of(address, kWordSize) & Range::of(first, bytes.size());
  for (uint64_t at = shared.begin; at < shared.end; ++at) {
    if (mask.empty() || mask_has(mask, at - first)) parts[at - address] = bytes[at - first];
  }
  return std::bit_cast<uint32_t>(parts);
}

}  // namespace

Overwrites::Overwrites(Context& context, RebuiltMemory& memory, Scheduler& scheduler, Contested& contested,
                       Audit& audit)
    : context_(context), memory_(memory), scheduler_(scheduler), contested_(contested), audit_(audit) {
  for (const auto [event, address, size] : context.request.mendings.resets.value_or(Resets())) {
    resets_[event].add(Range::of(address, size));
  }
}

// Calls visit(address, word) for the words that the range touches and that lie in `pages_`.
template <typename Visit>
void Overwrites::for_each_word_in(Range range, Visit visit) {
  for (auto next = pages_.lower_bound(align_down(range.begin, kPageSize));
       next != pages_.end() && next->first < range.end; ++next) {
    const Range part = range & Range::of(next->first, kPageSize);
    for (uint64_t address = align_down(part.begin, kWordSize); address < part.end; address += kWordSize) {
      visit(address, next->second[address % kPageSize / kWordSize]);
    }
  }
}

const Overwrites::Word& Overwrites::word_at(uint64_t address) const {
  static const Word untouched;
  const auto page = pages_.find(align_down(address, kPageSize));
  return page == pages_.end() ? untouched : page->second[address % kPageSize / kWordSize];
}

// A word looks like a flag if its dispatch changed none of its neighbours, or none beside the 8 bytes that it lies in.
bool Overwrites::looks_like_flag(uint64_t address) const {
  const auto is_apart = [&](uint64_t other) { return word_at(other).writer != word_at(address).writer; };
  const uint64_t pair = align_down(address, 2 * kWordSize);
  return (is_apart(address - kWordSize) && is_apart(address + kWordSize)) ||
         (is_apart(pair - kWordSize) && is_apart(pair + 2 * kWordSize));
}

// A sequence number may also be the first or the last field of the data that it announces.
bool Overwrites::counts_up(uint64_t address) const {
  const Word& word = word_at(address);
  const bool is_outermost =
      word_at(address - kWordSize).writer != word.writer || word_at(address + kWordSize).writer != word.writer;
  return word.value == word.prior + 1 && (looks_like_flag(address) || (is_outermost && !word.differs()));
}

// A word looks rounded if, as a float or as half of a double, it has the recorded sign, exponent and first digits.
bool Overwrites::looks_rounded(uint64_t address) const {
  const auto is_near = [](const Word& word) {
    return !is_small(word.value) && word.value >> 20 == word.recorded >> 20;
  };
  const Word& upper = word_at(address + kWordSize);
  return is_near(word_at(address)) ||
         (address % sizeof(double) == 0 && upper.writer == word_at(address).writer && is_near(upper));
}

// Whether the host, and not a kernel that had yet to run, is why the recording still has the old value.
bool Overwrites::is_reset(uint64_t address, Moment moment) const {
  const Word& word = word_at(address);
  if (moment == Moment::check) return word.was_stored || looks_like_flag(address);
  return listed_.overlaps(Range::of(address, kWordSize)) &&
         (word.writer > last_awaited_ || word.was_stored || is_small(word.value) || looks_like_flag(address));
}

// The host can have written VRAM only where the trace says that it did, or to a flag nearby.
void Overwrites::watch(Range buffer) {
  if (memory_.is_backed(buffer.begin)) return;  // Peers write there too.
  const bool is_whole = memory_.host_pointer(buffer) ||
                        (buffer.size() < kSizesAlwaysWatched.end && context_.survey.contested.overlaps(buffer));
  for (const Range range : is_whole ? std::vector{buffer} : context_.survey.contested.within(buffer)) {
    context_.result.shares_host_memory = true;
    if (is_assumed() && !watched_.contains(range.begin)) watched_[range.begin] = {range, memory_.read_live(range)};
  }
}

Overwrites::Watched& Overwrites::holder_of(uint64_t word) { return first_ending_after(watched_, word)->second; }

void Overwrites::forget(Range buffer) {
  for_each_word_in(buffer, [&](uint64_t address, Word& word) {
    list(address, word, word.recorded);
    word = {};
  });
  watched_.erase(watched_.lower_bound(buffer.begin), watched_.lower_bound(buffer.end));
}

// Puts what has changed down to a dispatch, or with 0, to the host or a copy.
void Overwrites::attribute(uint64_t dispatch) {
  for (auto& [begin, watched] : watched_) {
    const uint8_t* on_host = memory_.host_pointer(watched.range);
    const Bytes from_vram = on_host ? Bytes() : memory_.read_live(watched.range);
    const ByteView memory(on_host ? on_host : from_vram.data(), watched.range.size());
    for_each_piece(watched.range, kPageSize, 0, [&, first = begin, known = std::span(watched.known)](Range piece) {
      const ByteView now = memory.subspan(piece.begin - first, piece.size());
      const auto before = known.subspan(piece.begin - first, piece.size());
      if (std::memcmp(now.data(), before.data(), now.size()) == 0) return;
      if (dispatch != 0) pages_.try_emplace(align_down(piece.begin, kPageSize));
      for_each_word_in(piece, [&](uint64_t address, Word& word) {
        const uint32_t value = patched(0, address, piece.begin, now), prior = patched(0, address, piece.begin, before);
        if (value == prior) return;
        const uint32_t recorded = dispatch == 0 ? value : word.writer != 0 ? word.recorded : prior;
        const uint32_t original = word.writer != 0 ? word.original : prior;
        word = {dispatch, value, prior, original, recorded, false, false, false, word.was_stored};
      });
      copy_bytes(now, before.data());
    });
  }
}

void Overwrites::starts(const ScheduledOperation& operation) {
  if (!operation.dispatch || (!is_assumed() && context_.result.shares_host_memory)) return;
  for (const Range buffer : operation.kernel->starts_with(kHipKernelPrefix) ? std::vector<Range>() : operation.named) {
    watch(buffer);
  }
  if (is_assumed() && scheduler_.oldest_running() == &operation) attribute(0);
}

void Overwrites::finished(const ScheduledOperation& operation) {
  if (is_assumed()) attribute(operation.dispatch ? operation.number : 0);
}

void Overwrites::store(uint64_t address, Word& word, uint32_t value) {
  Watched& watched = holder_of(address);
  const Range part = Range::of(address, kWordSize) & watched.range;
  copy_bytes(bytes_of(value).subspan(part.begin - address, part.size()),
             &watched.known[part.begin - watched.range.begin]);
  unwritten_[&watched].add(part);
  word = {.value = value, .prior = word.value, .recorded = value, .was_stored = true};
}

// Word by word, VRAM would take a copy for each.
void Overwrites::write_stores() {
  for (const auto& [watched, stored] : std::exchange(unwritten_, {})) {
    for (const Range run : stored.within()) {
      memory_.write(run.begin, ByteView(watched->known).subspan(run.begin - watched->range.begin, run.size()));
      contested_.absorb(run);
    }
  }
}

void Overwrites::take_write(schema::Write::Reader write) {
  const Range range = Range::of(write.getAddress(), write.getData().getSize());
  const Bytes bytes = context_.trace.read(write.getData());
  // A mask in VRAM tells a change from what the CPU found there, which the trace does not have.
  const Bytes mask = memory_.is_vram(range.begin) ? Bytes() : read_mask(context_.trace, write);
  bool follows_seen_value = false;
  for_each_word_in(range, [&](uint64_t address, Word& word) {
    const uint32_t recorded = patched(word.recorded, address, range.begin, bytes, mask);
    if (std::exchange(word.recorded, recorded) == recorded) return;
    if (word.is_undone && recorded == word.prior) return store(address, word, recorded);  // Its kernel ran later.
    word.is_logged = write.getWriter() != schema::Write::Writer::DEVICE;
    word.was_seen |= recorded == word.value;
    if (word.is_logged && recorded == word.original) list(address, word, recorded);
    follows_seen_value |= word.is_logged && word.was_seen && word.differs();
  });
  // Work that is held back may read it, with no submission or check in between.
  if (follows_seen_value && !scheduler_.oldest_running() && !scheduler_.lanes().pending().empty()) {
    overwrite(range, Moment::submission);
  }
}

void Overwrites::take_check(schema::Check::Reader check) {
  const Range range = Range::of(check.getAddress(), check.getExpected().getSize());
  if (!context_.trace.has(check.getExpected())) {
    if (!check.getEarly()) for_each_word_in(range, [](uint64_t, Word& word) { word = {}; });
    return;
  }
  const Bytes bytes = context_.trace.read(check.getExpected());
  const auto is_final = [&](const Word& word) { return !context_.progress.is_unfinished(word.writer); };
  for_each_word_in(range, [&](uint64_t address, Word& word) {
    const uint32_t expected = patched(word.recorded, address, range.begin, bytes);
    if (word.is_undone && expected == word.prior) store(address, word, expected);
    if (word.writer == 0 || !is_final(word)) return;
    list(address, word, expected);
    // A change that only the check shows was made while the program stood still.
    if (expected != word.recorded && expected != word.value) word.writer = 0;
    word.recorded = expected;
    word.was_seen |= expected == word.value;
  });
  overwrite(range, Moment::check);
}

void Overwrites::overwrite(Range range, Moment moment) {
  const auto counts = [&](const Word& word) {
    return word.writer != 0 && (moment == Moment::submission || !context_.progress.is_unfinished(word.writer));
  };
  std::map<uint64_t, Signs> signs;
  for_each_word_in(kAllAddresses, [&](uint64_t address, const Word& word) {
    if (!counts(word)) return;
    Signs& of_writer = signs[word.writer];
    ++of_writer.words;
    of_writer.counts_up |= counts_up(address);
    if (!word.differs()) return;
    if (word.has_new_value()) of_writer.differs_much = of_writer.differs_much || !looks_rounded(address);
    const bool is_back =
        word.was_seen ? word.recorded == word.prior : !word.has_new_value() && is_reset(address, moment);
    of_writer.was_cleared |= is_back && (is_small(word.value) || looks_like_flag(address));
  });

  std::vector<std::pair<uint64_t, Word*>> chosen;
  for_each_word_in(range, [&](uint64_t address, Word& word) {
    if (!counts(word) || !word.differs() || !audit_.allows(address)) return;
    const Signs& of_writer = signs[word.writer];
    if (!word.has_new_value()) {
      if (!is_reset(address, moment)) return;
    } else if (!word.was_seen) {
      const bool is_sure = word.was_stored || of_writer.was_cleared;
      const bool may_be_polled = moment == Moment::submission && word.writer > last_awaited_;
      if (!of_writer.differs_much || (!is_sure && !may_be_polled)) return;
      const bool takes_turns = of_writer.words <= 2 && is_small(word.value) && is_small(word.recorded);
      // With no sign, the recorder more likely saw what an earlier kernel in flight had left there.
      if (!is_sure && !of_writer.counts_up && !takes_turns) {
        context_.result.could_guess = true;
        if (!context_.request.mendings.guesses) return;
        context_.result.doubts.guessed = true;
      }
    }
    chosen.emplace_back(address, &word);
  });

  std::map<const Watched*, std::pair<RangeSet, uint64_t>> supplied;  // Each buffer's words, and their bytes.
  for (const auto& [address, word] : chosen) {
    audit_.suspect(word->writer, address);
    list(address, *word, word->recorded);
    const bool is_undone = !word->has_new_value();
    store(address, *word, word->recorded);
    word->is_undone = is_undone;
    auto& [words, bytes] = supplied[&holder_of(address)];
    words.add(Range::of(address, kWordSize));
    bytes += kWordSize;
  }
  context_.result.doubts.overwrote |= !chosen.empty();
  for (const auto& [buffer, part] : supplied) audit_.supplied(part.first, part.second, Audit::Reach::known);
}

void Overwrites::list(uint64_t address, const Word& word, uint32_t expected) {
  if (word.writer == 0) return;
  const Range range = Range::of(address, kWordSize);
  if (word.value != expected && expected == word.recorded && expected == word.original) likely_.add(range);
  // The host may also set a word back before each launch, and leave it after the last.
  if (word.value != expected || is_small(word.value) || looks_like_flag(address)) possible_.add(range);
}

void Overwrites::rest() {
  for_each_word_in(kAllAddresses, [&](uint64_t address, const Word& word) { list(address, word, word.recorded); });
  const auto hand_in = [&](RangeSet& words, Resets& into) {
    for (const Range range : std::exchange(words, {}).within())
      into.push_back({rest_event_, range.begin, range.size()});
  };
  hand_in(likely_, context_.result.likely_resets);
  hand_in(possible_, context_.result.possible_resets);
  pages_.clear();
  dispatches_.clear();
  rest_event_ = context_.state.events();
  // A word that was not set back changed no more in the replay that listed it, so it stays listed from then on.
  for (const Range range : resets_[rest_event_].within()) listed_.add(range);
}

void Overwrites::before(Event event) {
  if (!is_assumed()) return;
  if (event.isWait() && !dispatches_.empty()) last_awaited_ = dispatches_.back();
  const bool is_dispatch = context_.state.is_dispatch(event);
  if (!is_dispatch && !event.isCopy() && !event.isCheck()) return;
  scheduler_.run_all();
  if (!scheduler_.oldest_running()) {
    attribute(0);
    event.isCheck() ? take_check(event.getCheck()) : overwrite(kAllAddresses, Moment::submission);
    write_stores();
  }
  if (event.isCheck()) return;
  const auto is_unfinished = [&](uint64_t dispatch) { return context_.progress.is_unfinished(dispatch); };
  if (std::none_of(dispatches_.rbegin(), dispatches_.rend(), is_unfinished)) rest();
  if (is_dispatch) dispatches_.push_back(event.getPacket().getOperation());
}

void Overwrites::after(Event event) {
  if (event.isAllocate()) {
    const Range range = Range::of(event.getAllocate().getAddress(), event.getAllocate().getSize());
    const bool is_pinned = event.getAllocate().getKind() == schema::Allocation::Kind::HOST;
    if ((is_pinned && kSizesAlwaysWatched.contains(range.size())) || context_.survey.contested.overlaps(range)) {
      watch(range);
    }
  } else if (is_assumed() && event.isWrite()) {
    take_write(event.getWrite());
    write_stores();
  }
}

}  // namespace hsarr::replay

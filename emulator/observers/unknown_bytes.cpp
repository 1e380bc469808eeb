#include "emulator/observers/unknown_bytes.h"

namespace hsarr::isa {

UnknownBytes::Page UnknownBytes::look_up(u64 address) {
  if (const auto stored = pages_.find(address); stored != pages_.end()) return {address, &stored->second};
  return {address, nullptr, fresh_.overlaps(Range::of(address, 1)) ? Unknown{} : kKnown};
}

bool UnknownBytes::is_all_known(Range range) {
  if (range.size() > 2 * kPage) {
    const auto next = pages_.lower_bound(range.begin & -kPage);
    return (next == pages_.end() || next->first >= range.end) && !fresh_.overlaps(range);
  }
  for (u64 number = range.begin / kPage; number <= (range.end - 1) / kPage && !range.empty(); ++number) {
    if (const Page& page = page_at(number * kPage); page.stored || page.whole.bits != 0) return false;
  }
  return true;
}

Unknown UnknownBytes::read_bytes(u64 address, unsigned size) {
  const unsigned shift = 8 * (address % 4), in_first = std::min<unsigned>(size, 4 - address % 4);
  Unknown value = read(address & -u64{4}, 4);
  value.bits = field(value.bits, shift, 8 * in_first);
  if (in_first == size) return value;
  Unknown rest = read_bytes(address + in_first, size - in_first);
  rest.bits = rest.bits << 8 * in_first | value.bits;
  if (value.bits == 0) return rest;
  value.bits = rest.bits;
  return value;
}

void UnknownBytes::write(u64 address, unsigned size, Unknown value) {
  const unsigned shift = 8 * (address % 4);
  const u64 mask = low_bits(8 * size) << shift, bits = u64{value.bits} << shift;
  value.bits = bits & mask;
  write_in_word(address & -u64{4}, mask, value);
  if (mask >> 32 == 0) return;
  value.bits = (bits & mask) >> 32;
  write_in_word((address & -u64{4}) + 4, mask >> 32, value);
}

void UnknownBytes::write_in_word(u64 address, u32 mask, Unknown value) {
  Page& page = page_at(address);
  if (!page.stored) {
    if (page.whole.bits == 0 && value.bits == 0) return;
    page.stored = &pages_[page.address];
    page.stored->words.fill(page.whole);
    page.stored->unknown_words = page.whole.bits == 0 ? 0 : kPage / 4;
    fresh_.remove(Range::of(page.address, kPage));
  }
  Unknown& word = page.stored->words[address % kPage / 4];
  const u32 bits = (word.bits & ~mask) | value.bits;
  page.stored->unknown_words += int{bits != 0} - int{word.bits != 0};
  if (value.bits != 0) word = value;
  word.bits = bits;
  if (page.stored->unknown_words != 0) return;
  pages_.erase(page.address);
  page = {page.address};
}

void UnknownBytes::assign(Range range, Unknown value) {
  if (range.empty() || (value.bits == 0 && is_all_known(range))) return;
  Range pages{align_up(range.begin, kPage), range.end & -kPage};
  if (pages.empty()) pages = {range.end, range.end};
  for (const Range edge : {Range{range.begin, pages.begin}, Range{pages.end, range.end}}) {
    for_each_piece(edge, 4, 0, [&](Range word) { write(word.begin, word.size(), value); });
  }
  if (pages.empty()) return;
  pages_.erase(pages_.lower_bound(pages.begin), pages_.lower_bound(pages.end));
  value.bits == 0 ? fresh_.remove(pages) : fresh_.add(pages);
  recent_ = {};
}

std::vector<Range> UnknownBytes::touched_within(Range range) const {
  RangeSet parts;
  for (auto page = pages_.lower_bound(range.begin & -kPage); page != pages_.end() && page->first < range.end; ++page) {
    parts.add(Range::of(page->first, kPage) & range);
  }
  return parts.within();
}

void UnknownBytes::copy(Range to, u64 from) {
  const Range source = Range::of(from, to.size());
  const u64 distance = to.begin - from;
  const std::vector<Range> fresh = fresh_within(source);
  std::vector<std::pair<Range, Unknown>> words;  // The two ranges may overlap.
  for (const Range part : touched_within(source)) {
    for_each_piece(part, 4, 0, [&](Range word) {
      if (const Unknown value = read(word.begin, word.size()); value.bits != 0) words.emplace_back(word, value);
    });
  }
  make_known(to);
  for (const Range part : fresh) make_fresh(Range::of(part.begin + distance, part.size()));
  for (const auto& [word, value] : words) write(word.begin + distance, word.size(), value);
}

}  // namespace hsarr::isa

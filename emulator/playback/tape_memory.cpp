#include "emulator/playback/tape_memory.h"

namespace hsarr::isa {
namespace {

const Sheet::Page& page_of(const Sheet& sheet, size_t number) {
  static constexpr Sheet::Page kZeros{};
  return sheet.pages[number] ? *sheet.pages[number] : kZeros;
}

size_t pages_in(const Sheet& sheet) { return hsarr::align_up(sheet.range.size(), kPageSize) / kPageSize; }

}  // namespace

TapeMemory::TapeMemory(const Tape& tape) : copies_(tape.sheets.size()) {
  for (const auto& [address, sheet] : tape.sheets) {
    addresses_.push_back(address);
    saved_.push_back(sheet);
  }
}

std::optional<Mapping> TapeMemory::find(uint64_t address) const {
  const size_t slot = std::ranges::upper_bound(addresses_, address) - addresses_.begin() - 1;
  if (slot >= saved_.size() || !saved_[slot]->range.contains(address)) return std::nullopt;
  const Sheet& sheet = *saved_[slot];
  Copy& copy = copies_[slot];
  copy.words.resize(pages_in(sheet) * kPageSize / sizeof(uint64_t));
  auto* bytes = reinterpret_cast<uint8_t*>(copy.words.data());
  if (!std::exchange(copy.is_loaded, true)) {
    for (size_t page = 0; page < pages_in(sheet); ++page) copy_bytes(page_of(sheet, page), bytes + page * kPageSize);
  }
  if (!std::exchange(copy.is_touched, true)) touched_.push_back(slot);
  return Mapping{sheet.range.begin, sheet.range.size(), reinterpret_cast<std::byte*>(bytes), sheet.writable,
                 sheet.grain};
}

void TapeMemory::replace(const std::shared_ptr<const Sheet>& sheet) {
  const size_t slot = std::ranges::lower_bound(addresses_, sheet->range.begin) - addresses_.begin();
  saved_.at(slot) = sheet;
  copies_[slot].is_loaded = false;
}

const TapeMemory::State& TapeMemory::save(uint64_t& new_bytes) {
  for (const size_t slot : std::exchange(touched_, {})) {
    Copy& copy = copies_[slot];
    copy.is_touched = false;
    std::shared_ptr<Sheet> changed;
    for (size_t number = 0; copy.is_loaded && number < pages_in(*saved_[slot]); ++number) {
      const uint8_t* bytes = reinterpret_cast<const uint8_t*>(copy.words.data()) + number * kPageSize;
      if (std::memcmp(bytes, page_of(*saved_[slot], number).data(), kPageSize) == 0) continue;
      if (!changed) changed = std::make_shared<Sheet>(*saved_[slot]);
      const auto page = std::make_shared<Sheet::Page>();
      copy_bytes({bytes, kPageSize}, page->data());
      changed->pages[number] = page;
      new_bytes += kPageSize;
    }
    if (changed) saved_[slot] = changed;
  }
  new_bytes += std::span(saved_).size_bytes();
  return saved_;
}

void TapeMemory::restore(const State& state) {
  for (const size_t slot : std::exchange(touched_, {})) copies_[slot].is_loaded = copies_[slot].is_touched = false;
  for (size_t slot = 0; slot < state.size(); ++slot) {
    if (saved_[slot] == state[slot]) continue;
    saved_[slot] = state[slot];
    copies_[slot].is_loaded = false;
  }
}

}  // namespace hsarr::isa

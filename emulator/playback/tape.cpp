#include "emulator/playback/tape.h"

namespace hsarr::isa {

void TapeAssembler::add(const Glimpse& glimpse) {
  Tape& tape = unfinished_[glimpse.correlation];
  std::shared_ptr<const Sheet>& latest = latest_[glimpse.address];
  const Range range = Range::of(glimpse.address, std::min(glimpse.size, kSheetSize));
  const bool is_in_place = latest && latest->range == range;
  if (!is_in_place || !glimpse.changes.empty() || latest->writable != glimpse.writable ||
      latest->grain != glimpse.grain) {
    Sheet sheet{range, glimpse.writable, glimpse.grain};
    if (is_in_place) sheet.pages = latest->pages;
    for (const auto& [number, bytes] : glimpse.changes) {
      const auto page = bytes.empty() ? nullptr : std::make_shared<Sheet::Page>();
      if (page) copy_bytes(ByteView(bytes).first(std::min(bytes.size(), page->size())), page->data());
      sheet.pages.at(number) = page;
      tape.new_bytes += bytes.size();
    }
    latest = std::make_shared<Sheet>(std::move(sheet));
  }
  tape.new_bytes += sizeof(Sheet);
  if (!tape.sheets.try_emplace(glimpse.address, latest).second) tape.updates.emplace(glimpse.turn, latest);
}

std::shared_ptr<const Tape> TapeAssembler::add(TapePart part) {
  for (const Glimpse& glimpse : part.glimpses) add(glimpse);
  if (!part.course) return nullptr;
  const uint64_t correlation = part.course->correlation;
  const auto tape = std::make_shared<Tape>(std::move(unfinished_[correlation]));
  unfinished_.erase(correlation);
  tape->course = std::move(*part.course);
  tape->new_bytes +=
      sizeof(Tape) + std::span(tape->course.turns).size_bytes() + std::span(tape->course.stores).size_bytes();
  return tape;
}

}  // namespace hsarr::isa

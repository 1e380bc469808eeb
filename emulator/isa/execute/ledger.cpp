#include "emulator/isa/execute/ledger.h"

namespace hsarr::isa {
namespace {

constexpr size_t kMostStores = 256;  // Workgroups that scatter more are faster by themselves.

}  // namespace

void Ledger::clear() {
  loads_.clear();
  stores_.clear();
  lowest_stored_ = ~u64{0};
  end_of_stored_ = data_size_ = 0;
  is_spoiled_ = false;
}

void Ledger::note_load(AddressRange range) {
  is_spoiled_ |= range.address >= kScratchBase || range.size >= kScratchBase - range.address;
  loads_.push_back({range.address, 0, range.size, stores_.size()});
}

void Ledger::note_load(const Gang& gang, u64 address, const Pattern& offsets, unsigned bytes) {
  const u32 step = offsets.offset_of(gang.wave_size);
  const Pattern by_wave = Pattern::by_wave(gang.wave_size, step);
  if (offsets.step(6) != by_wave.step(6) || offsets.step(7) != by_wave.step(7))
    return note_load({address, u64{offsets.span} + bytes});
  loads_.push_back({address, step, u64{offsets.span} - by_wave.span + bytes, stores_.size()});
}

void Ledger::note_load(const Gang& gang, const LaneAddresses& addresses, unsigned bytes) {
  if (const AddressRange extent = addresses.extent(gang, bytes); extent.size != 0) return note_load(extent);
  u64 lowest = kScratchBase, highest = 0;
  gang.for_each_active_lane([&](unsigned lane) {
    lowest = std::min(lowest, addresses[lane]);
    highest = std::clamp(addresses[lane], highest, kScratchBase);
  });
  if (lowest <= highest) note_load({lowest, highest - lowest + bytes});
}

std::byte* Ledger::make_room(size_t bytes) {
  data_size_ += bytes;
  if (data_.size() < data_size_) data_.resize(2 * data_size_);
  return &data_[data_size_ - bytes];
}

// Other memory may have a second address, or be watched by the host.
void Ledger::add_store(const Gang& gang, unsigned lane, u64 address, size_t offset, size_t size) {
  std::byte* const host = gang.memory->find(address, size, Intent::write);
  is_spoiled_ |= !host || !gang.memory->mapping_at(address).is_exclusive || stores_.size() == kMostStores;
  if (is_spoiled_) return;
  lowest_stored_ = std::min(lowest_stored_, address);
  end_of_stored_ = std::max(end_of_stored_, address + size);
  const u16 wave = (gang.first_thread + lane) >> std::countr_zero(gang.wave_size);
  stores_.push_back({address, host, static_cast<u32>(offset), static_cast<u16>(size), wave});
}

void Ledger::put_off_store(const Gang& gang, u64 address, const Pattern& offsets, const Instruction& in) {
  const unsigned bytes = in.operation->shape.bytes;
  const size_t start = data_size_;
  in.operation->move_by_pattern(gang, Pattern::by_lane(bytes), make_room(bytes * gang.lanes), in.sources[1].index);
  unsigned together = 1;
  while (together < gang.wave_size && offsets.step(std::countr_zero(together)) == together * bytes) together *= 2;
  for (unsigned lane = 0; lane < gang.lanes; lane += together)
    add_store(gang, lane, address + offsets.offset_of(lane), start + lane * bytes, together * bytes);
}

void Ledger::put_off_store(const Gang& gang, const LaneAddresses& addresses, Shape shape, const u32* rows) {
  AddressRange joined;
  unsigned first_lane = 0;
  const auto add_joined = [&] {
    if (joined.size != 0) add_store(gang, first_lane, joined.address, data_size_ - joined.size, joined.size);
  };
  gang.for_each_active_lane([&](unsigned lane) {
    if (addresses[lane] != joined.address + joined.size || (lane ^ first_lane) >= gang.wave_size) {
      add_joined();
      joined = {addresses[lane], 0};
      first_lane = lane;
    }
    std::array<u32, 4> words{};
    for (unsigned i = 0; i < shape.registers(); ++i) words[i] = rows[i * kRowStride + lane];
    if (shape.half == Shape::Half::high) words[0] >>= 16;
    std::memcpy(make_room(shape.bytes), words.data(), shape.bytes);
    joined.size += shape.bytes;
  });
  add_joined();
}

// A wave must see the stores of all waves before it, and its own once it has made them.
bool Ledger::misses_a_store(const Load& load, unsigned waves) const {
  const u64 end = load.first + (waves - 1) * load.step + load.size;
  if (end <= lowest_stored_ || load.first >= end_of_stored_) return false;
  for (size_t i = 0; i < stores_.size(); ++i) {
    const Store& store = stores_[i];
    const unsigned first_to_see = store.wave + (i < load.stores_before ? 0 : 1);
    if (first_to_see < waves && store.address < end &&
        store.address + store.size > load.first + first_to_see * load.step)
      return true;
  }
  return false;
}

bool Ledger::settle(unsigned waves) {
  if (is_spoiled_ || std::ranges::any_of(loads_, [&](const Load& load) { return misses_a_store(load, waves); }))
    return false;
  for (unsigned wave = 0; wave < waves; ++wave) {
    for (const Store& store : stores_) {
      if (store.wave == wave) std::memcpy(store.host, &data_[store.offset], store.size);
    }
  }
  return true;
}

}  // namespace hsarr::isa

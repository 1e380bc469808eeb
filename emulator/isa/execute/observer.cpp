#include "emulator/isa/execute/observer.h"

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {

constexpr size_t kMostCallers = 8;

bool is_observed_in_full(const Launch& launch) {
  return std::ranges::count(launch.observations, Observation::Detail::everything, &Observation::detail) != 0;
}

void Observers::start(const Workgroup& group) {
  const Launch& launch = group.kernel().launch;
  observers_.clear();
  owned_.clear();
  for (const Observation& observation : launch.observations)
    observers_.push_back(owned_.emplace_back(observation.make_observer(group)).get());
  see_everything_ = is_observed_in_full(launch);
  if (std::exchange(follow_calls_, see_everything_ || launch.follows_calls)) calls_ = {};
}

void Observers::replace_with(Observer* guest) {
  see_everything_ = guest != nullptr;
  observers_.assign(see_everything_ ? 1 : 0, guest);
}

void Observers::show_access(const Gang& gang, unsigned lane, u64 address, bool has_apertures,
                            const AccessKind& kind) const {
  const WaveView wave = gang.view_of(lane);
  WaveAddresses addresses;
  addresses[lane - wave.first_lane] = address;
  show_access(gang, wave, u64{1} << (lane - wave.first_lane), addresses, has_apertures, kind);
}

void Observers::show_access(const Gang& gang, const WaveView& wave, u64 lanes, WaveAddresses& addresses,
                            bool has_apertures, const AccessKind& kind) const {
  u64 global = 0, lds = 0, private_memory = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    u64& address = addresses[lane];
    const u64 bit = u64{1} << lane;
    if (address >= kScratchBase && address < kLdsAperture) {
      private_memory |= bit;
      address %= kScratchSpacing;
    } else if (has_apertures && in_aperture(address)) {
      if (address != kNowhere) (address < kScratchAperture ? lds : private_memory) |= bit;
      address = static_cast<u32>(address);
    } else {
      global |= bit;
    }
  });
  if (global != 0) tell(&Observer::access, Access{kind, gang, wave, Space::global, global, addresses});
  if (!see_everything_) return;
  if (lds != 0) tell(&Observer::access, Access{kind, gang, wave, Space::lds, lds, addresses});
  if (private_memory != 0)
    tell(&Observer::access, Access{kind, gang, wave, Space::private_memory, private_memory, addresses});
}

AddressRange Access::extent() const {
  u64 lowest = ~u64{0}, highest = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    lowest = std::min(lowest, addresses[lane]);
    highest = std::max(highest, addresses[lane]);
  });
  return {lowest, std::min(highest - lowest, ~size) + size};
}

const std::byte* Access::bytes_of(unsigned lane) const {
  const u64 address = addresses[lane];
  if (space == Space::global) return gang.memory->find(address, size, writes ? Intent::write : Intent::read);
  const auto memory = space == Space::lds ? gang.group->lds() : gang.group->private_memory(wave.thread(lane));
  return address + size <= memory.size() ? &memory[address] : nullptr;
}

// A jump that is no return leaves the list alone.
void Observers::note_jump(const Gang& gang, Dataflow::Unit jump, u64 from) {
  gang.for_each_wave([&](const WaveView& wave) {
    auto& [pcs, frame_pointers] = calls_[wave.number];
    if (jump == Dataflow::Unit::call) {
      pcs.push_back(from);
      frame_pointers.push_back(wave.state.scalars[kFramePointer]);
    } else if (!pcs.empty() && pcs.back() + 4 == wave.state.pc) {
      pcs.pop_back();
      frame_pointers.pop_back();
    }
  });
}

Place Step::place(unsigned thread) const {
  const std::span<const u64> calls = gang.observers->calls_of(thread / gang.wave_size);
  const std::span<const u64> latest = calls.last(std::min(calls.size(), kMostCallers));
  return {in.pc,
          gang.group->id(),
          thread,
          std::string(in.name),
          {latest.rbegin(), latest.rend()},
          gang.group->clock().ticks()};
}

u64 Step::site(const WaveView& wave) const {
  const std::span<const u64> calls = gang.observers->calls_of(wave.number);
  u64 mixed = in.pc;
  for (const u64 call : calls.last(std::min(calls.size(), kMostCallers))) mixed = mixed * 0x9e3779b97f4a7c15 + call;
  return mixed;
}

}  // namespace hsarr::isa

#include "emulator/isa/execute/observer.h"

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {

bool is_observed_in_full(const Launch& launch) {
  return std::ranges::count(launch.observations, Observation::Detail::everything, &Observation::detail) != 0;
}

void Observers::start(const Launch& launch) {
  observers_.clear();
  for (const Observation& observation : launch.observations) observers_.push_back(observation.make_observer());
  see_everything_ = is_observed_in_full(launch);
}

void Observers::show_access(const Gang& gang, unsigned lane, u64 address, bool has_apertures, Access access) const {
  if (address == kNowhere) return;
  access.pc = gang.group->current_pc();
  access.thread = gang.first_thread + lane;
  access.lane = lane & (gang.wave_size - 1);
  if (has_apertures && in_aperture(address)) {
    const bool is_lds = address < kScratchAperture;
    access.space = is_lds ? Space::lds : Space::private_memory;
    access.address = static_cast<u32>(address);
    access.is_in_reach = access.address + access.size <= (is_lds ? gang.kernel().lds_size : gang.kernel().private_size);
  } else {
    const Intent intent = access.writes ? Intent::write : Intent::read;
    const bool is_stack = address >= kScratchBase && address < kLdsAperture;
    access.space = is_stack ? Space::private_memory : Space::global;
    access.address = is_stack ? address % kScratchSpacing : address;
    access.is_in_reach =
        gang.memory->find(address, access.size, intent) ||
        (gang.memory->find(address, 1, intent) && gang.memory->find(address + access.size - 1, 1, intent));
  }
  if (see_everything_ || access.space == Space::global) tell(&Observer::access, access);
}

}  // namespace hsarr::isa

// Global wave sync: the barriers and semaphores behind cooperative launches.

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

using Resource = WaveSyncResource;

// `Step` takes the resource and the first active lane's data, and says whether the wave may go on. A wave that may not
// comes back to the instruction until the resource releases its waiters; if `kTriesAgain`, until `Step` lets it pass.
template <auto Step, bool kTriesAgain = false>
Semantics synchronising() {
  const Handler execute = [](const Instruction& in, Gang& gang) {
    WaveSync* resources = gang.group->kernel().launch.wave_sync;
    if (!resources) throw Fault{Stop::Kind::illegal_instruction};
    gang.turn->wait_for_earlier_turns();
    for (unsigned first = 0; first < gang.lanes; first += gang.wave_size) {
      Wave& wave = gang.wave_of(first);
      Resource& resource = (*resources)[(field(wave.scalars[kM0], 16, 6) + in.immediate) % resources->size()];
      const u32 data = gang.read(in.sources[0], first + wave.first_active_lane());
      const bool is_released = wave.waits_since && *wave.waits_since != resource.releases;
      if (is_released || ((kTriesAgain || !wave.waits_since) && Step(resource, data))) {
        wave.waits_since.reset();
        gang.turn->note_change();
      } else {
        if (!wave.waits_since) gang.turn->note_change();  // It has arrived.
        wave.waits_since = resource.releases;
        wave.pc = in.pc;
        gang.turn->note_poll(in.pc);
        if (gang.turn->wait_detector) gang.turn->wait_detector->note_wait(gang);
      }
    }
  };
  return {execute, kEndsBlock | kStores};
}

bool set_count(Resource& resource, u32 data) {
  resource.count = data;
  return true;
}

bool add_to_count(Resource& resource, u32 data) { return set_count(resource, resource.count + data); }
bool give_one(Resource& resource, u32) { return add_to_count(resource, 1); }
bool take_one(Resource& resource, u32) { return resource.count > 0 && set_count(resource, resource.count - 1); }

bool release_all(Resource& resource, u32) {
  ++resource.releases;
  return true;
}

// The last wave to arrive releases the others, and says how many will wait the next time.
bool arrive(Resource& resource, u32 data) {
  return !take_one(resource, data) && set_count(resource, data) && release_all(resource, data);
}

}  // namespace

void add_wave_sync_operations(SemanticsTable& table) {
  table.add("ds_gws_init", synchronising<set_count>());
  table.add("ds_gws_barrier", synchronising<arrive>());
  table.add("ds_gws_sema_v", synchronising<give_one>());
  table.add("ds_gws_sema_br", synchronising<add_to_count>());
  table.add("ds_gws_sema_p", synchronising<take_one, true>());
  table.add("ds_gws_sema_release_all", synchronising<release_all>());
}

}  // namespace hsarr::isa

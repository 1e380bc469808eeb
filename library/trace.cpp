#include "hsarr/trace.h"

#include "analysis/decode/packets.h"
#include "model/walk.h"

namespace hsarr {

TraceInfo read_trace(const std::filesystem::path& trace, const std::function<void(const DispatchInfo&)>& visit) {
  TraceReader reader(trace);
  TraceState state(reader);
  walk(reader, state, [&](Event event) {
    if (visit && state.is_dispatch(event)) {
      const auto packet = packet_of(event.getPacket()).dispatch();
      const ByteView kernargs = view(event.getPacket().getKernargs());
      visit({.number = state.dispatches(),
             .kernel = state.kernel_name(packet.kernel_object),
             .grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
             .workgroup = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
             .kernargs = {kernargs.begin(), kernargs.end()}});
    }
  });
  reader.verify_contents();
  return {reader.format_version(), reader.complete(), state.events(), state.dispatches()};
}

}  // namespace hsarr

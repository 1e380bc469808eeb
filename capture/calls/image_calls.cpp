// Images. Replay makes the same calls again, so only the memory around them needs recording.

#include "capture/calls/handlers.h"

namespace hsarr::capture {

void on_image_create(Recorder& recorder, Call& call) {
  record_after(recorder, call);
  if (!call.succeeded() || call["image"] == 0) return;
  recorder.record([&](Recording& recording) {
    recording.objects.images[call.pointee("image")] =
        ImageShape(call.pointee<hsa_ext_image_descriptor_t>("image_descriptor"));
    // Kernels find the pixels through the image's descriptor.
    recording.memory.allocations().publish(call["image_data"]);
    recording.memory.host().expose_escaped();
  });
}

void on_image_transfer(Recorder& recorder, Call& call) {
  // To the rest of the recorder it is a blocking copy, and a kernel, since the pixels may be in host memory.
  WatchedOperation operation{.is_kernel = true};
  recorder.record([&](Recording& recording) {
    recording.poll();
    recording.memory.bar().close_all();
    recording.memory.host().scan_within_budget();
    const auto rows =
        host_rows_of(call.function(), call.arguments(), call.data("image_region"), recording.objects.images);
    for (const Range row : rows ? rows->ranges : std::vector<Range>()) {
      const Allocation* holder = recording.memory.allocations().at(row.begin);
      if (call.is(FunctionId::hsa_ext_image_import)) {
        recording.memory.host().save_input({row});
      } else if (!holder || !holder->in_vram) {
        operation.destinations.push_back({row});
      }
    }
    operation.number = recording.work.next_number();
    recording.log.add(call, Phase::ENTERED);
    recording.work.add(operation);
  });
  call.forward();
  recorder.record([&](Recording& recording) {
    recording.log.add(call, Phase::RETURNED);
    Finished finished = recording.work.finish_copy(operation.number);
    if (!call.succeeded()) finished.copies.clear();
    recording.report(finished);
  });
}

}  // namespace hsarr::capture

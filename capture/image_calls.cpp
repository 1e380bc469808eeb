// Images. Replay makes the same calls again, so only the memory around them needs recording.

#include "capture/handlers.h"

namespace hsarr::capture {

void on_image_create(Recorder& recorder, Call& call) {
  record_after(recorder, call);
  if (!call.succeeded() || call["image"] == 0) return;
  recorder.record([&] {
    recorder.objects.images[call.pointee("image")] =
        ImageShape(call.pointee<hsa_ext_image_descriptor_t>("image_descriptor"));
    // Kernels find the pixels through the image's descriptor.
    const uint64_t data = call["image_data"];
    recorder.memory.allocations().find_pointers(bytes_of(data));
    recorder.memory.host().expose_escaped();
  });
}

void on_image_transfer(Recorder& recorder, Call& call) {
  // To the rest of the recorder it is a blocking copy, and a kernel, since the pixels may be in host memory.
  Operation operation{.is_kernel = true};
  recorder.record([&] {
    recorder.poll();
    recorder.memory.bar().close_all();
    recorder.memory.host().scan_within_budget();
    const auto rows =
        host_rows_of(call.function(), call.arguments(), call.data("image_region"), recorder.objects.images);
    for (const Range row : rows ? rows->ranges : std::vector<Range>()) {
      const Allocation* holder = recorder.memory.allocations().at(row.begin);
      if (call.is(FunctionId::hsa_ext_image_import)) {
        recorder.memory.host().save_input({row});
      } else if (!holder || !holder->in_vram) {
        operation.destinations.push_back({row});
      }
    }
    operation.number = recorder.work.next_number();
    recorder.log.add(call, Phase::ENTERED);
    recorder.work.add(operation);
  });
  call.forward();
  recorder.record([&] {
    recorder.log.add(call, Phase::RETURNED);
    Finished finished = recorder.work.finish_copy(operation.number);
    if (!call.succeeded()) finished.copies.clear();
    recorder.report(finished);
  });
}

}  // namespace hsarr::capture

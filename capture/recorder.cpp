#include "capture/recorder.h"

#include "capture/runtime.h"
#include "capture/safe_access.h"
#include "format/finished.h"

namespace hsarr::capture {

void Recorder::stop(std::string_view cause) {
  log.stop(ECANCELED, cause);
  memory.bar().release_all();
}

void Recorder::look_for_debugger() {
  if (!debugger.has_just_attached()) return;
  look_before_access = true;
  memory.bar().lift();
}

void Recorder::poll() {
  scan_pointed_signals();  // First, since such a store may be what let the work finish.
  if (work.size() == 0) return;
  report(work.poll());
  scan_pointed_signals();  // One that came in between must follow at once, or a replay would wait for it in vain.
}

bool Recorder::scan_pointed_signals() {
  bool changed = false;
  for (auto& [signal, known] : objects.pointed_signals) {
    const int64_t value = signal_value(signal);
    if (value == known) continue;
    const int64_t before = std::exchange(known, value);
    if (work.completes_on(signal)) continue;
    changed = true;
    memory.save_inputs_again();
    // A kernel may have made this change. Then it has made it in the replay too, and the comparison fails.
    log.add([&, handle = signal](schema::Event::Builder event) {
      auto change = event.initChangeSignal();
      change.setSignal(handle);
      change.setHow(schema::SignalChange::How::COMPARE_AND_SWAP);
      change.setExpected(before);
      change.setValue(value);
    });
  }
  return changed;
}

void Recorder::report(const Finished& finished) {
  if (finished.through.empty() && finished.only.empty() && finished.kernels == 0) return;
  std::span<const uint64_t> only = finished.only;
  for (; only.size() >= kMostFinished; only = only.subspan(kMostFinished)) {
    log.add([&](schema::Event::Builder event) { event.initFinished().setOnly({only.data(), kMostFinished}); });
  }
  log.add([&](schema::Event::Builder event) {
    auto lists = event.initFinished();
    lists.setThrough({finished.through.data(), finished.through.size()});
    lists.setOnly({only.data(), only.size()});
  });
  memory.after_finish(finished);
}

}  // namespace hsarr::capture

#include "capture/recorder/recording.h"

#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"
#include "format/finished.h"

namespace hsarr::capture {

void Recording::stop(std::string_view cause) {
  log.stop(ECANCELED, cause);
  memory.bar().release_all();
}

void Recording::look_for_debugger() {
  if (!debugger_.has_just_attached()) return;
  look_before_access = true;
  memory.bar().lift();
}

void Recording::poll() {
  scan_pointed_signals();  // First, since such a store may be what let the work finish.
  if (work.size() == 0) return;
  report(work.poll());
  scan_pointed_signals();  // A store that came meanwhile must follow at once, or a replay waits for it in vain.
}

bool Recording::scan_pointed_signals() {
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

void Recording::report(const Finished& finished) {
  if (finished.through.empty() && finished.only.empty() && finished.kernels == 0) return;
  add_finished(finished.through, finished.only, [&](auto fill) { log.add(fill); });
  memory.after_finish(finished);
}

}  // namespace hsarr::capture

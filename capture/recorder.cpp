#include "capture/recorder.h"

namespace hsarr::capture {

void Recorder::report(const Finished& finished) {
  if (finished.through.empty() && finished.only.empty() && finished.kernels == 0) return;
  log.add([&](schema::Event::Builder event) {
    auto lists = event.initFinished();
    lists.setThrough({finished.through.data(), finished.through.size()});
    lists.setOnly({finished.only.data(), finished.only.size()});
  });
  memory.after_finish(finished);
}

}  // namespace hsarr::capture

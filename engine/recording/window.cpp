#include "engine/recording/window.h"

#include "format/trace_writer.h"
#include "hsarr/error.h"

namespace hsarr::engine {

Window::Window(std::unique_ptr<LiveTrace>& trace, bool sync) : trace_(trace), sync_(sync) {
  trace_->on_record = std::bind_front(&Window::follow, this);
}

void Window::follow(const JournalRecord& record) {
  if (successor_) successor_->add(record);
  if (record.kind != layout::RecordKind::event) return;
  EventReader reader(record.bytes);
  // A snapshot names the hostcall buffers again, after their contents.
  if (!reader.event().isHostcallBuffer()) objects_.apply(reader.event());
}

void Window::drain() {
  trace_->drain();
  if (!successor_) return;
  successor_->drain();
  if (const int error = successor_->stopped()) trace_->stop(error, successor_->stop_cause());
}

const File* Window::switch_journal() {
  drain();
  in_snapshot_ = !in_snapshot_;
  try {
    errno = 0;
    if (in_snapshot_ && trace_->stopped() == 0) start_successor();
  } catch (const std::exception& error) {
    trace_->stop(errno != 0 ? errno : EBADMSG, error.what());
  }
  return trace_->stopped() != 0 ? nullptr : &(in_snapshot_ ? successor_ : trace_)->file();
}

void Window::start_successor() {
  if (successor_) {
    successor_->publish();
    successor_->on_record = trace_->on_record;
    trace_ = std::move(successor_);
  }
  successor_ = std::make_unique<LiveTrace>(trace_->path(), sync_);

  TraceReader trace(trace_->path());
  std::unordered_set<Hash> stored{Hash{}};
  EventBuilder builder;
  objects_.for_each_event([&](Event event) {
    for (const schema::Blob::Reader blob : blobs_of(event)) {
      if (stored.insert(hash_of(blob)).second) {
        successor_->add({layout::RecordKind::content, hash_of(blob), trace.read(blob)});
      }
    }
    builder.start(event);
    successor_->add({.kind = layout::RecordKind::event, .bytes = builder.encode()});
  });
}

}  // namespace hsarr::engine

#include "format/trace_writer.h"

namespace hsarr {

TraceWriter::TraceWriter(const std::filesystem::path& path) : output_(path), chunks_(output_.file(), 0) {}

void TraceWriter::store(schema::Blob::Builder blob, ByteView bytes) {
  if (const auto hash = describe_blob(blob, bytes)) add_content(*hash, bytes);
}

void TraceWriter::add_content(Hash hash, ByteView bytes) {
  if (!stored_.insert(hash).second) return;
  chunks_.add_content(hash, bytes);
  if (chunks_.batch_is_full()) chunks_.flush();
}

void TraceWriter::copy_contents(Event event, TraceReader& from) {
  for (const schema::Blob::Reader blob : blobs_of(event)) {
    const Hash hash = hash_of(blob);
    if (hash != Hash{} && !stored_.contains(hash) && from.has(blob)) add_content(hash, from.read(blob));
  }
}

void TraceWriter::add_built() {
  chunks_.add_event(builder_.encode());
  if (chunks_.batch_is_full()) chunks_.flush();
}

void TraceWriter::finish() {
  chunks_.finish();
  output_.commit();
}

std::vector<schema::Blob::Reader> blobs_of(Event event) {
  switch (event.which()) {
    case schema::Event::WRITE:
      return {event.getWrite().getData(), event.getWrite().getMask()};
    case schema::Event::CHECK:
      return {event.getCheck().getExpected()};
    case schema::Event::FREE:
      return {event.getStack()};
    case schema::Event::PACKET:
      return {event.getPacket().getStack()};
    case schema::Event::LOAD_CODE: {
      std::vector<schema::Blob::Reader> blobs;
      for (const auto blob : event.getLoadCode().getFile()) blobs.push_back(blob);
      return blobs;
    }
    default:
      return {};
  }
}

}  // namespace hsarr

#pragma once

#include "capture/session.h"
#include "format/event.h"

namespace hsarr::capture {

using Writer = schema::Write::Writer;

// What is known of who made a change. The fields are those of a Write.
struct Origin {
  Writer writer = Writer::HOST;
  bool same_look = false;
  bool unreached = false;
};

// The part of the log that takes what is found in memory.
class MemoryLog {
 public:
  enum class Occasion { result, checkpoint, early, unchanged };  // Of a check.

  virtual ~MemoryLog() = default;

  virtual const session::Settings& settings() const = 0;
  // Up to a block. With an empty mask, all bytes count.
  virtual void write(uint64_t address, ByteView bytes, ByteView mask, Origin origin) = 0;
  // Returns the hash of the bytes.
  virtual Hash check(uint64_t address, ByteView bytes, uint64_t operation, uint64_t origin = 0,
                     Occasion occasion = Occasion::result) = 0;
  virtual void add_hostcall_buffer(uint64_t address) = 0;
  // One that healthy programs get too, and that matters only if a replay fails. `record` keeps quiet about it.
  virtual void add_note(schema::Note::Kind kind, const std::string& text) = 0;
};

}  // namespace hsarr::capture

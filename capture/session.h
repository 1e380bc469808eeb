#pragma once

// How `hsarr record` and the capture library find each other.
//
// A process that starts HSA connects to the socket and sends a Hello. The answer is the descriptor of a new trace file,
// whose journal it maps. After that, each message that it sends starts with a Request, and the closing of the
// connection tells either side that the other has gone.

#include <cstddef>
#include <cstdint>

namespace hsarr::session {

constexpr const char* kSocketVariable = "HSARR_RECORD_SOCKET";
constexpr const char* kCaptureLibrary = "libhsarr-capture.so";
constexpr const char* kPreloadLibrary = "libhsarr-preload.so";

struct Hello {
  uint32_t pid = 0;
  uint32_t rank = 0;
};

enum class Request : char {
  drain,
  switch_journal,     // Before and after a snapshot; see engine/recording/window.h. The answer is again a descriptor.
  warn,               // Text follows, which `record` is to show.
  warn_unreplayable,  // The same, of something that ends a replay.
  exit,               // The process is about to exit, with the status in the next byte.
  // A return address follows, as an offset of 8 bytes, and the path of the file that it is in. The answer is a space,
  // and the function and line if they are known. So the program need not hold the file's symbols, or a reader of DWARF.
  describe_frame,
  share,  // The hash of an object follows, which other processes can reach.
};
constexpr size_t kMaxMessageSize = 4096;

// Comes with the descriptor.
struct Settings {
  uint64_t run = 0;
  bool checkpoints = false;
  bool backtraces = false;
  bool scan_all = false;
  bool sync = false;
  uint64_t window = 0;  // If not 0, a snapshot is due after each half of so many bytes.
};

}  // namespace hsarr::session

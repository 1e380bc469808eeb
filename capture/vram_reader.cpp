#include "capture/vram_reader.h"

#include <csignal>

#include "base/debug_log.h"
#include "capture/runtime.h"
#include "capture/safe_access.h"

namespace hsarr::capture {
namespace {

// The runtime needs more room than a program may have given its signal handlers.
bool is_on_signal_stack() {
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace

uint32_t VramReader::stage(Range piece) {
  if (staging_ == 0) {
    const uint32_t status = real(FunctionId::hsa_memory_allocate, machine_.system_pool(), kStagingSize, &staging_);
    debug_log("capture: making a buffer for the GPU to read VRAM into gives {}", status_name(status));
    if (status != 0) return status;
  }
  return real(FunctionId::hsa_memory_copy, staging_, piece.begin, piece.size());
}

void VramReader::read(Range range, const std::function<void(uint64_t, ByteView)>& visit) {
  const auto give_up = [&](std::string_view cause) {
    log_.note(schema::Note::Kind::REMARK,
              fmt::format("Some VRAM could not be read when its contents were wanted: {}.", cause));
  };
  // Our copy would queue behind the program's, which may wait for this very thread.
  if (work_.has_closed_copy()) return give_up("one of the program's copies was waiting for a signal");
  for_each_piece(range, kStagingSize, 0, [&](Range piece) {
    if (const uint32_t status = stage(piece)) return give_up("the runtime gave " + status_name(status));
    for_each_piece(piece, kBlockSize, 0, [&](Range block) {
      visit(block.begin, {pointer_to(staging_ + (block.begin - piece.begin)), block.size()});
    });
  });
}

bool VramReader::read_if_safe(Range range, Bytes& into) {
  if (work_.size() != 0 || gpu_failed_ || InsideRuntime::now() || is_on_signal_stack()) return false;
  into.clear();
  for_each_piece(range, kStagingSize, range.begin, [&](Range piece) {
    if (stage(piece) == 0) append(into, {pointer_to(staging_), piece.size()});
  });
  return into.size() == range.size();
}

}  // namespace hsarr::capture

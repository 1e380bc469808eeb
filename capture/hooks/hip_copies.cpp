#include "capture/hooks/hip_copies.h"

#include <atomic>
#include <cstring>

#include "capture/hooks/imports.h"

namespace hsarr::capture {
namespace {

struct Copier {
  bool is_copying = false;
  Range buffer;  // Where its last copy faulted. More rows of a rectangle may follow, on pages that are then open.
};
thread_local Copier copier;

void (*tell_of_copy)(Range) = nullptr;

void* watched_memcpy(void* to, const void* from, size_t size) {
  copier.is_copying = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::memcpy(to, from, size);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  copier.is_copying = false;
  if (const Range stored = Range::of(reinterpret_cast<uint64_t>(to), size); stored.overlaps(copier.buffer))
    tell_of_copy(stored);
  return to;
}

}  // namespace

void watch_hip_copies(void (*on_copy_to_vram)(Range)) {
  tell_of_copy = on_copy_to_vram;
  const auto is_hip = [](std::string_view path) {
    return path.find("libamdhip64") != path.npos || path.find("libamdocl") != path.npos;
  };
  for_each_import(is_hip, [](const Import& import) {
    if (import.name == "memcpy" && import.is_only_called) import.redirect(reinterpret_cast<uint64_t>(&watched_memcpy));
  });
}

bool claim_fault_for_copy(Range buffer) {
  if (copier.is_copying) copier.buffer = buffer;
  return copier.is_copying;
}

}  // namespace hsarr::capture

#include "capture/memory/vram_reader.h"

#include <hsa/hsa_ext_amd.h>

#include <csignal>

#include "base/debug_log.h"
#include "base/patience.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

constexpr std::chrono::seconds kCopyPatience{5};
// 5 to 50 ms, by the runtime's clock. With under 1 ms left, ROCr spins in place of sleeping.
constexpr uint64_t kTicksBetweenLooks = 5'000'000;

// The runtime needs more room than a program may have given its signal handlers.
bool is_on_signal_stack() {
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace

uint32_t VramReader::prepare_staging() {
  uint32_t status = copied_ != 0 ? 0 : real(FunctionId::hsa_signal_create, 0, 0, nullptr, &copied_);
  if (status == 0 && staging_ == 0) {
    status = real(FunctionId::hsa_memory_allocate, machine_.system_pool(), staging_size_, &staging_);
    debug_log("capture: making a buffer for the GPU to read VRAM into gives {}", status_name(status));
  }
  return status;
}

// 0 if the runtime names none.
uint64_t VramReader::gpu_that_reaches(uint64_t address) const {
  // What the vmem calls have mapped is closed even to its owner, until it is given access.
  bool is_mapping = false;
  for (const AgentInfo& agent : machine_.agents()) {
    if (!agent.is_gpu() || !real_function(FunctionId::hsa_amd_vmem_get_access)) continue;
    uint32_t access = 0;
    is_mapping |= static_cast<uint32_t>(real(FunctionId::hsa_amd_vmem_get_access, address, &access, agent.handle)) == 0;
    if ((access & HSA_ACCESS_PERMISSION_RO) != 0) return agent.handle;
  }
  if (is_mapping) return 0;
  hsa_amd_pointer_info_t info{.size = sizeof info};
  real(FunctionId::hsa_amd_pointer_info, address, &info, nullptr, nullptr, nullptr);
  return machine_.is_gpu(info.agentOwner.handle) ? info.agentOwner.handle : 0;
}

bool VramReader::await_copy() const {
  for (const Patience patience; !gpu_failed_ && !patience.has_lasted(kCopyPatience);) {
    if (real(FunctionId::hsa_signal_wait_scacquire, copied_, HSA_SIGNAL_CONDITION_EQ, 0, kTicksBetweenLooks,
             HSA_WAIT_STATE_BLOCKED) == 0) {
      return true;
    }
  }
  return false;
}

VramReader::Obstacle VramReader::stage(Range piece) {
  constexpr const char* kStuck = "the GPU did not finish a copy";
  const auto refusal = [](uint32_t status) { return "the runtime gave " + status_name(status); };
  // A copy that was given up on still has the buffer, and another would only wait behind it.
  if (gpu_failed_ || (copied_ != 0 && signal_value(copied_) != 0)) return kStuck;
  if (const uint32_t status = prepare_staging()) return refusal(status);

  const uint64_t gpu = gpu_that_reaches(piece.begin);
  if (gpu == 0) {  // Shared memory and code may be the host's after all.
    const auto copy = [&] { std::memcpy(pointer_to(staging_), pointer_to(piece.begin), piece.size()); };
    return try_access(piece, copy) ? Obstacle() : "no GPU has access to it";
  }
  real(FunctionId::hsa_signal_store_relaxed, copied_, 1);
  if (const uint32_t status = real(FunctionId::hsa_amd_memory_async_copy, staging_, machine_.first_cpu(), piece.begin,
                                   gpu, piece.size(), 0, nullptr, copied_)) {
    real(FunctionId::hsa_signal_store_relaxed, copied_, 0);
    return refusal(status);
  }
  return await_copy() ? Obstacle() : kStuck;
}

bool VramReader::read(Range range, const std::function<void(uint64_t, ByteView)>& visit) {
  bool is_whole = true;
  const auto give_up = [&](std::string_view cause) {
    is_whole = false;
    if (gpu_failed_) return;  // A replay ends at the failure, and misses nothing.
    log_.note(schema::Note::Kind::REMARK,
              fmt::format("Some VRAM could not be read when its contents were wanted: {}.", cause));
  };
  // Our copy would queue behind the program's, which may wait for this very thread.
  if (work_.has_closed_copy()) {
    give_up("one of the program's copies was waiting for a signal");
    return false;
  }
  for_each_piece(range, staging_size_, 0, [&](Range piece) {
    if (const Obstacle obstacle = stage(piece)) return give_up(*obstacle);
    for_each_piece(piece, kBlockSize, 0, [&](Range block) {
      visit(block.begin, {pointer_to(staging_ + (block.begin - piece.begin)), block.size()});
    });
  });
  return is_whole;
}

bool VramReader::read_if_safe(Range range, Bytes& into) {
  if (work_.size() != 0 || InsideRuntime::now() || is_on_signal_stack()) return false;
  into.clear();
  for_each_piece(range, staging_size_, range.begin, [&](Range piece) {
    if (!stage(piece)) append(into, {pointer_to(staging_), piece.size()});
  });
  return into.size() == range.size();
}

}  // namespace hsarr::capture

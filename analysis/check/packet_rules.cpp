#include "analysis/check/packet_rules.h"

#include <fmt/core.h>

#include "analysis/wording.h"
#include "hsa/hip.h"
#include "hsa/targets.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kLargestWorkgroup = 1024;
constexpr uint64_t kUsualGroupMemory = target_of(kDefaultProcessor).lds_kib * kKiB;
constexpr uint64_t kMostScratchForAWave = 8191 * kKiB;  // What the size field of COMPUTE_TMPRING_SIZE can hold.
constexpr uint64_t kKernargAlignment = 16;

// HIP and OpenCL build their own copy kernels with the compiler's default limit, and launch them with larger
// workgroups. No program can change that.
bool has_own_workgroup_limit(const Kernel& kernel) {
  return kernel.max_workgroup_size != 0 && kernel.max_workgroup_size < kLargestWorkgroup &&
         !kernel.symbol.starts_with(kHipKernelPrefix);
}

class PacketRules {
 public:
  PacketRules(const Packet& packet, const TraceState& state, uint64_t group_memory)
      : packet_(packet),
        dispatch_(packet.dispatch()),
        state_(state),
        kernel_(state.kernel_at(dispatch_.kernel_object)),
        group_memory_(group_memory == 0 ? kUsualGroupMemory : group_memory) {}

  std::vector<std::string> faults() && {
    check_header();
    if (packet_.kind() == Packet::Kind::dispatch) {
      check_grid();
      check_segments();
      check_kernel_object();
      check_kernarg_address();
    }
    for (const Dependency& dependency : packet_.gate().dependencies) {
      require(dependency.condition <= HSA_SIGNAL_CONDITION_GTE, "cond is {}, which is no hsa_signal_condition_t",
              dependency.condition);
    }
    return std::move(faults_);
  }

 private:
  template <typename... Values>
  void require(bool sound, fmt::format_string<const Values&...> message, const Values&... values) {
    if (!sound) faults_.push_back(fmt::format(message, values...));
  }

  void check_header() {
    const unsigned header = packet_.header();
    require(packet_.kind() != Packet::Kind::malformed, "header has the type {}, which no packet has", header & 0xff);
    require(packet_.kind() != Packet::Kind::agent_dispatch,
            "header has the type of an agent dispatch, which a GPU rejects");
    for (const int scope : {HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE}) {
      require((header >> scope & 3) <= HSA_FENCE_SCOPE_SYSTEM, "header is {:#x}, with an invalid fence scope at bit {}",
              header, scope);
    }
  }

  void check_grid() {
    require((dispatch_.setup & 3) != 0, "setup gives 0 dimensions; it must give 1, 2 or 3");
    const uint64_t workgroup[] = {dispatch_.workgroup_size_x, dispatch_.workgroup_size_y, dispatch_.workgroup_size_z};
    const uint64_t grid[] = {dispatch_.grid_size_x, dispatch_.grid_size_y, dispatch_.grid_size_z};
    for (int axis = 0; axis < 3; ++axis) {
      require(workgroup[axis] != 0, "workgroup_size_{} is 0; it must be at least 1", "xyz"[axis]);
      require(grid[axis] != 0, "grid_size_{} is 0; it must be at least 1", "xyz"[axis]);
    }
    const bool own_limit = kernel_ && has_own_workgroup_limit(*kernel_);
    const uint64_t limit = own_limit ? kernel_->max_workgroup_size : kLargestWorkgroup;
    require(workgroup[0] * workgroup[1] * workgroup[2] <= limit,
            "workgroup_size is {} x {} x {}, more than the {} work-items that {} allows", workgroup[0], workgroup[1],
            workgroup[2], limit, own_limit ? "the kernel's metadata" : "the GPU");
  }

  void check_segments() {
    const Kernel unknown;
    const Kernel& kernel = kernel_ ? *kernel_ : unknown;
    check_segment("group", dispatch_.group_segment_size, kernel.group_segment_size, group_memory_);
    check_segment("private", dispatch_.private_segment_size, kernel.private_segment_size,
                  kMostScratchForAWave / kernel.wave_size);
  }

  void check_segment(std::string_view segment, uint64_t size, uint64_t needed, uint64_t limit) {
    require(size >= needed && size <= limit,
            "{}_segment_size is {} ({:#x}); the kernel's metadata asks for {} bytes, and the GPU's limit is {}",
            segment, size, size, needed, limit);
  }

  // A descriptor in plain memory, or in code that we cannot read, may well be sound.
  void check_kernel_object() {
    const uint64_t address = dispatch_.kernel_object;
    const Buffer* buffer = state_.buffer_at(address);
    if (kernel_ || (buffer ? !buffer->code : state_.freed_buffer_at(address) != nullptr)) return;
    require(false, "kernel_object is {:#x}, which is no kernel's descriptor: {}", address, state_.describe(address));
  }

  void check_kernarg_address() {
    const uint64_t address = packet_.kernarg_address();
    if (!kernel_ || kernel_->kernarg_size == 0) return;
    // Hidden arguments count towards the size, but a kernel that has only those may never read them.
    const auto is_own = [](const KernelArgument& argument) { return !argument.kind.starts_with("hidden_"); };
    if (!kernel_->arguments.empty() && std::ranges::none_of(kernel_->arguments, is_own)) return;
    require(address % kKernargAlignment == 0, "kernarg_address is {:#x}, which is not a multiple of {}", address,
            kKernargAlignment);
    if (state_.buffer_at(address)) return;
    require(false, "kernarg_address is {:#x}, which is in no buffer; the kernel takes {} of arguments", address,
            counted(kernel_->kernarg_size, "byte"));
  }

  const Packet& packet_;
  hsa_kernel_dispatch_packet_t dispatch_;
  const TraceState& state_;
  const Kernel* kernel_;
  uint64_t group_memory_;
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> packet_faults(const Packet& packet, const TraceState& state, uint64_t group_memory) {
  return PacketRules(packet, state, group_memory).faults();
}

}  // namespace hsarr::analysis

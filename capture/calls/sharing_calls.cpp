// What the program shares with other processes, under names that their traces have too.

#include <sys/stat.h>

#include "capture/calls/handlers.h"
#include "capture/hooks/mpi_calls.h"
#include "capture/memory/mappings.h"

namespace hsarr::capture {
namespace {

using SharedKind = schema::Sharing::Kind;

struct Shared {
  SharedKind kind{};
  bool offers = false;
  uint64_t object = 0, local = 0, size = 0, offset = 0;
};

uint64_t name_of_file(uint64_t device, uint64_t inode) { return checksum_of(bytes_of(std::array{device, inode})); }

uint64_t name_of_descriptor(uint64_t descriptor) {
  struct stat status{};
  fstat(static_cast<int>(descriptor), &status);
  return name_of_file(status.st_dev, status.st_ino);
}

// Nothing for what only another machine or API can take.
std::optional<Shared> shared_by(const Call& call) {
  using enum FunctionId;
  using enum schema::Sharing::Kind;
  const uint64_t ipc_name = checksum_of(call.data("handle"));
  switch (call.function().id) {
    case hsa_amd_ipc_memory_create:
      return {{MEMORY, true, ipc_name, call["ptr"], call["len"]}};
    case hsa_amd_ipc_memory_attach:
      return {{MEMORY, false, ipc_name, call.pointee("ptr"), call["len"]}};
    case hsa_amd_ipc_signal_create:
      return {{SIGNAL, true, ipc_name, call["signal"]}};
    case hsa_amd_ipc_signal_attach:
      return {{SIGNAL, false, ipc_name, call.pointee("signal")}};
    case hsa_amd_portable_export_dmabuf:
    case hsa_amd_portable_export_dmabuf_v2:
      return {{DMABUF, true, name_of_descriptor(call.pointee<int>("dmabuf")), call["ptr"], call["size"],
               call.pointee("offset")}};
    case hsa_amd_interop_map_buffer:
    case hsa_amd_interop_map_buffer_with_size:
      return {{DMABUF, false, name_of_descriptor(call["interop_handle"]), call.pointee("ptr"), call.pointee("size")}};
    case hsa_amd_vmem_export_shareable_handle:
      return {{VMEM, true, name_of_descriptor(call.pointee<int>("dmabuf_fd")), call["handle"]}};
    case hsa_amd_vmem_import_shareable_handle:
      return {{VMEM, false, name_of_descriptor(call["dmabuf_fd"]), call.pointee("handle")}};
    default:
      return std::nullopt;
  }
}

// These are the names that Linux gives to anonymous, POSIX and System V shared memory. ROCm's libraries have some of
// their own.
bool has_shared_host_memory() {
  return std::ranges::any_of(process_mappings(), [](const ProcessMapping& mapping) {
    const std::string& name = mapping.name;
    const bool is_rocms = name.find("hsakmt_") != name.npos || name.starts_with("/dev/shm/rocm_smi");
    return mapping.is_shared_and_writable && !is_rocms &&
           (name == "/dev/zero" || name.starts_with("/dev/shm/") || name.starts_with("/SYSV"));
  });
}

void add_sharing(Recording& recording, const Shared& shared, bool may_poll) {
  recording.log.add([&](Builder event) {
    auto sharing = event.initSharing();
    sharing.setKind(shared.kind);
    sharing.setOffers(shared.offers);
    sharing.setObject(shared.object);
    sharing.setLocal(shared.local);
    sharing.setSize(shared.size);
    sharing.setOffset(shared.offset);
    sharing.setMayPoll(may_poll);
  });
  recording.log.announce_share(shared.object);
}

}  // namespace

void log_sharing(Recorder& recorder, const Call& call) {
  if (!call.succeeded()) return;
  // Not under the lock, since this needs the loader's, whose holder may be making an HSA call.
  static const bool sees_mpi = watch_mpi_calls();
  recorder.record([&](Recording& recording) {
    const std::optional<Shared> shared = shared_by(call);
    if (!shared) {
      return recording.log.note(
          schema::Note::Kind::UNSEEN,
          "Memory or signals were shared with another machine or API, whose writes are not in the trace.");
    }
    hsarr_start_listening();
    if (Allocation* vram = shared->size != 0 ? recording.memory.allocations().at(shared->local) : nullptr) {
      recording.memory.bar().close_all();  // What the CPU has stored there comes before a peer's work.
      vram->is_shared = vram->in_vram;
    }
    const bool looks = !sees_mpi && std::has_single_bit(++recording.objects.sharing_calls);
    add_sharing(recording, *shared, looks && has_shared_host_memory());
  });
}

void on_share(Recorder& recorder, Call& call) {
  if (call.function().position_of("queue")) forward_to_real_queue(recorder, call);
  record_after(recorder, call);
  log_sharing(recorder, call);
}

void on_attach(Recorder& recorder, Call& call) {
  call.forward();
  if (!call.succeeded()) return record_after(recorder, call);
  recorder.record([&](Recording& recording) {
    const uint64_t size = call.is(FunctionId::hsa_amd_ipc_memory_attach) ? call["len"] : call.pointee("size");
    const Range range = Range::of(call.pointee("ptr"), size);
    announce(recording, &call, {range, Allocation::Kind::SHARED, true});
    recording.memory.save_contents(range);
    if (Bytes first; try_read(range.begin, 1, first)) recording.memory.bar().guard(range);
  });
  log_sharing(recorder, call);
}

// The runtime also locks whatever it copies, so a mapping counts only once a kernel of the program's can reach it.
void log_shared_host_memory(Recording& recording) {
  std::vector<ProcessMapping> mappings;
  std::erase_if(recording.objects.file_backed, [&](uint64_t address) {
    const Allocation* allocation = recording.memory.allocations().at(address);
    if (!allocation || allocation->range.begin != address) return true;
    if (!allocation->shadow || !(allocation->shadow->was_given || allocation->escaped)) return false;
    const Range host = allocation->to_host(allocation->range);
    if (mappings.empty()) mappings = process_mappings();
    for (const ProcessMapping& mapping : mappings) {
      if (!mapping.is_shared_and_writable || !mapping.range.contains(host)) continue;
      add_sharing(recording,
                  {SharedKind::HOST_FILE, false, name_of_file(mapping.device, mapping.inode), address, host.size(),
                   mapping.offset + (host.begin - mapping.range.begin)},
                  true);
    }
    return true;
  });
}

}  // namespace hsarr::capture

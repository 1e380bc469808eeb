// Calls that make memory reachable by the GPU, or take it away.

#include <hsa/hsa_ext_amd.h>

#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"
#include "capture/memory/mappings.h"

namespace hsarr::capture {
namespace {

using Kind = Allocation::Kind;

void withdraw(Recording& recording, Call& call, Allocation* allocation) {
  if (!allocation) {
    recording.log.add(call, Phase::ENTERED);
    return;
  }
  const uint64_t address = allocation->range.begin;
  // The runtime locks and unlocks memory around each large copy.
  const bool wants_stack = allocation->kind != Kind::LOCKED || recording.log.settings().backtraces;
  const ByteView stack = wants_stack ? recording.log.host_stack() : ByteView();
  if (!recording.has_gpu_failed()) recording.memory.check_if_nothing_else(*allocation);
  recording.memory.remove(*allocation);
  recording.log.add(call, Phase::ENTERED, [&](Builder event) {
    event.setFree(address);
    if (!stack.empty()) recording.log.store(event.initStack(), stack);
  });
}

void on_vmem_map(Recorder& recorder, Call& call) {
  call.forward();
  if (!call.succeeded()) return record_after(recorder, call);
  recorder.record([&](Recording& recording) {
    announce(recording, &call, {.range = Range::of(call["va"], call["size"]), .kind = Kind::MAPPED, .in_vram = true});
    recording.objects.new_vmem.map(call["memory_handle"], Range::of(call["va"], call["size"]));
  });
}

void on_vmem_unmap(Recorder& recorder, Call& call) {
  recorder.record([&](Recording& recording) {
    recording.poll();
    while (Allocation* mapping =
               recording.memory.allocations().first_overlapping(Range::of(call["va"], call["size"]))) {
      if (mapping->kind != Kind::MAPPED) break;
      const uint64_t address = mapping->range.begin;
      recording.memory.remove(*mapping);
      recording.log.add([&](Builder event) { event.setFree(address); });
    }
    // Under the lock, so that no later mapping of this range is logged first.
    call.forward();
    recording.log.add(call);
  });
}

bool any_gpu_may_write(const Machine& machine, uint64_t mapping) {
  return std::ranges::any_of(machine.agents(), [&](const AgentInfo& agent) {
    uint32_t access = 0;
    if (agent.is_gpu()) real(FunctionId::hsa_amd_vmem_get_access, mapping, &access, agent.handle);
    return access == HSA_ACCESS_PERMISSION_RW;
  });
}

void on_vmem_set_access(Recorder& recorder, Call& call) {
  const Range range = Range::of(call["va"], call["size"]);
  recorder.record([&](Recording& recording) { recording.memory.bar().release(range); });
  record_after(recorder, call);
  recorder.record([&](Recording& recording) {
    if (any_gpu_may_write(recording.machine, range.begin)) {
      for (const Range fresh : recording.objects.new_vmem.open(range)) recording.memory.take_new_mapping(fresh);
    }
    uint32_t access = 0;
    real(FunctionId::hsa_amd_vmem_get_access, range.begin, &access, recording.machine.first_cpu());
    if (access == HSA_ACCESS_PERMISSION_RW && recording.memory.allocations().at(range.begin))
      recording.memory.bar().guard(range);
  });
}

// HIP 7 takes managed memory from a reservation that the driver is not told of, and then announces it with the SVM
// calls.
void follow_plain_reservations(Recording& recording, const Call& call) {
  constexpr uint64_t kNoRegister = 1;
  auto& reservations = recording.objects.plain_reservations;
  const bool reserves =
      call.is(FunctionId::hsa_amd_vmem_address_reserve) || call.is(FunctionId::hsa_amd_vmem_address_reserve_align);
  if (reserves && (call["flags"] & kNoRegister) != 0) reservations[call.pointee("va")] = call["size"];
  if (call.is(FunctionId::hsa_amd_vmem_address_free)) reservations.erase(call["va"]);
}

void before_address_free(Recording& recording, Range range) {
  const auto& reservations = recording.objects.plain_reservations;
  const auto found = reservations.find(range.begin);
  if (found != reservations.end() && found->second == range.size()) end_managed(recording, range);
}

}  // namespace

Allocation& announce(Recording& recording, const Call* call, Allocation wanted, uint64_t pool, uint32_t flags) {
  if (wanted.kind != Kind::LOCKED) wanted.host_address = wanted.range.begin;
  Allocation& allocation = recording.memory.add(std::move(wanted));
  if (Bytes first; (allocation.kind == Kind::LOCKED || allocation.kind == Kind::MANAGED) &&
                   try_read(allocation.host_address, 1, first) && may_be_shared(allocation.host_address)) {
    recording.objects.file_backed.insert(allocation.range.begin);
  }
  const auto describe = [&](Builder event) {
    auto effect = event.initAllocate();
    effect.setAddress(allocation.range.begin);
    effect.setSize(allocation.range.size());
    effect.setKind(allocation.kind);
    effect.setPool(pool);
    effect.setFlags(flags);
    if (allocation.kind == Kind::LOCKED) effect.setHostAddress(allocation.host_address);
  };
  if (call) {
    recording.log.add(*call, Phase::WHOLE, describe);
  } else {
    recording.log.add(describe);
  }
  return allocation;
}

void on_allocate(Recorder& recorder, Call& call) {
  call.forward();
  if (!call.succeeded()) return record_after(recorder, call);
  recorder.record([&](Recording& recording) {
    const uint64_t pool = call["region"];
    const bool in_vram = recording.machine.is_vram(pool);
    const uint32_t flags = call.is(FunctionId::hsa_memory_allocate) && !in_vram ? kForAllGpus : call["flags"];
    Allocation& allocation = announce(
        recording, &call, {Range::of(call.pointee("ptr"), call["size"]), in_vram ? Kind::DEVICE : Kind::HOST, in_vram},
        pool, flags);
    if (!in_vram) return;
    recording.memory.take_new_vram(allocation.range);
    if (recording.machine.has_host_access(pool)) recording.memory.bar().guard(allocation.range);
  });
}

void on_free(Recorder& recorder, Call& call) {
  // The driver refuses to free the ring of a live queue, but knows only the real one.
  Arguments arguments = call.arguments();
  recorder.locked([&](Recording& recording) {
    const ProxyQueue* queue = recording.objects.find_queue(arguments[0], &ProxyQueue::ring_address);
    if (queue) arguments[0] = queue->real_ring_address();
  });
  recorder.record([&](Recording& recording) {
    recording.poll();
    Allocation* allocation = recording.memory.allocations().at(call["ptr"]);
    const bool attached = allocation && allocation->kind == Kind::SHARED;
    const bool owned =
        allocation && (allocation->kind == Kind::HOST || allocation->kind == Kind::DEVICE) && !allocation->variables;
    const bool fits = call.function().action == Action::detach ? attached : owned;
    withdraw(recording, call, fits && allocation->range.begin == call["ptr"] ? allocation : nullptr);
  });
  call.forward(arguments);
  record_return(recorder, call);
}

void on_lock(Recorder& recorder, Call& call) {
  call.forward();
  if (!call.succeeded()) return record_after(recorder, call);
  recorder.record([&](Recording& recording) {
    const Range range = Range::of(call.pointee("agent_ptr"), call["size"]);
    const uint64_t host_address = call["host_ptr"];
    Allocation* known = recording.memory.allocations().at(range.begin);
    if (known && known->range.contains(range) && known->to_host(range.begin) == host_address) {
      recording.objects.locks.emplace(host_address, known->range.begin);
      ++known->holds;
      recording.log.add(call);
    } else if (range.begin == host_address) {
      // With a driver that shares the address space, a lock is only an announcement, and locks may overlap.
      if (register_managed(recording, range)) recording.objects.locks.emplace(host_address, range.begin);
      recording.log.add(call);
    } else {
      announce(recording, &call, {.range = range, .kind = Kind::LOCKED, .host_address = host_address}, call["pool"]);
      recording.objects.locks.emplace(host_address, range.begin);
    }
    if (Allocation* locked = recording.memory.allocations().at(range.begin)) locked->note_lock(range);
  });
}

void on_unlock(Recorder& recorder, Call& call) {
  recorder.record([&](Recording& recording) {
    recording.poll();
    Allocation* allocation = nullptr;
    if (const auto lock = recording.objects.locks.find(call["host_ptr"]); lock != recording.objects.locks.end()) {
      allocation = recording.memory.allocations().at(lock->second);
      recording.objects.locks.erase(lock);
    }
    const bool last = allocation && --allocation->holds == 0;
    withdraw(recording, call, last ? allocation : nullptr);
  });
  record_return(recorder, call);
}

void on_vmem(Recorder& recorder, Call& call) {
  if (call.is(FunctionId::hsa_amd_vmem_map)) return on_vmem_map(recorder, call);
  if (call.is(FunctionId::hsa_amd_vmem_unmap)) return on_vmem_unmap(recorder, call);
  if (call.is(FunctionId::hsa_amd_vmem_set_access)) return on_vmem_set_access(recorder, call);
  // Under the lock, since a handle or an address that is given up may be given to another thread at once.
  recorder.record([&](Recording& recording) {
    if (call.is(FunctionId::hsa_amd_vmem_address_free))
      before_address_free(recording, Range::of(call["va"], call["size"]));
    call.forward();
    recording.log.add(call);
    if (call.succeeded()) follow_plain_reservations(recording, call);
    if (call.succeeded() && call.is(FunctionId::hsa_amd_vmem_handle_create)) {
      recording.objects.new_vmem.create(call.pointee("memory_handle"));
    }
  });
  if (call.function().action == Action::vmem_import) log_sharing(recorder, call);
}

}  // namespace hsarr::capture

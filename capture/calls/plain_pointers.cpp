// Kernels that are given the program's plain memory, which no call has made known to the runtime. With XNACK they may
// use it, though the trace cannot hold it: nothing says where it ends. Without XNACK, this is the bug.

#include <hsa/amd_hsa_signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include "capture/calls/handlers.h"
#include "hsa/kernel_names.h"

namespace hsarr::capture {
namespace {

constexpr Range kPossibleAddresses{64 * kKiB, uint64_t{1} << 47};
constexpr unsigned kLaunchesSearched = 8;  // Of each kernel, since each word that may be a pointer costs a system call.

bool is_unknown(Recording& recording, uint64_t address) {
  return kPossibleAddresses.contains(address) && !recording.memory.allocations().at(address) &&
         !recording.objects.find_queue(address) &&
         !recording.objects.signals.contains(align_down(address, alignof(amd_signal_t)));
}

// Asks the kernel, since most such words are no pointers, and a fault would stop a debugger.
bool is_readable(uint64_t address) {
  uint8_t byte = 0;
  const iovec to{&byte, 1}, from{pointer_to(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

void note_plain_pointer(Recording& recording, const Kernel& kernel) {
  recording.log.note(schema::Note::Kind::REMARK, "The kernel " + short_name(kernel.name()) +
                                                     " was given a pointer to host memory that no call had made "
                                                     "known to the runtime. That memory is not in the trace.");
}

// Structures often hold host pointers that the kernel never follows, so these are searched only when it could.
void search_structures(Recording& recording, const Kernel& kernel, ByteView kernargs) {
  bool found = false;
  for (const KernelArgument& argument : kernel.arguments) {
    if (argument.kind != std::string_view("by_value") || size_t{argument.offset} + argument.size > kernargs.size()) {
      continue;
    }
    for_each_word(kernargs.subspan(argument.offset, argument.size), 4,
                  [&](uint64_t word, size_t) { found = found || (is_unknown(recording, word) && is_readable(word)); });
  }
  if (found) note_plain_pointer(recording, kernel);
}

}  // namespace

void note_plain_pointers(Recording& recording, const Kernel& kernel, ByteView kernargs) {
  for (const KernelArgument& argument : kernel.arguments) {
    if (argument.kind != std::string_view("global_buffer")) continue;
    const auto address = value_at<uint64_t>(kernargs, argument.offset);
    if (is_unknown(recording, address) && recording.objects.kernels_given_plain_memory.insert(&kernel).second &&
        is_readable(address)) {
      note_plain_pointer(recording, kernel);
    }
  }
  if (recording.machine.has_xnack() && recording.objects.launches_of_kernel[&kernel]++ < kLaunchesSearched) {
    search_structures(recording, kernel, kernargs);
  }
}

void note_plain_pointers_after_fault(Recording& recording, uint64_t address) {
  if (!is_unknown(recording, address) || !is_readable(address)) return;
  Bytes kernargs;
  recording.work.for_each([&](const WatchedOperation& operation) {
    const Kernel* kernel = recording.objects.kernel_at(operation.kernel_object);
    if (kernel && recording.memory.read_kernargs(operation.kernargs, kernargs)) {
      search_structures(recording, *kernel, kernargs);
    }
  });
}

}  // namespace hsarr::capture

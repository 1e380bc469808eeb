#include "capture/memory/outside_writers.h"

#include <fstream>

#include "capture/memory/mappings.h"

namespace hsarr::capture {
namespace {

using namespace std::chrono_literals;

// Each of these interfaces maps its queue into the process.
constexpr std::string_view kAsynchronousInput[] = {"/[aio]", "[io_uring]", "/dev/infiniband/", "/dev/cxi", "[vfio"};

}  // namespace

// Nothing announces such a queue, and a process may have thousands of mappings, so the search gets 1% of the time.
bool OutsideWriters::has_asynchronous_input() {
  const auto now = std::chrono::steady_clock::now();
  if (has_asynchronous_input_ || spent_ > 10ms + (now - began_) / 100) return has_asynchronous_input_;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    for (const std::string_view name : kAsynchronousInput) has_asynchronous_input_ |= line.find(name) != line.npos;
  }
  spent_ += std::chrono::steady_clock::now() - now;
  return has_asynchronous_input_;
}

// The runtime's own pinned memory is a mapping of the driver's, which only an IPC call shares.
bool OutsideWriters::may_write(const Allocation& allocation, uint64_t address) {
  return has_asynchronous_input() ||
         (allocation.kind != Allocation::Kind::HOST && may_be_shared(allocation.to_host(address)));
}

}  // namespace hsarr::capture

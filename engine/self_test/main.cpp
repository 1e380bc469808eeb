// hsarr-self-test [ASSUMPTION]: an HSA program that has each GPU fill a buffer, change it by a kernel and copy it out;
// or that tests one assumption. It exits with 0 if all was right.

#include <fmt/format.h>

#include "engine/self_test/assumptions.h"
#include "engine/self_test/gpu.h"
#include "engine/self_test/protocol.h"

namespace hsarr::self_test {
namespace {

void fill_change_and_copy() {
  std::vector<Gpu> gpus = start_runtime();
  for (Gpu& gpu : gpus) {
    fmt::print("{}: {}, {} compute units{}\n", kGpuLabel, gpu.processor(), gpu.compute_units(),
               gpu.has_kernel() ? "" : " (tested with a barrier packet, for lack of a kernel)");
    uint32_t* words = gpu.allocate(Memory::vram);
    gpu.fill(words, kPattern);
    gpu.run_kernel(words);
    gpu.destroy_queue();
    gpu.expect_result(gpu.download(words));
  }
  ROCR_CHECK(hsa_shut_down);
}

}  // namespace
}  // namespace hsarr::self_test

int main(int argc, char** argv) {
  using namespace hsarr::self_test;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // It may be killed.
  try {
    argc > 1 ? test_assumption(argv[1]) : fill_change_and_copy();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return dynamic_cast<const RuntimeLacking*>(&error) ? kExitRuntimeLacking : 1;
  }
}

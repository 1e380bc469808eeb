// The libFuzzer program that scripts/fuzz runs. FUZZ_TARGET names the target. If FUZZ_TRACES names a folder of traces,
// their seeds are first added to the corpus folder, which is the first argument.

#include <fmt/core.h>

#include <cstdlib>

#include "tests/fuzz/flat_trace.h"
#include "tests/fuzz/targets.h"

namespace {

const hsarr::fuzz::Target* chosen_target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  using namespace hsarr;
  const char* name = std::getenv("FUZZ_TARGET");
  const auto found = std::ranges::find(fuzz::targets(), name ? name : "", &fuzz::Target::name);
  if (found == fuzz::targets().end()) {
    for (const fuzz::Target& target : fuzz::targets()) fmt::print("{}\n", target.name);
    std::exit(name ? 2 : 0);
  }
  chosen_target = &*found;
  if (const char* traces = std::getenv("FUZZ_TRACES")) {
    for (const auto& trace : std::filesystem::directory_iterator(traces)) {
      for (const Bytes& seed : chosen_target->seeds_from(trace)) {
        fuzz::write_bytes(seed, fmt::format("{}/seed-{:016x}", (*argv)[1], checksum_of(seed)));
      }
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target->run({data, size});
  return 0;
}

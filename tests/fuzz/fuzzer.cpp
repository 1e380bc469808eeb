// The libFuzzer program that scripts/fuzz runs. FUZZ_TARGET names the target. If FUZZ_TRACES names a folder of traces,
// their seeds are first added to the corpus folder, which is the first argument.

#include <fmt/core.h>

#include <cstdlib>

#include "tests/fuzz/flat_trace.h"
#include "tests/fuzz/forgery.h"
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

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Changes to bytes mostly break an event's pointers, and the reader then stops. Changes to fields get further.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace hsarr;
  std::mt19937_64 random(seed);
  const Bytes forged =
      chosen_target->takes_flat_trace && random() % 4 != 0 ? fuzz::forge({data, size}, random) : Bytes();
  if (forged.empty() || forged.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  // The first length stands in the first two bytes, and the target's own choices in the next.
  const auto choices = value_at<uint32_t>({data, size}, 2);
  std::ranges::copy(forged, data);
  std::ranges::copy(bytes_of(choices), data + 2);
  return forged.size();
}

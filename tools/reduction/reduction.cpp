#include "tools/reduction/reduction.h"

#include <fmt/core.h>

#include "hsarr/error.h"

namespace hsarr::tools {
namespace {

void add_ranges(std::vector<Range>& to, const std::vector<isa::AddressRange>& ranges) {
  for (const auto [address, size] : ranges) to.push_back(Range::of(address, size));
}

analysis::Footprint footprint_of(const isa::Accesses& accesses) {
  analysis::Footprint footprint{.exact = true};
  add_ranges(footprint.reads, accesses.reads);
  add_ranges(footprint.reads, accesses.atomic_reads);
  add_ranges(footprint.reads, accesses.atomic_writes);  // Most depend on what was there.
  add_ranges(footprint.writes, accesses.writes);
  add_ranges(footprint.writes, accesses.atomic_writes);
  return footprint;
}

}  // namespace

void require_new_output(const std::filesystem::path& input, const std::filesystem::path& output) {
  if (std::error_code absent; std::filesystem::equivalent(input, output, absent)) {
    throw Error(fmt::format("{} is the trace itself; give -o another path", output.string()));
  }
  const PendingFile probe(output);
}

Inquiry asking_for(analysis::Footprints& footprints, Dependencies dependencies) {
  if (dependencies == Dependencies::pointers) return {};
  return {.on_accesses = [&](const emulator::AccessRecord& seen) {
    footprints[seen.work.correlation] = footprint_of(seen.accesses);
  }};
}

analysis::Supplies supplies_of(const replay::Result& result) {
  analysis::Supplies supplies;
  for (const auto [event, address, size] : result.supplies) supplies[event].add(Range::of(address, size));
  return supplies;
}

}  // namespace hsarr::tools

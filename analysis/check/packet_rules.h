#pragma once

#include <string>
#include <vector>

#include "model/trace_state.h"

namespace hsarr::analysis {

// What is wrong with a packet on a GPU's queue, by HSA's rules, its kernel's metadata and the GPU's limits. Each
// message starts with the field at fault. `group_memory` is the GPU's, in bytes, or 0 if unknown.
std::vector<std::string> packet_faults(const Packet& packet, const TraceState& state, uint64_t group_memory);

}  // namespace hsarr::analysis

#pragma once

// Code objects, disassembly and buffers as ordinary files. Of a name from the trace, only letters and digits
// reach a file's name.

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "format/trace_reader.h"

namespace hsarr::analysis {

// Writes N.co and N.s for each code object, and N-KERNEL.s for each kernel that is dispatched. Unless `all_kernels`
// is set, a library's N.s leaves out those that are not. Returns what to tell the user, a line each.
std::vector<std::string> extract_code(TraceReader& trace, const std::filesystem::path& folder, bool all_kernels);

// Where a replay must stop to see a dispatch's buffers, and which they are.
struct BufferPlan {
  struct Entry {
    std::string name;  // For its files.
    std::string description;
    Range range;
    std::vector<uint64_t> pointers;  // The dispatch's own, if it is an arena: a buffer that is cut into many arrays.
    std::set<uint64_t> starts;       // Those of all dispatches.
  };

  uint64_t dispatch = 0, operation = 0;
  std::string kernel;
  uint64_t start_event = 0;  // It has not run before this event, and has run after it.
  std::vector<Entry> buffers;
};

enum class BufferChoice {
  arguments,  // What the dispatch's arguments point to.
  all_used,   // Every live buffer that it or earlier work names.
};

// Throws Error if there is no such dispatch, or it can never start.
BufferPlan plan_buffers(TraceReader& trace, uint64_t dispatch, BufferChoice choice);

bool has_arenas(const BufferPlan& plan);

// Replaces each arena by the slices that the arguments point to. One ends with the last byte that the dispatch touches
// before the next argument's, or if that is not known, where any dispatch's next array starts.
void slice_arenas(BufferPlan& plan, const RangeSet& touched);

// Cuts `saved`, which holds the buffers one after another, into NAME.bin and NAME.npy for each. An element
// type is u, i or f, and its bits.
void write_buffers(const BufferPlan& plan, const File& saved, const std::string& element_type,
                   const std::filesystem::path& folder);

}  // namespace hsarr::analysis

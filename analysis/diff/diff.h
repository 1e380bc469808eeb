#pragma once

#include <string>
#include <vector>

#include "analysis/json.h"
#include "format/trace_reader.h"

namespace hsarr::analysis {

enum class DifferenceKind { work, order, result, failure };

const char* name(DifferenceKind kind);

struct Difference {
  DifferenceKind kind{};
  std::optional<uint64_t> dispatch;  // As A numbers it, unless only B has it.
  std::string kernel;
  std::string message;
};

struct Comparison {
  std::vector<Difference> differences;  // The first of each kind, the earliest first.
  std::vector<std::string> notes;
  uint64_t operations = 0;  // That are in both.
  uint64_t result_bytes = 0;
};

// Compares work, its order and its results; addresses, handles, polling and the interleaving of threads aside. Throws
// Error if either trace is damaged.
Comparison compare(TraceReader& a, TraceReader& b);

std::string comparison_text(const Comparison& comparison);
Json comparison_json(const Comparison& comparison);

}  // namespace hsarr::analysis

#pragma once

// Where a value came from.

#include "model/finding.h"

namespace hsarr {

// JSON shows each under its name.
// clang-format off
#define HSARR_ORIGIN_KINDS(KIND)                                                             \
  /* On its way. */                                                                          \
  KIND(access) KIND(computation) KIND(load) KIND(store) KIND(atomic) KIND(copy) KIND(peer)   \
  /* Where it began. */                                                                      \
  KIND(upload) KIND(fill) KIND(argument) KIND(constant) KIND(launch) KIND(unwritten) KIND(outside)
// clang-format on

struct OriginStep {
  enum class Kind {
#define HSARR_ENUMERATOR(name) name,
    HSARR_ORIGIN_KINDS(HSARR_ENUMERATOR)
#undef HSARR_ENUMERATOR
  };

  Kind kind{};
  std::optional<uint64_t> dispatch;  // Nothing for the host or a copy.
  std::optional<uint64_t> event;
  std::string kernel;
  std::optional<Site> site;
  std::optional<uint64_t> address;  // In global memory.
  std::string value;
  std::string message;
  std::optional<uint32_t> rank;  // In a job.
};

struct Origins {
  std::string subject;
  std::vector<OriginStep> steps;   // The latest first.
  std::vector<std::string> notes;  // What was not followed.
};

}  // namespace hsarr

#pragma once

#include "emulator/report.h"
#include "model/finding.h"

namespace hsarr::engine {

// The parts of a flaw that need the trace, already in words.
struct FlawTerms {
  std::string subject, other_subject;  // "dispatch 7 (scale)"
  Site site, other_site;
  std::string address;  // Flaw::address, if that is global.
  std::string limit;    // Flaw::limit, where that is an address.
};

FindingKind kind_of(const isa::Flaw& flaw);
bool is_hint(const isa::Flaw& flaw);
Message words_for(const isa::Flaw& flaw, const FlawTerms& terms);

}  // namespace hsarr::engine

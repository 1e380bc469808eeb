#include "model/finding.h"

namespace hsarr {

const char* name(FindingKind kind) {
#define HSARR_NAME(name) #name,
  constexpr const char* kNames[] = {HSARR_FINDING_KINDS(HSARR_NAME)};
#undef HSARR_NAME
  return kNames[static_cast<size_t>(kind)];
}

Message Message::after(const std::string& words) const {
  Message longer = *this;
  longer.clauses_.at(0).insert(0, words);
  return longer;
}

std::string Message::text() const { return fmt::to_string(fmt::join(clauses_, "; ")); }

}  // namespace hsarr

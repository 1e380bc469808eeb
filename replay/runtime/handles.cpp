#include "replay/runtime/handles.h"

#include <fmt/core.h>
#include <hsa/amd_hsa_signal.h>

#include "replay/runtime/runtime.h"

namespace hsarr::replay {
namespace {

// The offsets from a handle at which a kernel may be given a pointer.
std::vector<uint64_t> embedded_offsets(std::string_view type) {
  if (type == "signal") return {0, offsetof(amd_signal_t, value)};
  if (type == "queue" || type == "image") return {0};
  return {};
}

}  // namespace

void Handles::bind(std::string_view type, uint64_t recorded, Live live) {
  by_type_[type][recorded] = live;
  if (recorded == 0) return;
  for (const uint64_t offset : embedded_offsets(type)) {
    embedded_[recorded + offset] = Live{as_word(live) + offset};
    embedded_bounds_ = {std::min(embedded_bounds_.begin, recorded),
                        std::max(embedded_bounds_.end, recorded + offset + 1)};
  }
}

void Handles::unbind(std::string_view type, uint64_t recorded) {
  by_type_[type].erase(recorded);
  for (const uint64_t offset : embedded_offsets(type)) embedded_.erase(recorded + offset);
}

void Handles::unbind_all(std::string_view type) {
  while (!by_type_[type].empty()) unbind(type, by_type_[type].begin()->first);
}

std::optional<Live> Handles::find(std::string_view type, uint64_t recorded) const {
  const auto handles = by_type_.find(type);
  if (handles == by_type_.end()) return std::nullopt;
  const auto found = handles->second.find(recorded);
  return found == handles->second.end() ? std::nullopt : std::optional(found->second);
}

std::unordered_map<Live, uint64_t> Handles::recorded_by_embedded() const {
  std::unordered_map<Live, uint64_t> recorded;
  for (const auto& [word, live] : embedded_) recorded[live] = word;
  return recorded;
}

Live Handles::at(std::string_view type, uint64_t recorded) const {
  if (const auto live = find(type, recorded)) return *live;
  throw unsupported(fmt::format("the trace uses the {} {:#x}, which does not exist at that point", type, recorded));
}

}  // namespace hsarr::replay

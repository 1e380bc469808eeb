#pragma once

// Addresses are kept, and handles are translated.

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "base/range.h"

namespace hsarr::replay {

// A handle or a pointer of this process. A plain integer in replay/ is the recording's.
enum class Live : uint64_t { none = 0 };

class Handles {
 public:
  // `type` is a handle type of hsa/value_types.cpp.
  void bind(std::string_view type, uint64_t recorded, Live live);
  void unbind(std::string_view type, uint64_t recorded);
  void unbind_all(std::string_view type);
  std::optional<Live> find(std::string_view type, uint64_t recorded) const;
  Live at(std::string_view type, uint64_t recorded) const;  // Throws Stop if the trace never made it.

  // Signals, queues and images are pointers that kernels follow, so they also turn up in kernargs and in memory.
  // Calls visit(offset, live) for each aligned word that is one.
  template <typename Visit>
  void find_embedded(uint64_t address, ByteView bytes, Visit visit) const {
    const size_t skipped = std::min<size_t>(bytes.size(), -address % sizeof(uint64_t));
    for_each_word(bytes.subspan(skipped), sizeof(uint64_t), [&](uint64_t word, size_t offset) {
      if (!embedded_bounds_.contains(word)) [[likely]]
        return;
      if (const auto found = embedded_.find(word); found != embedded_.end()) visit(skipped + offset, found->second);
    });
  }

  // The way back, for live handles that kernels have stored.
  std::unordered_map<Live, uint64_t> recorded_by_embedded() const;

 private:
  std::map<std::string_view, std::unordered_map<uint64_t, Live>> by_type_;
  std::unordered_map<uint64_t, Live> embedded_;
  Range embedded_bounds_{UINT64_MAX, 0};
};

}  // namespace hsarr::replay

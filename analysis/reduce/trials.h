#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

namespace hsarr::analysis {

// Where a reduction finds out whether a trace still fails.
class Trials {
 public:
  using Writer = std::function<void(const std::filesystem::path&)>;

  virtual ~Trials() = default;

  virtual size_t width() const = 0;  // How many to hand over at once.

  // Has each trace written and tries it. The first that fails becomes the best, and its position is returned.
  virtual std::optional<size_t> first_failing(const std::vector<Writer>& traces) = 0;
};

}  // namespace hsarr::analysis

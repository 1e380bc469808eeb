#pragma once

#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {

// A folder of this directory's programs, and a GPU that they are built for.
struct GpuBuild {
  std::string folder, isa;

  std::string program(const std::string& name) const { return built("tests/e2e/kernel_checks/" + folder + "/" + name); }
  Arguments flags() const { return Arguments{"--isa", isa} + on_runtime(folder == "hip5" ? "5.2.3" : "6.3.3"); }
};

inline std::ostream& operator<<(std::ostream& stream, const GpuBuild& build) { return stream << build.isa; }

inline const GpuBuild kDefaultBuild{"hip5", "gfx90a"};
inline const auto kOtherBuilds = testing::Values(GpuBuild{"hip5", "gfx1030"}, GpuBuild{"hip6", "gfx942"},
                                                 GpuBuild{"hip6", "gfx1151"}, GpuBuild{"hip6", "gfx1201"});

inline const Arguments kAllChecks{"--check", "all"};

}  // namespace hsarr::test

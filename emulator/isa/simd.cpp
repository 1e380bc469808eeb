#include "emulator/isa/simd.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace hsarr::isa {
namespace {

HostVectors supported_vectors() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3")) return HostVectors::baseline;
  return __builtin_cpu_supports("x86-64-v4") ? HostVectors::avx512 : HostVectors::avx2;
}

HostVectors allowed_vectors() {
  const char* setting = std::getenv("HSARR_HOST_VECTORS");
  const std::string_view name = setting ? setting : "";
  if (name == "baseline") return HostVectors::baseline;
  return name == "avx2" ? HostVectors::avx2 : HostVectors::avx512;
}

}  // namespace

HostVectors host_vectors() {
  static const HostVectors vectors = std::min(supported_vectors(), allowed_vectors());
  return vectors;
}

}  // namespace hsarr::isa

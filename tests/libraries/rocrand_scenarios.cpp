// rocRAND's precompiled generators. Their bits are checked against its engines as compiled for the host, and each
// distribution against its formula or its moments.
#include <hip/hip_runtime.h>
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_mrg32k3a.h>
#include <rocrand/rocrand_philox4x32_10.h>
#include <rocrand/rocrand_sobol32.h>
#include <rocrand/rocrand_sobol32_precomputed.h>
#include <rocrand/rocrand_xorwow.h>

#include <cmath>
#include <numbers>

#include "emulator/isa/numbers.h"
#include "tests/libraries/shared.h"

namespace hsarr::programs {
namespace {

constexpr size_t kCount = 1 << 14;
constexpr unsigned long long kSeed = 0x123456789;

rocrand_generator seeded(rocrand_rng_type type) {
  rocrand_generator generator = nullptr;
  FINISH(rocrand_create_generator(&generator, type));
  if (type < ROCRAND_RNG_QUASI_DEFAULT) FINISH(rocrand_set_seed(generator, kSeed));
  return generator;
}

template <typename T, typename... Parameters>
Shared<T> draw(rocrand_generator generator, rocrand_status (*generate)(rocrand_generator, T*, size_t, Parameters...),
               std::type_identity_t<Parameters>... parameters) {
  const Shared<T> values(kCount);
  FINISH(generate(generator, values.begin(), kCount, parameters...));
  return values;
}

double widened(double value) { return value; }
double widened(half value) { return isa::from_half(__half_raw(value).x); }

half narrowed(float value) { return __half_raw{static_cast<uint16_t>(isa::to_half(value))}; }

// Normal numbers come in pairs, from a sine and a cosine. Debian's device library gives NaN for the sine of a half.
Shared<half> cosine_parts(const Shared<half>& pairs) {
  for (size_t i = 0; i < pairs.size(); i += 2) pairs[i] = pairs[i + 1];
  return pairs;
}

// The limits are several standard errors wide.
template <typename T>
void check_moments(const Shared<T>& values, double mean, double variance) {
  double sum = 0, squares = 0;
  for (const T value : values) {
    sum += widened(value);
    squares += std::pow(widened(value) - mean, 2);
  }
  REQUIRE(std::abs(sum / kCount - mean) < 0.04 * std::sqrt(variance));
  REQUIRE(std::abs(squares / kCount / variance - 1) < 0.08);
}

void check_distributions(rocrand_generator generator) {
  check_moments(draw(generator, rocrand_generate), 0x1p31, 0x1p64 / 12);
  check_moments(draw(generator, rocrand_generate_char), 127.5, 0x1p16 / 12);
  check_moments(draw(generator, rocrand_generate_short), 32767.5, 0x1p32 / 12);
  check_moments(draw(generator, rocrand_generate_uniform), 0.5, 1.0 / 12);
  check_moments(draw(generator, rocrand_generate_uniform_double), 0.5, 1.0 / 12);
  check_moments(draw(generator, rocrand_generate_uniform_half), 0.5, 1.0 / 12);
  check_moments(draw(generator, rocrand_generate_normal, 3, 2), 3, 4);
  check_moments(draw(generator, rocrand_generate_normal_double, 3, 2), 3, 4);
  const double mean = std::exp(1 + 1.0 / 32), variance = std::expm1(1.0 / 16) * mean * mean;
  check_moments(draw(generator, rocrand_generate_log_normal, 1, 0.25), mean, variance);
  check_moments(draw(generator, rocrand_generate_log_normal_double, 1, 0.25), mean, variance);
  check_moments(cosine_parts(draw(generator, rocrand_generate_normal_half, narrowed(3), narrowed(2))), 3, 4);
  for (const double rate : {5.0, 3000.0}) check_moments(draw(generator, rocrand_generate_poisson, rate), rate, rate);
}

// Each of the first numbers comes from a subsequence of its own.
template <typename State>
void check_subsequences(rocrand_rng_type type) {
  rocrand_generator generator = seeded(type);
  const Shared<unsigned> bits = draw(generator, rocrand_generate);
  for (size_t i = 0; i < kCount; i += 97) {
    State state;
    rocrand_init(kSeed, i, 0, &state);
    REQUIRE(bits[i] == rocrand(&state));
  }
  check_distributions(generator);
}

SCENARIO(xorwow) { check_subsequences<rocrand_state_xorwow>(ROCRAND_RNG_PSEUDO_XORWOW); }
SCENARIO(mrg32k3a) { check_subsequences<rocrand_state_mrg32k3a>(ROCRAND_RNG_PSEUDO_MRG32K3A); }
SCENARIO(mtgp32) { check_distributions(seeded(ROCRAND_RNG_PSEUDO_MTGP32)); }
SCENARIO(philox) { check_distributions(seeded(ROCRAND_RNG_PSEUDO_PHILOX4_32_10)); }

SCENARIO(box_muller) {
  const Shared<float> uniform = draw(seeded(ROCRAND_RNG_PSEUDO_PHILOX4_32_10), rocrand_generate_uniform);
  const Shared<float> normal = draw(seeded(ROCRAND_RNG_PSEUDO_PHILOX4_32_10), rocrand_generate_normal, 0, 1);
  for (size_t i = 0; i < kCount; i += 2) {
    const double radius = std::sqrt(-2 * std::log(uniform[i])), angle = 2 * std::numbers::pi * uniform[i + 1];
    REQUIRE(std::hypot(normal[i] - radius * std::sin(angle), normal[i + 1] - radius * std::cos(angle)) < 1e-5);
  }
}

SCENARIO(sobol) {
  rocrand_generator generator = seeded(ROCRAND_RNG_QUASI_SOBOL32);
  rocrand_state_sobol32 state;
  rocrand_init(h_sobol32_direction_vectors, 0, &state);
  for (const unsigned bits : draw(generator, rocrand_generate)) REQUIRE(bits == rocrand(&state));
  check_distributions(generator);
  check_moments(draw(seeded(ROCRAND_RNG_QUASI_SOBOL64), rocrand_generate_uniform_double), 0.5, 1.0 / 12);
}

}  // namespace
}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }

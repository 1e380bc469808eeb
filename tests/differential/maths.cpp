// The device maths library against the host's long double functions, within the limits that OpenCL sets for it.

#include "tests/differential/program.h"

// The function, its limit in units in the last place, and its value.
// clang-format off
#define UNARY_FUNCTIONS(X, T)                                                                              \
  X(T, acos, 4, acosl(a))              X(T, asin, 4, asinl(a))              X(T, atan, 5, atanl(a))        \
  X(T, asinh, 4, asinhl(a))            X(T, acosh, 4, acoshl(a))            X(T, atanh, 5, atanhl(a))      \
  X(T, cbrt, 2, cbrtl(a))              X(T, cos, 4, cosl(a))                X(T, sin, 4, sinl(a))          \
  X(T, tan, 5, tanl(a))                X(T, cosh, 4, coshl(a))              X(T, sinh, 4, sinhl(a))        \
  X(T, tanh, 5, tanhl(a))              X(T, erf, 16, erfl(a))               X(T, erfc, 16, erfcl(a))       \
  X(T, exp, 3, expl(a))                X(T, exp2, 3, exp2l(a))              X(T, exp10, 3, exp10l(a))      \
  X(T, expm1, 3, expm1l(a))            X(T, log, 3, logl(a))                X(T, log2, 3, log2l(a))        \
  X(T, log10, 3, log10l(a))            X(T, log1p, 2, log1pl(a))            X(T, logb, 0, logbl(a))        \
  X(T, rsqrt, 2, 1 / sqrtl(a))         X(T, sqrt, 3, sqrtl(a))
#define BINARY_FUNCTIONS(X, T)                                                                             \
  X(T, atan2, 6, atan2l(a, b))         X(T, hypot, 4, hypotl(a, b))         X(T, pow, 16, powl(a, b))      \
  X(T, fmod, 0, fmodl(a, b))           X(T, remainder, 0, remainderl(a, b))
// clang-format on

#define DECLARE_UNARY(T, name, ...) extern "C" T __ocml_##name##_##T(T);
#define DECLARE_BINARY(T, name, ...) extern "C" T __ocml_##name##_##T(T, T);
#define CALL_UNARY(T, name, ulps, reference) LIBRARY_RESULT(__ocml_##name##_##T, ulps, reference, a);
#define CALL_BINARY(T, name, ulps, reference) LIBRARY_RESULT(__ocml_##name##_##T, ulps, reference, a, b);

#define MATHS_PROGRAM(T)                                                                               \
  UNARY_FUNCTIONS(DECLARE_UNARY, T)                                                                    \
  BINARY_FUNCTIONS(DECLARE_BINARY, T)                                                                  \
  static void call_all(T a, T b, T, Results& results){UNARY_FUNCTIONS(CALL_UNARY, T) BINARY_FUNCTIONS( \
      CALL_BINARY, T)} PROGRAM(maths_##T, T, static_cast<void (*)(T, T, T, Results&)>(call_all))

namespace hsarr::differential {

MATHS_PROGRAM(f32)
MATHS_PROGRAM(f64)

}  // namespace hsarr::differential

// Operators and conversions, and the idioms for which the GPU has instructions of its own.

#include "tests/differential/program.h"

namespace hsarr::differential {
namespace {

using u8x4 = u8 __attribute__((vector_size(4)));
using i16x2 = i16 __attribute__((vector_size(4)));
using u16x2 = u16 __attribute__((vector_size(4)));
using f16x2 = f16 __attribute__((vector_size(4)));
using f32x2 = f32 __attribute__((vector_size(8)));

// clang-format off
template <typename T> T lesser(T a, T b) { return a < b ? a : b; }
template <typename T> T greater(T a, T b) { return a > b ? a : b; }
// clang-format on

template <typename T>
void comparisons(T a, T b, T c, Results& results) {
  RESULT(u32((a < b) | (a == c) << 1 | (b >= c) << 2 | (a != b) << 3 | (a > c) << 4 | (b <= a) << 5));
  RESULT(!(c < a) && (a < b || b > c) ? a : c);
  RESULT(!(a >= b) ? b : c);
}

// Arithmetic that may overflow is done without a sign, in the type Wide.
template <typename T, typename Unsigned, typename Wide>
void integers(T a, T b, T c, Results& results) {
  constexpr unsigned kBits = 8 * sizeof(T);
  const Wide x = Unsigned(a), y = Unsigned(b), z = Unsigned(c);
  const unsigned count = y % kBits;
  const T divisor = b == 0 || b == T(-1) ? 3 : b;
  T exact = 0;
  comparisons(a, b, c, results);
  RESULT(T(x + y));
  RESULT(T(x - z));
  RESULT(T(x * y));
  RESULT(T(y * z + x));
  RESULT(T(x + z + 0x1234567));
  RESULT(T(a / divisor));
  RESULT(T(c % divisor));
  RESULT(T(a / 7));
  RESULT(T((a & b) | (~a & c)));
  RESULT(T(~(a ^ b)));
  RESULT(T((b ^ c) + x));
  RESULT(T(a | ~c));
  RESULT(T(x << count));
  RESULT(T(a >> count));
  RESULT(T((z << 3) + y));
  RESULT(T(z << count | x));
  RESULT(T(x << count | z >> 1 >> (kBits - 1 - count)));
  RESULT(T(z >> count & ((Wide{1} << x % kBits) - 1)));
  RESULT(T(T(z << 2) >> 5));
  RESULT(lesser(lesser(a, b), c));
  RESULT(greater(greater(a, c), b));
  RESULT(greater(lesser(b, c), lesser(greater(b, c), a)));
  RESULT(T(a > b ? x - y : y - x));
  RESULT(T(a < 1 ? -x : x));
  RESULT(__builtin_add_overflow(a, c, &exact) ? b : exact);
  RESULT(__builtin_sub_overflow(b, c, &exact) ? a : exact);
  RESULT(T(__int128{a} * c >> kBits / 2 >> kBits / 2));
  RESULT(__builtin_popcountl(x) + u32(y));
  RESULT(x == 0 ? -1 : sizeof x == 8 ? __builtin_clzl(x) : __builtin_clz(x));
  RESULT(y == 0 ? -1 : sizeof y == 8 ? __builtin_ctzl(y) : __builtin_ctz(y));
  RESULT(__builtin_bswap32(z));
  RESULT(u64(x & 0xffffff) * (z & 0xffffff));
  RESULT(i64(i32(x << 8) >> 8) * (i32(y << 8) >> 8));
  RESULT(u64(i64(i32(a)) * i32(b)) + z);
  RESULT(u32(u8(x >> 8) * u16(y >> 16) + i8(z >> 16)));
  RESULT(f32(a));
  RESULT(f64(b));
  RESULT(f16(f32(c)));
  RESULT(f32(u8(z >> 8)));
}

template <typename To, typename From>
To truncated(From value, f64 least, f64 end) {
  return f64(value) > least - 1 && f64(value) < end ? To(value) : To(1);
}

// The host computes with halves as floats, so each step is cast back.
template <typename T>
void floats(T a, T b, T c, Results& results) {
  comparisons(a, b, c, results);
  RESULT(T(a + b));
  RESULT(T(a - c));
  RESULT(T(-b * c));
  RESULT(T(T(a * b) + c));
  RESULT(T(a / b));
  RESULT(T(1 / c));
  RESULT(T(a * T(0.5)));
  RESULT(T(b * T(1000)));
  RESULT(
      u32(__builtin_isnan(f64(a)) | (__builtin_isinf(f64(b)) != 0) << 1 | __builtin_isunordered(f64(b), f64(c)) << 2));
  RESULT(f16(f32(a)));
  RESULT(f32(b));
  RESULT(f64(c));
  RESULT(truncated<i16>(a, -0x1p15, 0x1p15));
  RESULT(truncated<u8>(b, 0, 0x1p8));
  RESULT(truncated<i32>(a, -0x1p31, 0x1p31));
  RESULT(truncated<u32>(b, 0, 0x1p32));
  RESULT(truncated<i64>(c, -0x1p63, 0x1p63));
  RESULT(truncated<u64>(a, 0, 0x1p64));
}

// Adding zero hides which of two zeros a minimum chose.
#define EXACT_FUNCTIONS(name, T, suffix)                                     \
  void name(T a, T b, T c, Results& results) {                               \
    floats(a, b, c, results);                                                \
    RESULT(__builtin_fma##suffix(a, b, c));                                  \
    RESULT(__builtin_fma##suffix(-a, __builtin_fabs##suffix(c), T(0.3)));    \
    RESULT(__builtin_sqrt##suffix(a));                                       \
    RESULT(__builtin_floor##suffix(a));                                      \
    RESULT(__builtin_ceil##suffix(b));                                       \
    RESULT(__builtin_trunc##suffix(c));                                      \
    RESULT(__builtin_rint##suffix(a));                                       \
    RESULT(__builtin_round##suffix(b));                                      \
    RESULT(__builtin_copysign##suffix(a, b));                                \
    RESULT(__builtin_fmin##suffix(a + 1, b + 1) + 0);                        \
    RESULT(__builtin_fmax##suffix(__builtin_fmax##suffix(a + 1, c + 1), 2)); \
    RESULT(__builtin_fmin##suffix(__builtin_fmax##suffix(a* c, 0), 1) + 0);  \
    RESULT(__builtin_ldexp##suffix(a, i8(to_word(b)) * 3));                  \
    RESULT(u32(__builtin_isnormal(a)));                                      \
  }
EXACT_FUNCTIONS(singles, f32, f)
EXACT_FUNCTIONS(doubles, f64, )

template <typename V>
void float_vectors(V a, V b, V c, Results& results) {
  RESULT(a + b);
  RESULT(a - c);
  RESULT(b * c);
  RESULT(V{a[1], a[0]} * V{c[0], c[0]});
  RESULT(-a + V{b[1], c[0]});
  RESULT(a * V{2, 3});
  RESULT(b + V{1, 1});
  RESULT(__builtin_fmaf(a[1], b[0], c[1]));
}

template <typename V>
void integer_vectors(V a, V b, V c, Results& results) {
  const auto x = u16x2(a), y = u16x2(b), z = u16x2(c);
  RESULT(x + y);
  RESULT(x * z - y);
  RESULT(y * z + 5);
  RESULT(x << (y & 15));
  RESULT(a >> (c & 7));
  RESULT(a < b ? a : b);
  RESULT(b > c ? b : c);
  RESULT(V{b[1], a[0]} ^ c);
  RESULT(u8x4(a) + u8x4(b) * u8x4(c));
  RESULT(u32(a[0] * i64(b[0]) + a[1] * i64(b[1]) + c[0]));
}

void bytes(u8x4 a, u8x4 b, u8x4 c, Results& results) {
  RESULT(u8x4{a[2], b[0], 0, a[3]});
  RESULT(a > b ? a - b : c);
  RESULT(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + c[0]);
  RESULT(i8(a[0]) * i8(c[0]) + i8(a[1]) * i8(c[1]) + i8(a[2]) * i8(c[2]) + i8(a[3]) * i8(c[3]) + b[1]);
}

}  // namespace

PROGRAM(operators_i8, i8, (integers<i8, u8, u32>))
PROGRAM(operators_i16, i16, (integers<i16, u16, u32>))
PROGRAM(operators_u16, u16, (integers<u16, u16, u32>))
PROGRAM(operators_i32, i32, (integers<i32, u32, u32>))
PROGRAM(operators_u32, u32, (integers<u32, u32, u32>))
PROGRAM(operators_i64, i64, (integers<i64, u64, u64>))
UNIFORM_PROGRAM(operators_uniform_i32, i32, (integers<i32, u32, u32>))
UNIFORM_PROGRAM(operators_uniform_i64, i64, (integers<i64, u64, u64>))
PROGRAM(operators_f16, f16, floats<f16>)
PROGRAM(operators_f32, f32, singles)
PROGRAM(operators_f64, f64, doubles)
UNIFORM_PROGRAM(operators_uniform_f32, f32, singles)
PROGRAM(operators_f16x2, f16x2, float_vectors<f16x2>)
PROGRAM(operators_f32x2, f32x2, float_vectors<f32x2>)
PROGRAM(operators_i16x2, i16x2, integer_vectors<i16x2>)
PROGRAM(operators_u16x2, u16x2, integer_vectors<u16x2>)
PROGRAM(operators_u8x4, u8x4, bytes)

}  // namespace hsarr::differential

// Vector comparisons. The flag is the result.

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/vector/pattern_alu.h"

namespace hsarr::isa {
namespace {

// A comparison is true for a set of the ways in which two numbers can be related. Opcodes count through these sets.
enum Relation : u8 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

constexpr std::array<std::string_view, 8> kIntegerTests = {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};
constexpr std::array<std::string_view, 16> kFloatTests = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                                          "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru t"};

template <typename T, unsigned kRelations>
bool compare(T a, T b) {
  if constexpr (kRelations >= kUnordered) {
    return !compare<T, 15 - kRelations>(a, b);
  } else {
    return (((kRelations & kLess) != 0 && a < b) | ((kRelations & kEqual) != 0 && a == b) |
            ((kRelations & kGreater) != 0 && a > b)) != 0;
  }
}

// `classes` has a bit each for: signalling and quiet NaN; negative infinity, normal, denormal and zero; and the
// positive ones in the opposite order.
template <typename Bits, unsigned kMantissaBits>
bool is_in_class(Bits value, u32 classes) {
  constexpr Bits kMagnitude = low_bits(kBitsIn<Bits> - 1), kSmallestNormal = Bits{1} << kMantissaBits;
  constexpr Bits kInfinite = kMagnitude - kSmallestNormal + 1;
  const Bits magnitude = value & kMagnitude;
  const u32 rank = u32{magnitude > 0} + u32{magnitude >= kSmallestNormal} + u32{magnitude == kInfinite};
  const u32 of_number = value > kMagnitude ? 5 - rank : 6 + rank;
  const u32 of_nan = u32{magnitude >= kInfinite + kSmallestNormal / 2};
  return classes << (31 - (magnitude > kInfinite ? of_nan : of_number)) >= 1U << 31;
}

// All lanes agree if the ranges of the two operands are apart.
struct ComparedPatterns {
  Pattern operator()(const Pattern& a, const Pattern& b) const {
    const bool are_apart = a.is_valid() && b.is_valid() && (a.last() < b.first || b.last() < a.first);
    return are_apart || (a.is_uniform() && b.is_uniform()) ? Pattern{} : Pattern::none();
  }
  Pattern operator()(const WidePattern& a, const WidePattern& b) const { return (*this)(a.narrow(), b.narrow()); }
};

void add_comparison(SemanticsTable& table, std::string_view tests, const std::string& type,
                    const Semantics& operation) {
  for (const std::string_view test : words_of(tests)) {
    table.add("v_cmp_*_" + type, test, operation);
    table.add("v_cmpx_*_" + type, test, operation.with(kWritesExec));
  }
}

template <typename T, unsigned kRelations>
Semantics comparison() {
  constexpr bool kIsConstant = kRelations == 0 || kRelations == (std::floating_point<T> ? 15 : 7);
  if constexpr (sizeof(T) == 2 || kIsConstant) {
    return vector<compare<T, kRelations>>();
  } else if constexpr (std::integral<T>) {
    return indexing<compare<T, kRelations>, ComparedPatterns{}>();
  } else {
    return hot<compare<T, kRelations>>();
  }
}

template <typename T, size_t Count>
void add_comparisons_of(SemanticsTable& table, const std::string& type,
                        const std::array<std::string_view, Count>& tests) {
  const auto operations = []<unsigned... kRelations>(std::integer_sequence<unsigned, kRelations...>) {
    return std::array{comparison<T, kRelations>()...};
  }(std::make_integer_sequence<unsigned, Count>{});
  for (size_t i = 0; i < Count; ++i) {
    add_comparison(table, tests[i], type, operations[i]);
    if (std::is_same_v<T, f32>) add_comparison(table, tests[i], "f16", on_halves(operations[i]));
  }
}

}  // namespace

void add_comparisons(SemanticsTable& table) {
  add_comparisons_of<f32>(table, "f32", kFloatTests);
  add_comparisons_of<f64>(table, "f64", kFloatTests);
  add_comparisons_of<i16>(table, "i16", kIntegerTests);
  add_comparisons_of<u16>(table, "u16", kIntegerTests);
  add_comparisons_of<i32>(table, "i32", kIntegerTests);
  add_comparisons_of<u32>(table, "u32", kIntegerTests);
  add_comparisons_of<i64>(table, "i64", kIntegerTests);
  add_comparisons_of<u64>(table, "u64", kIntegerTests);
  add_comparison(table, "class", "f16", vector<is_in_class<u16, 10>>());
  add_comparison(table, "class", "f32", hot<is_in_class<u32, 23>>());
  add_comparison(table, "class", "f64", vector<is_in_class<u64, 52>>());
}

}  // namespace hsarr::isa

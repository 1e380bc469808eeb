#include "emulator/isa/ops/memory/atomics.h"

#include <atomic>
#include <utility>

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/registers/rows.h"

namespace hsarr::isa {
namespace {

// clang-format off
template <typename T> T exchange(T, T data) { return data; }
template <typename T> T increment(T old, T limit) { return old >= limit ? 0 : old + 1; }
template <typename T> T decrement(T old, T limit) { return old == 0 || old > limit ? limit : old - 1; }
template <typename T> T swap_if_equal(T old, T data, T compare) { return old == compare ? data : old; }
template <typename T> T store_if_equal(T old, T compare, T data) { return swap_if_equal(old, data, compare); }
template <typename T> T mask_and_set(T old, T mask, T bits) { return (old & ~mask) | bits; }
// clang-format on

u32 subtract_to_zero(u32 old, u32 data) { return old < data ? 0 : old - data; }
u32 subtract_if_enough(u32 old, u32 data) { return old < data ? old : old - data; }
u32 subtract_or_wrap(u32 old, u32 data, u32 wrap) { return old >= data ? old - data : old + wrap; }

template <auto Widen, auto Narrow>
u32 add_pairs(u32 a, u32 b) {
  const auto add = [](u32 x, u32 y) { return Narrow(add_floats(Widen(x), Widen(y))); };
  return add(a & 0xffff, b & 0xffff) | add(a >> 16, b >> 16) << 16;
}

// Each word with its top bit set is stored, without that bit.
u64 exchange_marked_words(u64 old, u64 data) {
  const u64 marked = (data >> 31 & 0x100000001) * 0xffffffff;
  return (old & ~marked) | (data & marked & 0x7fffffff7fffffff);
}

template <auto Function, typename T>
u64 on_bits(u64 old, u64 data, u64 compare) {
  if constexpr (std::invocable<decltype(Function), T, T>) {
    return to_bits(Function(from_bits<T>(old), from_bits<T>(data)));
  } else {
    return to_bits(Function(from_bits<T>(old), from_bits<T>(data), from_bits<T>(compare)));
  }
}

template <AtomicFunction Function>
[[gnu::flatten]] bool on_words(std::byte* memory, const u32* offsets, u32* values, size_t lanes) {
  u32 changes = 0;
  for (size_t lane = 0; lane < lanes; ++lane) {
    const std::atomic_ref word(*reinterpret_cast<u32*>(memory + offsets[lane]));
    const u32 old = word.load(std::memory_order_relaxed);
    const u32 changed = Function(old, std::exchange(values[lane], old), values[lane + kRowStride]);
    if (changed != old) word.store(changed, std::memory_order_relaxed);
    changes |= changed ^ old;
  }
  return changes != 0;
}

template <auto Function>
constexpr Atomic atomic_of(std::string_view names, std::string_view lds_names) {
  using T = typename decltype(std::function(Function))::result_type;
  return {names,
          lds_names,
          sizeof(T),
          on_bits<Function, T>,
          sizeof(T) == sizeof(u32) ? on_words<on_bits<Function, T>> : nullptr,
          false};
}

template <auto Function>
constexpr Atomic float_atomic_of(std::string_view names, std::string_view lds_names) {
  Atomic atomic = atomic_of<Function>(names, lds_names);
  atomic.is_float_arithmetic = true;
  return atomic;
}

constexpr std::array kAtomics = {
    atomic_of<exchange<u32>>("swap swap_b32", "wrxchg*_b32 storexchg*_b32"),
    atomic_of<exchange<u64>>("swap_x2 swap_b64", "wrxchg*_b64 storexchg*_b64"),
    atomic_of<swap_if_equal<u32>>("cmpswap cmpswap_b32", "cmpstore*_b32"),
    atomic_of<swap_if_equal<u64>>("cmpswap_x2 cmpswap_b64", "cmpstore*_b64"),
    atomic_of<swap_if_equal<f32>>("fcmpswap cmpswap_f32", "cmpstore*_f32"),
    atomic_of<swap_if_equal<f64>>("fcmpswap_x2", "cmpstore*_f64"),
    atomic_of<store_if_equal<u32>>("", "cmpst*_b32"),
    atomic_of<store_if_equal<u64>>("", "cmpst*_b64"),
    atomic_of<store_if_equal<f32>>("", "cmpst*_f32"),
    atomic_of<store_if_equal<f64>>("", "cmpst*_f64"),
    atomic_of<exchange_marked_words>("", "condxchg32*_b64"),
    atomic_of<apply<u32, std::plus<>>>("add add_u32", "add*_u32"),
    atomic_of<apply<u64, std::plus<>>>("add_x2 add_u64", "add*_u64"),
    atomic_of<apply<u32, std::minus<>>>("sub sub_u32", "sub*_u32"),
    atomic_of<apply<u64, std::minus<>>>("sub_x2 sub_u64", "sub*_u64"),
    atomic_of<reversed<apply<u32, std::minus<>>, u32>>("", "rsub*_u32"),
    atomic_of<reversed<apply<u64, std::minus<>>, u64>>("", "rsub*_u64"),
    atomic_of<subtract_to_zero>("csub csub_u32 sub_clamp_u32", "sub_clamp*_u32"),
    atomic_of<subtract_if_enough>("cond_sub_u32", "cond_sub*_u32"),
    atomic_of<subtract_or_wrap>("", "wrap*_b32"),
    atomic_of<increment<u32>>("inc inc_u32", "inc*_u32"),
    atomic_of<increment<u64>>("inc_x2 inc_u64", "inc*_u64"),
    atomic_of<decrement<u32>>("dec dec_u32", "dec*_u32"),
    atomic_of<decrement<u64>>("dec_x2 dec_u64", "dec*_u64"),
    atomic_of<kMin<i32>>("smin min_i32", "min*_i32"),
    atomic_of<kMin<i64>>("smin_x2 min_i64", "min*_i64"),
    atomic_of<kMin<u32>>("umin min_u32", "min*_u32"),
    atomic_of<kMin<u64>>("umin_x2 min_u64", "min*_u64"),
    float_atomic_of<kMin<f32>>("fmin min_f32", "min*_f32"),
    float_atomic_of<kMin<f64>>("fmin_x2 min_f64", "min*_f64"),
    atomic_of<kMax<i32>>("smax max_i32", "max*_i32"),
    atomic_of<kMax<i64>>("smax_x2 max_i64", "max*_i64"),
    atomic_of<kMax<u32>>("umax max_u32", "max*_u32"),
    atomic_of<kMax<u64>>("umax_x2 max_u64", "max*_u64"),
    float_atomic_of<kMax<f32>>("fmax max_f32", "max*_f32"),
    float_atomic_of<kMax<f64>>("fmax_x2 max_f64", "max*_f64"),
    float_atomic_of<extreme_number<f32, false>>("min_num_f32", "min_num*_f32"),
    float_atomic_of<extreme_number<f64, false>>("", "min_num*_f64"),
    float_atomic_of<extreme_number<f32, true>>("max_num_f32", "max_num*_f32"),
    float_atomic_of<extreme_number<f64, true>>("", "max_num*_f64"),
    atomic_of<kAnd<u32>>("and and_b32", "and*_b32"),
    atomic_of<kAnd<u64>>("and_x2 and_b64", "and*_b64"),
    atomic_of<kOr<u32>>("or or_b32", "or*_b32"),
    atomic_of<kOr<u64>>("or_x2 or_b64", "or*_b64"),
    atomic_of<kXor<u32>>("xor xor_b32", "xor*_b32"),
    atomic_of<kXor<u64>>("xor_x2 xor_b64", "xor*_b64"),
    atomic_of<mask_and_set<u32>>("", "mskor*_b32"),
    atomic_of<mask_and_set<u64>>("", "mskor*_b64"),
    float_atomic_of<add_floats<f32>>("add_f32", "add*_f32"),
    float_atomic_of<add_floats<f64>>("add_f64", "add*_f64"),
    float_atomic_of<add_pairs<from_half, to_half>>("pk_add_f16", "pk_add*_f16"),
    float_atomic_of<add_pairs<from_bfloat, to_bfloat>>("pk_add_bf16", "pk_add*_bf16"),
};

}  // namespace

std::span<const Atomic> atomics() { return kAtomics; }

// The L2 cache does the arithmetic, so it cannot be done on memory that the cache passes by, and PCIe has no such
// operation.
bool is_dropped(Processor gpu, AtomicFunction function, Grain grain) {
  const Target& target = target_of(gpu);
  const bool is_cached =
      grain == Grain::coarse || (grain == Grain::fine_local && !target.has(Target::kUncachedFineVram));
  if (is_cached || target.has(Target::kFineFloatAtomics)) return false;
  return std::ranges::find(kAtomics, function, &Atomic::function)->is_float_arithmetic;
}

// Compilers build additions of floats from compare-and-swap too.
u32 Atomic::traits() const {
  constexpr std::array<AtomicFunction, 8> kFunctions{on_bits<add_floats<f32>, f32>,
                                                     on_bits<add_floats<f64>, f64>,
                                                     on_bits<add_pairs<from_half, to_half>, u32>,
                                                     on_bits<add_pairs<from_bfloat, to_bfloat>, u32>,
                                                     on_bits<swap_if_equal<u32>, u32>,
                                                     on_bits<swap_if_equal<u64>, u64>,
                                                     on_bits<store_if_equal<u32>, u32>,
                                                     on_bits<store_if_equal<u64>, u64>};
  return std::ranges::count(kFunctions, function) != 0 ? kStores | kMaySumFloats : kStores;
}

void add_atomics(SemanticsTable& table, const std::string& prefix, Handler execute, u32 traits) {
  for (const Atomic& atomic : kAtomics) {
    for (const std::string_view name : words_of(atomic.names)) {
      table.add(prefix + "_atomic_*", name,
                {.execute = execute,
                 .traits = atomic.traits() | traits,
                 .shape = {atomic.bytes},
                 .atomic = atomic.function,
                 .atomic_loop = atomic.loop});
    }
  }
}

}  // namespace hsarr::isa

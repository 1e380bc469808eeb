#include "emulator/isa/ops/vector/vector_alu.h"

#include <xmmintrin.h>

namespace hsarr::isa {
namespace {

using Source = LaneArguments::Source;
constexpr size_t kEveryLane = ~size_t{0};

void transform_row(u32* to, const u32* from, size_t lanes, auto function) {
  for (size_t first = 0; first < lanes; first += kChunk) {
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) to[first + lane] = function(from[first + lane]);
  }
}

template <typename T>
void transform_floats(u32* to, const u32* from, size_t lanes, auto function) {
  for (size_t lane = 0; lane < lanes; ++lane) store_lane<T>(to + lane, function(load_lane<T>(from + lane)));
}

void merge_row(u32* row, const u32* values, const LaneMask& mask, size_t lanes, u32 kept_bits = 0) {
  for (size_t first = 0; first < lanes; first += kChunk) {
    const u32 active = mask[first / kChunk];
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) {
      const u32 written = (active & kLaneBits[lane]) != 0 ? ~kept_bits : 0;
      row[first + lane] = (row[first + lane] & ~written) | (values[first + lane] & written);
    }
  }
}

// A scalar is spread over `spare`: over just one chunk if all waves agree on it.
template <typename T>
Source spread(const Operand& operand, const Gang& gang, u32* spare) {
  const auto fill = [&](u32* chunk, const Wave& wave) {
    const u64 value = wave.read<T>(operand);
    fill_chunk(chunk, value);
    if (sizeof(T) == 8) fill_chunk(chunk + kRowStride, value >> 32);
  };
  fill(spare, gang.waves[0]);
  if (gang.agrees_on<T>(operand)) return {spare, 0};
  for (size_t first = kChunk; first < gang.lanes; first += kChunk) fill(spare + first, gang.wave_of(first));
  return {spare, kEveryLane};
}

Source bind_word(const Operand& operand, const Gang& gang, u32* spare) {
  if (!operand.is_vector()) return spread<u32>(operand, gang, spare);
  VectorFile& file = gang.file();
  if (file.has_only_first_chunk(operand.index)) return {file.row(operand.index), 0};
  file.prepare_to_read(operand.index);
  return {gang.row(operand), kEveryLane};
}

Source bind(const Instruction& in, const Operand& operand, const Gang& gang, u32* spare) {
  if (!is_64_bit(operand.type) && !in.has_dpp) return bind_word(operand, gang, spare);
  if (!operand.is_vector())
    return is_64_bit(operand.type) ? spread<u64>(operand, gang, spare) : spread<u32>(operand, gang, spare);
  gang.file().prepare_to_read(operand.index, operand.registers());
  return {gang.row(operand), kEveryLane};
}

// A result's row is written out if some of it will stay, or if a source could be reading its first chunk again and
// again. It is given up only when the sources are bound, since it may be one of them.
void prepare_result(const Gang& gang, unsigned index, bool is_replaced) {
  if (!is_replaced || gang.file().has_only_first_chunk(index)) gang.file().prepare_to_read(index);
}

// Inactive lanes give zero.
void write_flags(const Instruction& in, Gang& gang, const u8* flags, const LaneMask& written) {
  LaneMask mask;
  for (size_t chunk = 0; chunk < gang.lanes / kChunk; ++chunk) {
    const auto* bytes = reinterpret_cast<const __m128i*>(flags + chunk * kChunk);
    const u32 low = _mm_movemask_epi8(bytes[0]), high = _mm_movemask_epi8(bytes[1]);
    mask[chunk] = (low | high << 16) & written[chunk];
  }
  gang.write_mask(in.flag_result.index, mask);
  if (in.operation->has(kWritesExec)) gang.write_mask(kExec, mask);
}

struct Workspace {
  std::array<Rows<2>, 3> sources;
  Rows<2> result;
  alignas(64) std::array<u8, kRowLanes> flag_results;
  LaneMask flags;
  LaneArguments arguments;

  Workspace(const Instruction& in, const Gang& gang, bool replaces_result) {
    const unsigned end = in.result.index + in.result.registers();
    for (unsigned index = in.result.index; index < end; ++index) prepare_result(gang, index, replaces_result);
    for (unsigned i = 0; i < in.source_count; ++i) arguments.sources[i] = bind(in, in.sources[i], gang, sources[i][0]);
    for (unsigned index = in.result.index; index < end; ++index) gang.file().replace_row(index);
    if (in.flag_source) gang.read_mask(in.flag_source, flags);
    arguments.flags = flags.data();
    arguments.result = result[0];
    arguments.flag_results = flag_results.data();
    arguments.lanes = gang.lanes;
  }
};

// Takes the first source from other lanes, and gives the lanes that will be written.
LaneMask apply_dpp(const Instruction& in, const Gang& gang, Source& source, u32* spare) {
  const Dpp& dpp = in.dpp;
  const bool reads_any = dpp.reads_inactive || gang.all_active, is_wide = is_64_bit(in.sources[0].type);
  LaneMask written{};
  for (unsigned first = 0; first < gang.lanes; first += kChunk) {
    const unsigned in_wave = first & (gang.wave_size - 1), wave = first - in_wave;
    u32 valid = 0;
    for (unsigned lane = 0; lane < kChunk; ++lane) {
      const i8 from = dpp.source[in_wave + lane];
      const unsigned other = wave + (from & (gang.wave_size - 1));
      const bool is_valid = from != Dpp::kNoLane && (reads_any || gang.is_active(other));
      spare[first + lane] = source.row[other] & -u32{is_valid};
      if (is_wide) spare[first + lane + kRowStride] = source.row[other + kRowStride] & -u32{is_valid};
      valid |= u32{is_valid} << lane;
    }
    written[first / kChunk] =
        gang.active[first / kChunk] & dpp.enabled >> in_wave & (dpp.zero_if_invalid ? ~0U : valid);
  }
  source.row = spare;
  return written;
}

[[gnu::noinline]] void flush_denormals(u32* to, const u32* from, size_t lanes, Type type) {
  if (type == Type::f64) return transform_floats<f64>(to, from, lanes, [](f64 x) { return flush_denormal(x); });
  const f32 smallest = type == Type::f16 ? kSmallestNormalHalf : std::numeric_limits<f32>::min();
  transform_row(to, from, lanes, [&](u32 x) { return to_bits(flush_denormal(from_bits<f32>(x), smallest)); });
}

void modify_source(const Operand& operand, bool flushes, size_t lanes, Source& source, u32* spare) {
  if (source.index_mask == 0) lanes = kChunk;
  const auto pass = [&](auto function) {
    transform_row(spare, source.row, lanes, function);
    source.row = spare;
  };
  const u32 first_bit = operand.first_bit, high_first_bit = operand.high_first_bit;
  if (operand.type == Type::pair) {
    const u32 signs = u32{operand.negated} << 15 | u32{operand.high_negated} << 31;
    const u32 kept = operand.absolute ? 0x7fff7fff : ~0U;
    return pass([=](u32 x) { return (((x >> first_bit & 0xffff) | x >> high_first_bit << 16) & kept) ^ signs; });
  }
  if (!is_64_bit(operand.type) && (first_bit != 0 || operand.bit_count < 32)) {
    const u32 kept = low_bits(operand.bit_count), sign = operand.sign_extends ? kept / 2 + 1 : 0;
    pass([=](u32 x) { return ((x >> first_bit & kept) ^ sign) - sign; });
  }
  if (operand.absolute || operand.negated) {
    const u32 sign = is_16_bit(operand.type) ? 0x8000 : 0x80000000;
    const u32 kept = operand.absolute ? ~sign : ~0U, flipped = operand.negated ? sign : 0;
    const size_t top = is_64_bit(operand.type) ? kRowStride : 0;
    transform_row(spare + top, source.row + top, lanes, [=](u32 x) { return (x & kept) ^ flipped; });
    if (top != 0) transform_row(spare, source.row, lanes, std::identity{});
    source.row = spare;
  }
  if (operand.type == Type::f16) pass([](u32 x) { return to_bits(from_half(x)); });
  if (flushes) {
    flush_denormals(spare, source.row, lanes, operand.type);
    source.row = spare;
  }
}

[[gnu::noinline]] void scale_and_clamp(const Instruction& in, Mode mode, u32* result, size_t lanes) {
  const bool is_modeless = is_gfx12(in.gpu);
  const bool scales =
      in.output_scale != 1 && (is_modeless || (!mode.is_ieee() && mode.flushes_results(in.result.type)));
  const auto modify = [&]<typename T>(T x) -> T {
    if (scales) x = x * in.output_scale + 0;
    if (!in.clamp || (std::isnan(x) && !mode.clamps_nan() && !is_modeless)) return x;
    return x > 0 ? std::min<T>(x, 1) : 0;
  };
  if (in.result.type == Type::f64) return transform_floats<f64>(result, result, lanes, modify);
  transform_floats<f32>(result, result, lanes, modify);
}

void finish_floats(const Instruction& in, Mode mode, u32* result, size_t lanes) {
  const Type type = in.result.type;
  if (in.clamp || in.output_scale != 1) scale_and_clamp(in, mode, result, lanes);
  const bool flushes =
      mode.flushes_results(type) || in.operation->has(kFlushes) || (in.output_scale != 1 && is_gfx12(in.gpu));
  if (type != Type::f16) {
    if (flushes) flush_denormals(result, result, lanes, type);
    return;
  }
  const u32 saturates = mode.saturates_halves(), kept_of_denormal = flushes ? 0x8000 : 0xffff;
  transform_row(result, result, lanes, [=](u32 x) {
    const u32 half = to_half(from_bits<f32>(x));
    const u32 overflowed = u32{(half & 0x7fff) == 0x7c00} & u32{(x & 0x7fffffff) != 0x7f800000};
    return (half & 0x7c00) == 0 ? half & kept_of_denormal : half - (saturates & overflowed);
  });
}

void write_result(const Operand& operand, const Gang& gang, u32* values, const LaneMask& written) {
  u32 kept_bits = 0;
  if (operand.bit_count < 32) {
    const u32 part = low_bits(operand.bit_count), sign = operand.sign_extends ? part / 2 + 1 : 0;
    const u32 first_bit = operand.first_bit;
    transform_row(values, values, gang.lanes, [=](u32 x) { return (((x & part) ^ sign) - sign) << first_bit; });
    if (operand.keeps_rest) kept_bits = ~(part << first_bit);
  }
  merge_row(gang.row(operand), values, written, gang.lanes, kept_bits);
  if (is_64_bit(operand.type)) merge_row(gang.row(operand.index + 1), values + kRowStride, written, gang.lanes);
}

class Rounding {
 public:
  explicit Rounding(unsigned gpu_mode) : changes_(gpu_mode != 0) {
    constexpr std::array<unsigned, 4> kHost = {_MM_ROUND_NEAREST, _MM_ROUND_UP, _MM_ROUND_DOWN, _MM_ROUND_TOWARD_ZERO};
    if (changes_) _MM_SET_ROUNDING_MODE(kHost[gpu_mode]);
  }
  ~Rounding() {
    if (changes_) _MM_SET_ROUNDING_MODE(_MM_ROUND_NEAREST);
  }

 private:
  bool changes_;
};

// From the sources as the registers hold them to the result as it goes there.
void compute_in_full(const Instruction& in, Mode wave_mode, LaneArguments& arguments, std::array<Rows<2>, 3>& spare) {
  const Semantics& operation = *in.operation;
  const Mode mode = operation.has(kIgnoresMode) ? wave_mode.made_like_host() : wave_mode;
  for (unsigned i = 0; i < in.source_count; ++i) {
    const Type type = in.sources[i].type;
    const bool flushes = is_float(type) && (mode.flushes_sources(type) || operation.has(kFlushes));
    modify_source(in.sources[i], flushes, arguments.lanes, arguments.sources[i], spare[i][0]);
  }
  const bool rounds = is_float(in.result.type) && !operation.has(kApproximate);
  const Rounding rounding(rounds ? mode.rounding(in.result.type) : 0);
  in.lanes(arguments);
  if (is_float(in.result.type)) finish_floats(in, mode, arguments.result, arguments.lanes);
}

void execute_in_full(const Instruction& in, Gang& gang) {
  const bool writes_directly = gang.all_active && !in.has_dpp && in.result.bit_count == 32;
  Workspace space(in, gang, writes_directly && gang.writes_whole_rows());
  auto& sources = space.arguments.sources;
  const LaneMask written = in.has_dpp ? apply_dpp(in, gang, sources[0], space.sources[0][0]) : gang.active;
  if (writes_directly) space.arguments.result = gang.row(in.result);
  compute_in_full(in, gang.mode, space.arguments, space.sources);
  if (in.result && !writes_directly) write_result(in.result, gang, space.result[0], written);
  if (in.flag_result) write_flags(in, gang, space.flag_results.data(), written);
}

void execute_plainly(const Instruction& in, Gang& gang) {
  Workspace space(in, gang, gang.writes_whole_rows());
  if (gang.all_active) space.arguments.result = gang.row(in.result);
  in.lanes(space.arguments);
  if (!gang.all_active && in.result) write_result(in.result, gang, space.result[0], gang.active);
  if (in.flag_result) write_flags(in, gang, space.flag_results.data(), gang.active);
}

void compute_in_scalars(const Instruction& in, Gang& gang) {
  for (Wave& wave : gang.waves) {
    std::array<Rows<2>, 3> sources;
    Rows<1> result;
    std::array<u8, kChunk> flags;
    LaneArguments arguments{.result = result[0], .flag_results = flags.data(), .lanes = kChunk};
    for (unsigned i = 0; i < in.source_count; ++i) {
      fill_chunk(sources[i][0], wave.read<u32>(in.sources[i]));
      arguments.sources[i] = {sources[i][0], 0};
    }
    compute_in_full(in, gang.mode, arguments, sources);
    if (in.result) {
      wave.set(in.result.index, result[0][0]);
    } else {
      wave.scc = flags[0] != 0;
    }
  }
}

const Handler kExecuteInFull = widest<execute_in_full>();
const Handler kExecutePlainly = widest<execute_plainly>();

void execute_vector(const Instruction& in, Gang& gang) {
  if (!in.is_plain || (in.heeds_mode && !gang.mode.is_like_host())) return kExecuteInFull(in, gang);
  if (!in.is_simple || !gang.writes_whole_rows()) return kExecutePlainly(in, gang);
  prepare_result(gang, in.result.index, true);
  Rows<3> spare;
  LaneArguments arguments;
#pragma GCC unroll 3
  for (unsigned i = 0; i < 3; ++i) {
    if (i < in.source_count) arguments.sources[i] = bind_word(in.sources[i], gang, spare[i]);
  }
  arguments.result = gang.row(in.result);
  arguments.lanes = gang.lanes;
  gang.file().replace_row(in.result.index);
  in.lanes(arguments);
}

}  // namespace

const Handler kExecuteVector = widest<execute_vector>();

void execute_in_scalars(const Instruction& in, Gang& gang) {
  static const Handler kCompute = widest<compute_in_scalars>();
  kCompute(in, gang);
}

Semantics vector_operation(Semantics description, LaneFunction lanes) {
  description.execute = kExecuteVector;
  description.traits |= kKnowsShorthand;
  description.lanes = lanes;
  return description;
}

Semantics on_halves(Semantics operation) {
  std::ranges::replace(operation.sources, Type::f32, Type::f16);
  if (operation.result == Type::f32) operation.result = Type::f16;
  return operation;
}

Semantics with_source(unsigned index, Type type, Semantics operation) {
  operation.sources.at(index) = type;
  return operation;
}

Semantics clamping(Semantics operation, const Semantics& saturating) {
  operation.saturating = saturating.lanes;
  return operation;
}

void write_active_lanes(const Gang& gang, u32* row, const u32* values) {
  static const auto kMergeRow = widest<merge_row>();
  kMergeRow(row, values, gang.active, gang.lanes, 0);
}

}  // namespace hsarr::isa

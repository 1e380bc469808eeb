#pragma once

// What each operation means, by name. The files in ops/ fill a table for each GPU, and nearly all alike.

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/isa/numbers.h"
#include "hsa/targets.h"

namespace hsarr::isa {

struct Conversion;
struct Gang;
struct Instruction;
struct LaneArguments;
struct Pattern;

using Handler = void (*)(const Instruction&, Gang&);
using LaneFunction = void (*)(const LaneArguments&);
// Loads or stores the registers from `index` on. `memory` is where the first lane's bytes are.
using PatternMove = void (*)(const Gang&, const Pattern& addresses, std::byte* memory, unsigned index);

// A pair is two 16-bit values in one register, which the operation takes apart itself.
enum class Type : u8 { none, b16, f16, pair, u32, i32, f32, u64, i64, f64 };

constexpr bool is_16_bit(Type type) { return type == Type::b16 || type == Type::f16; }
constexpr bool is_64_bit(Type type) { return type >= Type::u64; }
constexpr bool is_float(Type type) { return type == Type::f16 || type == Type::f32 || type == Type::f64; }

enum Trait : u32 {
  kReadsFlag = 1 << 0,      // A bit per lane: VCC, or the third source of the long format.
  kWritesFlag = 1 << 1,     // A bit per lane: a comparison's result or a carry.
  kAccumulates = 1 << 2,    // The destination is also the last source.
  kLiteralSecond = 1 << 3,  // That source is a constant after the instruction.
  kLiteralThird = 1 << 4,
  kScalarResult = 1 << 5,  // A vector operation that writes a scalar register.
  kWritesExec = 1 << 6,
  kEndsBlock = 1 << 7,        // May change where a wave goes next, whether it runs, or its mode.
  kNoEffect = 1 << 8,         // Only timing or caches would show it.
  kPacked = 1 << 9,           // Applies to the low and the high halves of its operands.
  kMixed = 1 << 10,           // Each source is a half or a float, as the instruction says.
  kHighResult = 1 << 11,      // The result goes to the high half of its register.
  kApproximate = 1 << 12,     // The last bits may differ from the hardware's.
  kMatrix = 1 << 13,          // Has the fields of an MFMA instruction.
  kKeepsHalf = 1 << 14,       // Leaves the other half of the destination alone even on gfx9.
  kFlushes = 1 << 15,         // Takes denormal floats for zero in any mode.
  kStores = 1 << 16,          // Writes to memory, and to no register unless it is an atomic.
  kTwoAddresses = 1 << 17,    // Moves its shape twice.
  kKnowsShorthand = 1 << 18,  // Else waves leave lockstep, and all rows are written out, before it runs.
  kConverts = 1 << 19,        // A buffer instruction that heeds a format.
  kMaySumFloats = 1 << 20,    // An atomic whose rounding may depend on which wave comes first.
  kWaits = 1 << 21,           // For earlier loads or stores, which here are always over.
  kChore = 1 << 22,           // No instruction, but a step that keeps the gang's books.
  kCrossesLanes = 1 << 23,    // It may read or write other lanes than each active one's own.
  kRelativeSource = 1 << 24,  // M0 is added to the number of that register.
  kRelativeResult = 1 << 25,
  kWritesBack = 1 << 26,    // A fence that sends what the L2 cache holds on to memory.
  kInvalidates = 1 << 27,   // A fence that empties the caches.
  kIgnoresMode = 1 << 28,   // Rounds and treats denormals in its own way.
  kTruthTable = 1 << 29,    // The bits of the modifiers are a table of the result's bit for each three of the sources.
  kSplitBarrier = 1 << 30,  // Says that a wave has come to a barrier, for which it will wait later.
};

// How much a lane loads or stores, and where in its registers that is.
struct alignas(4) Shape {
  enum class Half : u8 { neither, low, high };
  u8 bytes = 4;
  bool is_signed = false;
  Half half = Half::neither;

  unsigned registers() const { return (bytes + 3) / 4; }
};

// How many registers the operands of a vector instruction take.
struct Widths {
  u8 result = 0;
  std::array<u8, 3> sources{};
};

// The type of a matrix's values.
enum class Element : u8 {
  u4,
  i4,
  u8,
  i8,
  i32,
  fp4,
  fp6,
  bf6,
  fp8,
  bf8,
  cdna3_fp8,
  cdna3_bf8,
  f16,
  bf16,
  xf32,
  f32,
  f64
};

constexpr bool is_integer(Element element) { return element <= Element::i32; }
constexpr unsigned width_of(Element element) {
  constexpr std::array<u8, 17> kWidths = {4, 4, 8, 8, 32, 4, 6, 6, 8, 8, 8, 8, 16, 16, 32, 32, 64};
  return kWidths[static_cast<size_t>(element)];
}

// A matrix instruction multiplies `blocks` independent pairs of matrices, of size x depth and depth x size.
struct MatrixShape {
  u8 size = 0, depth = 0, blocks = 0;
  Element a{}, b{}, sum{};
  bool is_sparse = false;    // Of each four values in a row of A, two are given, and the others are zero.
  bool has_formats = false;  // The instruction chooses `a` and `b`.

  unsigned terms() const { return is_sparse ? depth / 2 : depth; }
  bool has_narrow_factors() const { return a < Element::f32; }
};

// The new value of memory. Few atomics use `compare`.
using AtomicFunction = u64 (*)(u64 old, u64 data, u64 compare);
// The same for words that nobody else can be changing, lane after lane. Each of `values` is replaced by the old one,
// and the row after it has what to compare with. True if memory has changed.
using AtomicLoop = bool (*)(std::byte* memory, const u32* offsets, u32* values, size_t lanes);

struct Semantics {
  Handler execute = nullptr;
  u32 traits = 0;
  Type result = Type::none;
  std::array<Type, 3> sources{};
  LaneFunction lanes = nullptr;
  LaneFunction saturating = nullptr;  // Replaces `lanes` in an integer instruction with the clamp bit.
  Shape shape;
  AtomicFunction atomic = nullptr;
  AtomicLoop atomic_loop = nullptr;
  PatternMove move_by_pattern = nullptr;
  Widths (*widths)(const Instruction&, unsigned wave_size) = nullptr;  // Null if the operands' types say it.
  MatrixShape matrix{};
  const Conversion* conversion = nullptr;

  bool has(u32 trait) const { return (traits & trait) != 0; }
  unsigned source_count() const { return std::ranges::find(sources, Type::none) - sources.begin(); }
  Semantics with(u32 more_traits) const;
  Semantics giving(Type new_result) const;
};

class SemanticsTable {
 public:
  explicit SemanticsTable(Processor gpu);

  const Target& target() const { return target_; }

  // `names` are separated by spaces, since GPU families spell many operations differently. Each * stands for `part`.
  void add(std::string_view names, const Semantics& operation) { add(names, "", operation); }
  void add(std::string_view names, std::string_view part, const Semantics& operation);

  const Semantics* find(std::string_view name) const;
  const Semantics& operator[](std::string_view name) const;

 private:
  const Target& target_;
  std::map<std::string, Semantics, std::less<>> by_name_;
};

const Semantics* find_semantics(Processor gpu, std::string_view name);

std::vector<std::string_view> words_of(std::string_view text);

void add_scalar_operations(SemanticsTable& table);
void add_control_operations(SemanticsTable& table);
void add_integer_operations(SemanticsTable& table);
void add_float_operations(SemanticsTable& table);
void add_conversions(SemanticsTable& table);
void add_comparisons(SemanticsTable& table);
void add_packed_operations(SemanticsTable& table);
void add_cross_lane_operations(SemanticsTable& table);
void add_scalar_memory_operations(SemanticsTable& table);
void add_lds_operations(SemanticsTable& table);
void add_flat_operations(SemanticsTable& table);
void add_buffer_operations(SemanticsTable& table);
void add_format_buffer_operations(SemanticsTable& table);
void add_image_operations(SemanticsTable& table);
void add_sampling_operations(SemanticsTable& table);
void add_matrix_operations(SemanticsTable& table);
void add_dot_products(SemanticsTable& table);
void add_float8_conversions(SemanticsTable& table);
void add_scaled_conversions(SemanticsTable& table);
void add_scalar_floats(SemanticsTable& table);
void add_interpolations(SemanticsTable& table);
void add_barriers(SemanticsTable& table);
void add_wave_sync_operations(SemanticsTable& table);

}  // namespace hsarr::isa

#include "emulator/isa/decode/opcodes.h"

#include <charconv>

#include "emulator/isa/decode/semantics.h"
#include "emulator/isa/decode/table_for.h"

namespace hsarr::isa {
namespace {

// `generations` has one bit for each of kGenerations.
struct Layout {
  Format format;
  u32 generations;
  u32 mask, match;
  u64 opcode_bits;
};

// Names in the order of their opcodes. A number gives the opcode of the next name.
struct NameList {
  Format format;
  u32 generations;
  std::string_view words;
};

#include "emulator/isa/decode/opcodes.inc"

static_assert(std::ranges::all_of(kEmulatedTargets,
                                  [](const Target& target) {
                                    return std::ranges::count(kGenerations, target.generation) == 1;
                                  }),
              "a new generation needs a line in scripts/generate-opcodes");

unsigned gather_bits(u64 bits, u64 mask) {
  unsigned result = 0;
  for (unsigned i = 0; mask != 0; mask &= mask - 1, ++i) result |= field(bits, std::countr_zero(mask)) << i;
  return result;
}

u64 scatter_bits(unsigned value, u64 mask) {
  u64 result = 0;
  for (; mask != 0; mask &= mask - 1, value >>= 1) result |= u64{value & 1} << std::countr_zero(mask);
  return result;
}

class OpcodeTable {
 public:
  explicit OpcodeTable(Processor gpu) : gpu_(gpu) {
    const unsigned bit = std::ranges::find(kGenerations, target_of(gpu).generation) - kGenerations.begin();
    const auto applies = [&](const auto& entry) { return field(entry.generations, bit) != 0; };
    for (const Layout& layout : kLayouts) {
      if (applies(layout)) formats_.push_back({layout, std::vector<Opcode>(1 << std::popcount(layout.opcode_bits))});
    }
    for (const NameList& list : kNames) {
      if (applies(list)) add(list);
    }
    repeat_in_vop3(Format::vopc, 0);
    repeat_in_vop3(Format::vop2, 256);
    repeat_in_vop3(Format::vop1, is_rdna(gpu) ? 384 : 320);
  }

  Identity identify(u64 bits) const {
    for (const auto& [layout, opcodes] : formats_) {
      if ((bits & layout.mask) == layout.match) return {layout.format, opcodes[gather_bits(bits, layout.opcode_bits)]};
    }
    return {};
  }

  std::vector<Opcode> all() const {
    std::vector<Opcode> result;
    for (const auto& [layout, opcodes] : formats_) {
      for (const Opcode& opcode : opcodes) {
        if (opcode.format == layout.format) result.push_back(opcode);
      }
    }
    return result;
  }

 private:
  struct FormatTable {
    Layout layout;
    std::vector<Opcode> opcodes;
  };

  FormatTable& table_of(Format format) {
    return *std::ranges::find(formats_, format, [](const FormatTable& table) { return table.layout.format; });
  }

  void add(const NameList& list) {
    auto& [layout, opcodes] = table_of(list.format);
    unsigned number = 0;
    for (const std::string_view word : words_of(list.words)) {
      if (std::from_chars(word.begin(), word.end(), number).ec == std::errc{}) continue;
      opcodes[number] = {word, find_semantics(gpu_, word), list.format,
                         layout.match | scatter_bits(number, layout.opcode_bits)};
      ++number;
    }
  }

  void repeat_in_vop3(Format format, unsigned number) {
    for (const Opcode& opcode : table_of(format).opcodes) {
      if (!opcode.name.empty() && table_of(Format::vop3).opcodes[number].name.empty()) {
        table_of(Format::vop3).opcodes[number] = opcode;
      }
      ++number;
    }
  }

  const Processor gpu_;
  std::vector<FormatTable> formats_;
};

}  // namespace

Identity identify(Processor gpu, u64 bits) { return table_for<OpcodeTable>(gpu).identify(bits); }

std::vector<Opcode> all_opcodes(Processor gpu) { return table_for<OpcodeTable>(gpu).all(); }

}  // namespace hsarr::isa

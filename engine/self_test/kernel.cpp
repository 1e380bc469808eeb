#include "engine/self_test/kernel.h"

#include <elf.h>

#include <array>

#include "hsa/targets.h"

namespace hsarr::self_test {
namespace {

struct Program {
  std::array<uint32_t, 13> code;
  uint32_t resources1;
};

// Each family's encoding, by llvm-mc, of:
//   s_load_dwordx2 s[2:3], s[0:1], 0
//   v_lshlrev_b32 v1, 2, v0
//   s_waitcnt lgkmcnt(0)
//   global_load_dword v2, v1, s[2:3]
//   s_waitcnt vmcnt(0)
//   v_xor_b32 v2, v0, v2
//   global_store_dword v1, v2, s[2:3]
//   s_endpgm
constexpr uint32_t kSixteenScalars = 1 << 6;
constexpr uint32_t kOrderedMemory = 1 << 30;
constexpr Program kGfx9{{0xc0060080, 0, 0x24020082, 0xbf8cc07f, 0xdc508000, 0x02020001, 0xbf8c0f70, 0x2a040500,
                         0xdc708000, 0x00020201, 0xbf810000},
                        kSixteenScalars};
constexpr Program kGfx10{{0xf4040080, 0xfa000000, 0x34020082, 0xbf8cc07f, 0xdc308000, 0x02020001, 0xbf8c3f70,
                          0x3a040500, 0xdc708000, 0x00020201, 0xbf810000},
                         kOrderedMemory};
constexpr Program kGfx11{{0xf4040080, 0xf8000000, 0x30020082, 0xbf89fc07, 0xdc520000, 0x02020001, 0xbf8903f7,
                          0x3a040500, 0xdc6a0000, 0x00020201, 0xbfb00000},
                         kOrderedMemory};
constexpr Program kGfx12{{0xf4002080, 0xf8000000, 0x30020082, 0xbfc70000, 0xee050002, 0x00000002, 0x00000001,
                          0xbfc00000, 0x3a040500, 0xee068002, 0x01000000, 0x00000001, 0xbfb00000},
                         kOrderedMemory};

constexpr std::array kPrograms{kGfx9, kGfx10, kGfx11, kGfx12};  // By Family.

// For a processor with XNACK or SRAM ECC, the flags also say that either setting will do.
uint32_t elf_flags(const Target& target) {
  return target.elf_machine | (target.has(Target::kXnack) ? 0x100 : 0) | (target.has(Target::kSramEcc) ? 0x400 : 0);
}

struct Descriptor {
  uint32_t group_segment_size = 0, private_segment_size = 0;
  uint64_t kernarg_size = sizeof(void*);
  int64_t entry_offset = 0;
  std::array<uint32_t, 6> reserved{};
  uint32_t resources1 = 0;
  uint32_t resources2 = 2 << 1;  // Two user registers,
  uint64_t properties = 1 << 3;  // which hold the kernarg address.
};

constexpr char kNames[] = "\0.rodata\0.text\0.symtab\0.strtab\0self_test.kd\0self_test";
constexpr uint32_t name_at(std::string_view name) { return std::string_view(kNames, sizeof kNames).find(name); }

// The whole file, which is also its one segment.
struct Image {
  Elf64_Ehdr header;
  Elf64_Phdr segment;
  alignas(64) Descriptor descriptor;
  alignas(256) std::array<uint32_t, 128> code;  // With room for the GPU to fetch ahead.
  std::array<Elf64_Sym, 3> symbols;
  std::array<char, sizeof kNames> names;
  std::array<Elf64_Shdr, 5> sections;
};

enum Section : uint16_t { kRodata = 1, kText, kSymtab, kStrtab };

Elf64_Ehdr elf_header(uint32_t flags) {
  constexpr uint8_t kHsaAbi = 64, kCodeObjectVersion4 = 2;
  return {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, kHsaAbi, kCodeObjectVersion4},
          .e_type = ET_DYN,
          .e_machine = EM_AMDGPU,
          .e_version = EV_CURRENT,
          .e_phoff = offsetof(Image, segment),
          .e_shoff = offsetof(Image, sections),
          .e_flags = flags,
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_phentsize = sizeof(Elf64_Phdr),
          .e_phnum = 1,
          .e_shentsize = sizeof(Elf64_Shdr),
          .e_shnum = kStrtab + 1,
          .e_shstrndx = kStrtab};
}

}  // namespace

Bytes code_object_for(std::string_view processor) {
  const Target* target = find_target(processor);
  if (!target) return {};
  const Program& program = kPrograms.at(static_cast<size_t>(target->family));
  constexpr uint64_t kDescriptorAt = offsetof(Image, descriptor), kCodeAt = offsetof(Image, code);

  Image image{};
  image.header = elf_header(elf_flags(*target));
  image.segment = {PT_LOAD, PF_R | PF_X, 0, 0, 0, sizeof image, sizeof image, kPageSize};
  image.descriptor = {.entry_offset = kCodeAt - kDescriptorAt, .resources1 = program.resources1};
  std::ranges::copy(program.code, image.code.begin());
  std::ranges::copy(kNames, image.names.begin());
  image.symbols[1] = {name_at(kKernelSymbol), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, kRodata, kDescriptorAt, 64};
  image.symbols[2] = {
      sizeof kNames - sizeof "self_test", ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, kText, kCodeAt, sizeof program.code};
  image.sections[kRodata] = {name_at(".rodata"), SHT_PROGBITS, SHF_ALLOC, kDescriptorAt, kDescriptorAt, 64};
  image.sections[kText] = {name_at(".text"), SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR,
                           kCodeAt,          kCodeAt,      sizeof image.code};
  image.sections[kSymtab] = {name_at(".symtab"),       SHT_SYMTAB,           0,       0,
                             offsetof(Image, symbols), sizeof image.symbols, kStrtab, 1,
                             alignof(Elf64_Sym),       sizeof(Elf64_Sym)};
  image.sections[kStrtab] = {name_at(".strtab"), SHT_STRTAB, 0, 0, offsetof(Image, names), sizeof kNames};
  const ByteView bytes = bytes_of(image);
  return {bytes.begin(), bytes.end()};
}

}  // namespace hsarr::self_test

#include "tools/self_test/kernel.h"

#include <elf.h>

#include <array>
#include <map>

namespace hsarr::self_test {
namespace {

struct Family {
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
constexpr Family kGfx9{{0xc0060080, 0, 0x24020082, 0xbf8cc07f, 0xdc508000, 0x02020001, 0xbf8c0f70, 0x2a040500,
                        0xdc708000, 0x00020201, 0xbf810000},
                       kSixteenScalars};
constexpr Family kGfx10{{0xf4040080, 0xfa000000, 0x34020082, 0xbf8cc07f, 0xdc308000, 0x02020001, 0xbf8c3f70, 0x3a040500,
                         0xdc708000, 0x00020201, 0xbf810000},
                        kOrderedMemory};
constexpr Family kGfx11{{0xf4040080, 0xf8000000, 0x30020082, 0xbf89fc07, 0xdc520000, 0x02020001, 0xbf8903f7, 0x3a040500,
                         0xdc6a0000, 0x00020201, 0xbfb00000},
                        kOrderedMemory};
constexpr Family kGfx12{{0xf4002080, 0xf8000000, 0x30020082, 0xbfc70000, 0xee050002, 0x00000002, 0x00000001, 0xbfc00000,
                         0x3a040500, 0xee068002, 0x01000000, 0x00000001, 0xbfb00000},
                        kOrderedMemory};

// The number in e_flags. For a processor with XNACK or SRAM ECC, it also says that either setting will do.
constexpr uint32_t kXnack = 0x100;
constexpr uint32_t kBoth = kXnack | 0x400;
const std::map<std::string_view, std::pair<uint32_t, const Family*>> kProcessors{
    {"gfx900", {0x2c | kXnack, &kGfx9}},   {"gfx902", {0x2d | kXnack, &kGfx9}},   {"gfx906", {0x2f | kBoth, &kGfx9}},
    {"gfx908", {0x30 | kBoth, &kGfx9}},    {"gfx90a", {0x3f | kBoth, &kGfx9}},    {"gfx90c", {0x32 | kXnack, &kGfx9}},
    {"gfx942", {0x4c | kBoth, &kGfx9}},    {"gfx950", {0x4f | kBoth, &kGfx9}},    {"gfx1010", {0x33 | kXnack, &kGfx10}},
    {"gfx1011", {0x34 | kXnack, &kGfx10}}, {"gfx1012", {0x35 | kXnack, &kGfx10}}, {"gfx1030", {0x36, &kGfx10}},
    {"gfx1031", {0x37, &kGfx10}},          {"gfx1032", {0x38, &kGfx10}},          {"gfx1033", {0x39, &kGfx10}},
    {"gfx1034", {0x3e, &kGfx10}},          {"gfx1035", {0x3d, &kGfx10}},          {"gfx1036", {0x45, &kGfx10}},
    {"gfx1100", {0x41, &kGfx11}},          {"gfx1101", {0x46, &kGfx11}},          {"gfx1102", {0x47, &kGfx11}},
    {"gfx1103", {0x44, &kGfx11}},          {"gfx1150", {0x43, &kGfx11}},          {"gfx1151", {0x4a, &kGfx11}},
    {"gfx1152", {0x55, &kGfx11}},          {"gfx1153", {0x58, &kGfx11}},          {"gfx1200", {0x48, &kGfx12}},
    {"gfx1201", {0x4e, &kGfx12}}};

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
  const auto found = kProcessors.find(processor);
  if (found == kProcessors.end()) return {};
  const auto [flags, family] = found->second;
  constexpr uint64_t kDescriptorAt = offsetof(Image, descriptor), kCodeAt = offsetof(Image, code);

  Image image{};
  image.header = elf_header(flags);
  image.segment = {PT_LOAD, PF_R | PF_X, 0, 0, 0, sizeof image, sizeof image, kPageSize};
  image.descriptor = {.entry_offset = kCodeAt - kDescriptorAt, .resources1 = family->resources1};
  std::ranges::copy(family->code, image.code.begin());
  std::ranges::copy(kNames, image.names.begin());
  image.symbols[1] = {name_at(kKernelSymbol), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, kRodata, kDescriptorAt, 64};
  image.symbols[2] = {
      sizeof kNames - sizeof "self_test", ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, kText, kCodeAt, sizeof family->code};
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

// What replay lets through to ROCr's loader, held against that loader.

#include "replay/memory/loadable.h"

#include <elf.h>

#include "hsarr/error.h"
#include "tests/emulator/machine.h"

namespace hsarr::test {
namespace {

class Loadable : public testing::Test {
 protected:
  template <typename T>
  std::span<T> entries(uint64_t offset, uint64_t count) {
    return {reinterpret_cast<T*>(&file_[offset]), count};
  }

  Elf64_Shdr& section(uint64_t index) { return sections()[index]; }
  std::span<Elf64_Shdr> sections() {
    const Elf64_Ehdr& header = entries<Elf64_Ehdr>(0, 1)[0];
    return entries<Elf64_Shdr>(header.e_shoff, header.e_shnum);
  }

  Elf64_Sym& symbol(std::string_view name) {
    const Elf64_Shdr& table = *std::ranges::find(sections(), Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    for (Elf64_Sym& entry : entries<Elf64_Sym>(table.sh_offset, table.sh_size / sizeof(Elf64_Sym))) {
      if (&file_[section(table.sh_link).sh_offset + entry.st_name] == name) return entry;
    }
    throw std::runtime_error("no such symbol");
  }

  void vet() const { replay::require_loadable({reinterpret_cast<const uint8_t*>(file_.data()), file_.size()}); }

  template <typename T>
  void expect_refusal_with(T& field, std::type_identity_t<T> value) {
    const T before = std::exchange(field, value);
    EXPECT_THROW(vet(), Error);
    field = before;
  }

  std::string file_ = read_file(built("tests/emulator/odd_symbols.gfx90a.co"));
};

TEST_F(Loadable, AcceptsOddSymbolsThatRocrLoads) {
  symbol("look_up.kd").st_size = 0;
  EXPECT_EQ(section(symbol("empty_table").st_shndx).sh_size, 0U);
  EXPECT_NO_THROW(vet());
  const Machine machine;
  EXPECT_NO_THROW(Machine::load(file_, machine.gpus[0]));
}

TEST_F(Loadable, RefusesSymbolsThatWouldCrashRocr) {
  for (const Elf64_Section index : {SHN_UNDEF, SHN_ABS, 999}) expect_refusal_with(symbol("unsized").st_shndx, index);
  expect_refusal_with(symbol("unsized").st_value, 1 << 30);
  Elf64_Sym& kernel = symbol("look_up.kd");
  Elf64_Shdr& home = section(kernel.st_shndx);
  kernel.st_size = 0;
  expect_refusal_with(kernel.st_value, home.sh_addr + home.sh_size - 8);
  expect_refusal_with(home.sh_type, SHT_NOBITS);
}

TEST_F(Loadable, AcceptsStaticRelocationsUnlessOneWouldWriteOutside) {
  file_ = read_file(built("tests/emulator/static_relocations.gfx90a.co"));
  EXPECT_NO_THROW(vet());
  const Elf64_Shdr& table = *std::ranges::find_if(
      sections(), [](const Elf64_Shdr& candidate) { return candidate.sh_type == SHT_RELA && candidate.sh_info != 0; });
  Elf64_Rela& relocation = entries<Elf64_Rela>(table.sh_offset, 1)[0];
  constexpr unsigned kAbsolute64 = 3;
  relocation.r_offset = 1 << 30;
  expect_refusal_with(relocation.r_info, ELF64_R_INFO(ELF64_R_SYM(relocation.r_info), kAbsolute64));
}

}  // namespace
}  // namespace hsarr::test

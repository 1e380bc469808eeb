#include "replay/memory/loadable.h"

#include <elf.h>

#include "base/range.h"
#include "replay/runtime/malformed.h"

namespace hsarr::replay {
namespace {

constexpr unsigned kOldKernelSymbol = STT_LOOS;
constexpr unsigned kOldMetadataSymbol = STT_LOOS + 2;
constexpr unsigned kAbsolute64 = 3, kRelative64 = 13;  // Types of relocation.
constexpr uint64_t kOldDescriptorSize = 256;
constexpr uint64_t kDescriptorSize = 64;

void require_sound(bool condition, const char* part) {
  if (!condition) throw malformed("has a code object with unsound {}", part);
}

bool is_symbol_table(const Elf64_Shdr& section) {
  return section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM;
}

// For each offset in a string table, whether the name there ends in ".kd". Names may share their ends, so to measure
// each would take quadratic time.
std::vector<bool> descriptor_names(ByteView names) {
  std::vector<bool> marks(names.size());
  for (size_t at = names.size() - 1; at-- > 0;) {
    marks[at] = names[at] != 0 && (marks[at + 1] || std::strcmp(reinterpret_cast<const char*>(&names[at]), ".kd") == 0);
  }
  return marks;
}

// libelf forgives what it can, so this reads the tables as they stand.
class RawElf {
 public:
  explicit RawElf(ByteView file) : file_(file), header_(value_at<Elf64_Ehdr>(file)) {}

  uint64_t check() {
    require_sound(std::memcmp(header_.e_ident, ELFMAG "\2\1\1", EI_OSABI) == 0 && header_.e_version == EV_CURRENT &&
                      header_.e_machine == EM_AMDGPU && header_.e_phentsize == sizeof(Elf64_Phdr) &&
                      header_.e_shentsize == sizeof(Elf64_Shdr) && header_.e_shnum < SHN_LORESERVE,
                  "headers");
    check_segments();
    sections_ = table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
    uint64_t total = 0;
    for (size_t i = 0; i < sections_.size(); ++i) {
      // Sections that overlap would multiply the work.
      if (sections_[i].sh_type != SHT_NOBITS) total += bytes_at(sections_[i].sh_offset, sections_[i].sh_size).size();
      require_sound((i == 0) == (sections_[i].sh_type == SHT_NULL) && total <= file_.size(), "sections");
    }
    names_ = string_table(header_.e_shstrndx);
    for (const unsigned type : {SHT_SYMTAB, SHT_DYNSYM}) {
      require_sound(std::ranges::count(sections_, type, &Elf64_Shdr::sh_type) <= 1, "sections");
    }
    for (const Elf64_Shdr& section : sections_) check_section(section);
    return loaded_.end;
  }

 private:
  ByteView bytes_at(uint64_t offset, uint64_t size) const {
    require_sound(offset <= file_.size() && size <= file_.size() - offset, "offsets");
    return file_.subspan(offset, size);
  }

  template <typename Entry>
  std::vector<Entry> table(uint64_t offset, uint64_t size) const {
    const ByteView bytes = bytes_at(offset, size);
    require_sound(size % sizeof(Entry) == 0 && offset % alignof(Entry) == 0, "tables");
    std::vector<Entry> entries;
    for (size_t at = 0; at < size; at += sizeof(Entry)) entries.push_back(value_at<Entry>(bytes, at));
    return entries;
  }

  const Elf64_Shdr& section_at(uint64_t index) const {
    require_sound(index != 0 && index < sections_.size(), "section numbers");
    return sections_[index];
  }

  ByteView string_table(uint64_t index) const {
    const Elf64_Shdr& section = section_at(index);
    const ByteView text = bytes_at(section.sh_offset, section.sh_size);
    require_sound(section.sh_type == SHT_STRTAB && !text.empty() && text.back() == 0, "names");
    return text;
  }

  void check_segments() {
    for (const auto& segment : table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr))) {
      bytes_at(segment.p_offset, segment.p_filesz);
      if (segment.p_type != PT_LOAD) continue;
      const Range range = Range::of(segment.p_vaddr, segment.p_memsz);
      require_sound(segment.p_filesz <= segment.p_memsz && range.begin >= loaded_.end && range.end < uint64_t{1} << 40,
                    "segments");
      loaded_ = {loaded_.empty() ? range.begin : loaded_.begin, range.end};
    }
    require_sound(!loaded_.empty(), "segments");
  }

  void check_section(const Elf64_Shdr& section) const {
    require_sound(section.sh_name < names_.size(), "names");
    // ROCr takes these names for proof of the type.
    const char* name = reinterpret_cast<const char*>(&names_[section.sh_name]);
    for (const auto& [known, type] :
         {std::pair{".symtab", SHT_SYMTAB}, {".dynsym", SHT_DYNSYM}, {".strtab", SHT_STRTAB}, {".note", SHT_NOTE}}) {
      require_sound(std::strcmp(name, known) != 0 || static_cast<int>(section.sh_type) == type, "sections");
    }
    if (is_symbol_table(section)) check_symbols(section);
    if (section.sh_type == SHT_RELA) check_relocations(section);
    if (section.sh_type == SHT_NOTE) check_notes(bytes_at(section.sh_offset, section.sh_size));
  }

  // From version 3 on, the header gives a code object's version. Before, it may be one that is loaded in other ways.
  bool is_modern() const { return header_.e_ident[EI_ABIVERSION] != 0; }

  void check_symbols(const Elf64_Shdr& symbols) const {
    const ByteView names = string_table(symbols.sh_link);
    const std::vector<bool> names_descriptor = descriptor_names(names);
    for (const auto& symbol : table<Elf64_Sym>(symbols.sh_offset, symbols.sh_size)) {
      require_sound(symbol.st_name < names.size(), "names");
      const unsigned type = ELF64_ST_TYPE(symbol.st_info);
      const bool is_passed_over = is_modern() && ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
      if (type == kOldKernelSymbol) {
        check_kernel(symbol, kOldDescriptorSize);
      } else if (type == STT_OBJECT && !is_passed_over) {
        names_descriptor[symbol.st_name] ? check_kernel(symbol, kDescriptorSize) : check_variable(symbol);
      } else if (!is_modern() && symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS) {
        section_at(symbol.st_shndx);
      }
    }
  }

  // The loader reads a kernel's descriptor from the file, whatever size the symbol has.
  void check_kernel(const Elf64_Sym& symbol, uint64_t descriptor_size) const {
    const Elf64_Shdr& home = section_at(symbol.st_shndx);
    const Range range = Range::of(home.sh_addr, home.sh_size);
    require_sound(home.sh_type == SHT_PROGBITS && loaded_.contains(range) &&
                      range.contains(Range::of(symbol.st_value, std::max(symbol.st_size, descriptor_size))),
                  "symbols");
  }

  // A variable whose section lies outside the block, as an empty one may, gets a null address.
  void check_variable(const Elf64_Sym& symbol) const {
    const bool has_address = Range::of(loaded_.begin, loaded_.end).contains(section_at(symbol.st_shndx).sh_addr);
    require_sound(!has_address || loaded_.contains(Range::of(symbol.st_value, symbol.st_size)), "symbols");
  }

  void check_relocations(const Elf64_Shdr& relocations) const {
    const Elf64_Shdr& symbols = section_at(relocations.sh_link);
    require_sound(is_symbol_table(symbols), "relocations");
    for (const auto& relocation : table<Elf64_Rela>(relocations.sh_offset, relocations.sh_size)) {
      const uint64_t symbol_at = ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym);
      require_sound(symbol_at < symbols.sh_size, "relocations");
      const auto symbol = value_at<Elf64_Sym>(file_, symbols.sh_offset + symbol_at);
      if (relocations.sh_info == 0) {
        check_dynamic_relocation(relocation, symbol);
      } else {
        check_static_relocation(relocation, symbol, section_at(relocations.sh_info));
      }
    }
  }

  void check_dynamic_relocation(const Elf64_Rela& relocation, const Elf64_Sym& symbol) const {
    const unsigned type = ELF64_R_TYPE(relocation.r_info);
    const Range place = Range::of(relocation.r_offset, type == kAbsolute64 || type == kRelative64 ? 8 : 4);
    const bool is_external = ELF64_ST_TYPE(symbol.st_info) == STT_NOTYPE;
    require_sound(loaded_.contains(place) && (is_external || loaded_.contains(symbol.st_value)), "relocations");
  }

  // The linker may leave these in. ROCr 5 applies the first few types, as code objects of version 1 meant them.
  void check_static_relocation(const Elf64_Rela& relocation, const Elf64_Sym& symbol, const Elf64_Shdr& target) const {
    const unsigned type = ELF64_R_TYPE(relocation.r_info);
    const bool is_applied = (type != 0 && type <= kAbsolute64) || ELF64_ST_TYPE(symbol.st_info) == kOldMetadataSymbol;
    if (!is_applied || (target.sh_flags & SHF_ALLOC) == 0) return;
    section_at(symbol.st_shndx);
    const Range place = Range::of(target.sh_addr + relocation.r_offset, type < kAbsolute64 ? 4 : 8);
    require_sound(loaded_.contains(target.sh_addr) && loaded_.contains(place), "relocations");
  }

  static void check_notes(ByteView notes) {
    while (!notes.empty()) {
      const auto note = value_at<Elf64_Nhdr>(notes);
      const uint64_t size = sizeof note + align_up(note.n_namesz, 4) + note.n_descsz;
      require_sound(size <= notes.size(), "notes");
      notes = notes.subspan(std::min(align_up(size, 4), notes.size()));
    }
  }

  ByteView file_;
  Elf64_Ehdr header_;
  Range loaded_;
  std::vector<Elf64_Shdr> sections_;
  ByteView names_;
};

}  // namespace

uint64_t require_loadable(ByteView elf) { return RawElf(elf).check(); }

}  // namespace hsarr::replay

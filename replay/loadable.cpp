#include "replay/loadable.h"

#include <elf.h>

#include "format/range.h"
#include "replay/malformed.h"

namespace hsarr::replay {
namespace {

void require_sound(bool condition, const char* part) {
  if (!condition) throw malformed("has a code object with unsound {}", part);
}

bool is_symbol_table(const Elf64_Shdr& section) {
  return section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM;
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

  void check_symbols(const Elf64_Shdr& symbols) const {
    const ByteView names = string_table(symbols.sh_link);
    for (const auto& symbol : table<Elf64_Sym>(symbols.sh_offset, symbols.sh_size)) {
      require_sound(symbol.st_name < names.size(), "names");
      const unsigned type = ELF64_ST_TYPE(symbol.st_info);
      const bool is_data = type == STT_OBJECT || type == STT_COMMON || type == STT_LOOS;  // The last is an old kernel.
      if (symbol.st_shndx == SHN_UNDEF || (!is_data && symbol.st_shndx == SHN_ABS)) continue;
      const Elf64_Shdr& home = section_at(symbol.st_shndx);
      const Range range = Range::of(home.sh_addr, home.sh_size);
      const bool holds_data = home.sh_type == SHT_NOBITS || home.sh_type == SHT_PROGBITS;
      require_sound(!is_data || (holds_data && loaded_.contains(range) &&
                                 range.contains(Range::of(symbol.st_value, symbol.st_size))),
                    "symbols");
    }
  }

  void check_relocations(const Elf64_Shdr& relocations) const {
    const Elf64_Shdr& symbols = section_at(relocations.sh_link);
    require_sound(is_symbol_table(symbols), "relocations");
    // Dynamic ones name no section. The loader passes over those of a section that is not loaded.
    const Elf64_Shdr target =
        relocations.sh_info == 0 ? Elf64_Shdr{.sh_flags = SHF_ALLOC} : section_at(relocations.sh_info);
    for (const auto& relocation : table<Elf64_Rela>(relocations.sh_offset, relocations.sh_size)) {
      const uint64_t symbol_at = ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym);
      require_sound(symbol_at < symbols.sh_size, "relocations");
      if ((target.sh_flags & SHF_ALLOC) == 0) continue;
      constexpr unsigned kAbsolute64 = 3, kRelative64 = 13;
      const unsigned type = ELF64_R_TYPE(relocation.r_info);
      const Range place =
          Range::of(target.sh_addr + relocation.r_offset, type == kAbsolute64 || type == kRelative64 ? 8 : 4);
      const auto symbol = value_at<Elf64_Sym>(file_, symbols.sh_offset + symbol_at);
      const bool is_external = ELF64_ST_TYPE(symbol.st_info) == STT_NOTYPE;
      require_sound(loaded_.contains(place) && (is_external || loaded_.contains(symbol.st_value)), "relocations");
    }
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

#include "analysis/reduce/code_scrubber.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "analysis/wording.h"
#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

constexpr uint8_t kIllegalCode = 0xff;  // No GPU has an encoding that is all ones.
constexpr uint64_t kKernelDescriptorSize = 64;
constexpr uint32_t kMetadataNoteType = 32;
constexpr size_t kLongestName = 64 * kKiB;

// Any other may be named after a kernel, or by the program.
constexpr std::string_view kUsualSections[] = {
    ".bss",        ".data", ".data.rel.ro", ".dynamic", ".dynstr",   ".dynsym", ".fini_array", ".got",
    ".init_array", ".note", ".rela.dyn",    ".rodata",  ".shstrtab", ".strtab", ".symtab",     ".text"};

bool is_loaded(const Elf64_Shdr& section) { return (section.sh_flags & SHF_ALLOC) != 0; }
bool holds_code(const Elf64_Shdr& section) { return (section.sh_flags & SHF_EXECINSTR) != 0; }
bool holds_symbols(const Elf64_Shdr& section) { return section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM; }
bool holds_relocations(const Elf64_Shdr& section) { return section.sh_type == SHT_RELA && section.sh_info == 0; }

// Code, constants or the first values of variables.
bool holds_contents(const Elf64_Shdr& section) {
  const uint32_t type = section.sh_type;
  return is_loaded(section) && (type == SHT_PROGBITS || type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY);
}

bool is_needed_for_loading(const Elf64_Shdr& section) {
  const uint32_t type = section.sh_type;
  return holds_contents(section) || holds_symbols(section) || holds_relocations(section) || type == SHT_NULL ||
         type == SHT_STRTAB || type == SHT_NOTE || type == SHT_DYNAMIC || type == SHT_NOBITS;
}

Range addresses_of(const Elf64_Shdr& section) { return Range::of(section.sh_addr, section.sh_size); }
uint8_t blank_of(const Elf64_Shdr& section) { return holds_code(section) ? kIllegalCode : 0; }

bool is_blank(const Elf64_Shdr& section, ByteView bytes) {
  return std::ranges::all_of(bytes, [blank = blank_of(section)](uint8_t byte) { return byte == blank; });
}

nlohmann::json metadata_of(const Kernel& kernel) {
  nlohmann::json arguments = nlohmann::json::array();
  for (const KernelArgument& argument : kernel.arguments) {
    arguments.push_back({{".offset", argument.offset}, {".size", argument.size}, {".value_kind", argument.kind}});
  }
  return {{".name", kernel.symbol},
          {".symbol", kernel.symbol + ".kd"},
          {".args", arguments},
          {".kernarg_segment_size", kernel.kernarg_size},
          {".kernarg_segment_align", 16},  // What ROCr takes it to be.
          {".group_segment_fixed_size", kernel.group_segment_size},
          {".private_segment_fixed_size", kernel.private_segment_size},
          {".wavefront_size", kernel.wave_size},
          {".sgpr_count", kernel.scalar_registers},
          {".vgpr_count", kernel.vector_registers},
          {".max_flat_workgroup_size", kernel.max_workgroup_size}};
}

Bytes metadata_note(const CodeObject& code, const std::set<uint64_t>& descriptors) {
  nlohmann::json metadata{{"amdhsa.kernels", nlohmann::json::array()},
                          {"amdhsa.version", {1, std::clamp(code.version(), 3U, 5U) - 3}}};
  if (!code.target().empty()) metadata["amdhsa.target"] = code.target();
  for (const uint64_t descriptor : descriptors) {
    const Kernel* kernel = code.kernel_at(descriptor);
    if (kernel && kernel->has_metadata) metadata["amdhsa.kernels"].push_back(metadata_of(*kernel));
  }
  const Bytes packed = nlohmann::json::to_msgpack(metadata);
  Bytes note;
  append(note, bytes_of(Elf64_Nhdr{sizeof "AMDGPU", static_cast<uint32_t>(packed.size()), kMetadataNoteType}));
  append(note, bytes_of("AMDGPU\0"));
  append(note, packed);
  note.resize(align_up(note.size(), 4));
  return note;
}

}  // namespace

template <typename Entry>
std::vector<Entry> CodeScrubber::entries_of(const Elf64_Shdr& section) const {
  const ByteView bytes = bytes_in(section);
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  for (size_t i = 0; i < entries.size(); ++i) entries[i] = value_at<Entry>(bytes, i * sizeof(Entry));
  return entries;
}

// The new file, while it is made. Everything stays at its offset, and tables only shrink.
class CodeScrubber::Copy {
 public:
  Copy(const CodeScrubber& from, const RangeSet& removed, const Names& imported)
      : from_(from), removed_(removed), imported_(imported), elf_(from.elf_.size()), sections_(from.sections_) {}

  Bytes make() {
    for (Elf64_Shdr& section : sections_) {
      if (!is_needed_for_loading(section)) section = {.sh_type = SHT_PROGBITS};
      if (holds_contents(section)) copy_contents(section);
      if (section.sh_type == SHT_DYNAMIC) copy_dynamic_entries(section);
    }
    for (uint32_t index = 0; index < sections_.size(); ++index) {
      if (holds_symbols(sections_[index])) copy_symbols(index);
    }
    write_notes();
    write_headers();
    return std::move(elf_);
  }

 private:
  void put(uint64_t offset, ByteView bytes) {
    if (offset > elf_.size() || bytes.size() > elf_.size() - offset)
      throw Error("a code object's tables lie outside it");
    copy_bytes(bytes, elf_.data() + offset);
  }

  template <typename Entry>
  void put_table(Elf64_Shdr& section, const std::vector<Entry>& entries) {
    section.sh_size = entries.size() * sizeof(Entry);
    put(section.sh_offset, {reinterpret_cast<const uint8_t*>(entries.data()), section.sh_size});
  }

  void copy_name(uint32_t table, uint32_t offset) {
    const std::string_view name = from_.name_at(table, offset);
    if (name.empty()) return;
    put(from_.sections_[table].sh_offset + offset, {reinterpret_cast<const uint8_t*>(name.data()), name.size()});
  }

  void copy_contents(const Elf64_Shdr& section) {
    put(section.sh_offset, from_.bytes_in(section));
    for (const Range range : removed_.within(addresses_of(section))) {
      std::fill_n(&elf_[section.sh_offset + (range.begin - section.sh_addr)], range.size(), blank_of(section));
    }
  }

  void copy_dynamic_entries(Elf64_Shdr section) {
    auto entries = from_.entries_of<Elf64_Dyn>(section);
    std::erase_if(entries, [](const Elf64_Dyn& entry) { return entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH; });
    put_table(section, entries);  // The zeros after them end the table.
  }

  bool stays(const Elf64_Rela& relocation) const { return !removed_.overlaps(Range::of(relocation.r_offset, 1)); }

  bool names_what_stays(const Elf64_Sym& symbol) const {
    if (symbol.st_shndx >= sections_.size() || !holds_contents(sections_[symbol.st_shndx])) return false;
    if (symbol.st_info == ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE)) return false;  // A label.
    const Elf64_Shdr& home = sections_[symbol.st_shndx];
    const Range range = Range::of(symbol.st_value, std::max<uint64_t>(symbol.st_size, 1)) & addresses_of(home);
    if (range.empty()) return false;
    const auto is_kept = [&](Range place) { return !removed_.overlaps(place); };
    if (from_.kernel_bytes_.overlaps(range)) return false;  // Kernels are kept by name, and their aliases go.
    return std::ranges::any_of(from_.relocated_.within(range), is_kept) ||
           !is_blank(home, ByteView(elf_).subspan(home.sh_offset + (range.begin - home.sh_addr), range.size()));
  }

  // With the relocations that refer to them.
  void copy_symbols(uint32_t index) {
    Elf64_Shdr& table = sections_[index];
    std::vector<std::pair<Elf64_Shdr*, std::vector<Elf64_Rela>>> users;
    std::set<uint64_t> referred_to;
    for (Elf64_Shdr& section : sections_) {
      if (!holds_relocations(section) || section.sh_link != index) continue;
      auto& relocations = users.emplace_back(&section, from_.entries_of<Elf64_Rela>(section)).second;
      std::erase_if(relocations, [&](const Elf64_Rela& relocation) { return !stays(relocation); });
      for (const Elf64_Rela& relocation : relocations) referred_to.insert(ELF64_R_SYM(relocation.r_info));
    }

    std::vector<std::pair<uint64_t, Elf64_Sym>> kept{{}};
    const auto symbols = from_.entries_of<Elf64_Sym>(table);
    for (uint64_t number = 1; number < symbols.size(); ++number) {
      Elf64_Sym symbol = symbols[number];
      const std::string name(from_.name_at(table.sh_link, symbol.st_name));
      const bool keeps_name = symbol.st_shndx == SHN_UNDEF ? referred_to.contains(number)
                                                           : from_.kernel_symbols_.contains(name) ||
                                                                 imported_.contains(name) || names_what_stays(symbol);
      if (keeps_name) {
        copy_name(table.sh_link, symbol.st_name);
      } else {
        symbol.st_name = 0;
        symbol.st_info = ELF64_ST_INFO(STB_LOCAL, ELF64_ST_TYPE(symbol.st_info));
      }
      if (keeps_name || referred_to.contains(number)) kept.emplace_back(number, symbol);
    }
    const auto is_local = [](const auto& entry) { return ELF64_ST_BIND(entry.second.st_info) == STB_LOCAL; };
    table.sh_info = std::stable_partition(kept.begin(), kept.end(), is_local) - kept.begin();

    std::vector<Elf64_Sym> written;
    std::map<uint64_t, uint64_t> new_numbers;
    for (const auto& [number, symbol] : kept) {
      new_numbers[number] = written.size();
      written.push_back(symbol);
    }
    if (!symbols.empty()) put_table(table, written);
    for (auto& [section, relocations] : users) {
      for (Elf64_Rela& relocation : relocations) {
        relocation.r_info = ELF64_R_INFO(new_numbers[ELF64_R_SYM(relocation.r_info)], ELF64_R_TYPE(relocation.r_info));
      }
      put_table(*section, relocations);
      if (relocations.empty()) *section = {.sh_type = SHT_PROGBITS};
    }
  }

  // Into the first section that has room.
  void write_notes() {
    Bytes note = metadata_note(from_.code_, from_.dispatched_);
    for (Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_NOTE) continue;
      put_table(section, note.size() <= section.sh_size ? std::exchange(note, {}) : Bytes());
      if (section.sh_size != 0) notes_ = section;
    }
  }

  void write_headers() {
    const Elf64_Ehdr& header = from_.header_;
    put(0, bytes_of(header));
    for (uint64_t i = 0; i < header.e_phnum; ++i) {
      const uint64_t offset = header.e_phoff + i * sizeof(Elf64_Phdr);
      auto segment = value_at<Elf64_Phdr>(from_.elf_, offset);
      if (segment.p_type == PT_NOTE) {
        segment.p_filesz = segment.p_memsz = segment.p_offset == notes_.sh_offset ? notes_.sh_size : 0;
      }
      put(offset, bytes_of(segment));
    }
    for (uint64_t i = 0; i < sections_.size(); ++i) {
      uint32_t& name = sections_[i].sh_name;
      if (std::ranges::count(kUsualSections, from_.name_at(header.e_shstrndx, name)) == 0) name = 0;
      copy_name(header.e_shstrndx, name);
      put(header.e_shoff + i * sizeof(Elf64_Shdr), bytes_of(sections_[i]));
    }
  }

  const CodeScrubber& from_;
  const RangeSet& removed_;
  const Names& imported_;
  Bytes elf_;
  std::vector<Elf64_Shdr> sections_;
  Elf64_Shdr notes_{};
};

CodeScrubber::CodeScrubber(Bytes elf, std::set<uint64_t> dispatched)
    : elf_(std::move(elf)), code_(elf_), dispatched_(std::move(dispatched)), header_(value_at<Elf64_Ehdr>(elf_)) {
  sections_ = entries_of<Elf64_Shdr>({.sh_offset = header_.e_shoff, .sh_size = header_.e_shnum * sizeof(Elf64_Shdr)});
  uint64_t total = 0;
  for (const Elf64_Shdr& section : sections_) {
    if ((total += bytes_in(section).size()) > elf_.size()) throw Error("a code object's sections overlap");
    if (!holds_relocations(section)) continue;
    for (const auto& relocation : entries_of<Elf64_Rela>(section)) relocated_.add(Range::of(relocation.r_offset, 1));
  }
  for (const uint64_t descriptor : dispatched_) {
    kernel_bytes_.add(Range::of(descriptor, kKernelDescriptorSize));
    const Kernel* kernel = code_.kernel_at(descriptor);
    if (!kernel) continue;
    kernel_bytes_.add(Range::of(kernel->entry, kernel->code_size));
    kernel_symbols_.insert({kernel->symbol, kernel->symbol + ".kd"});
  }
}

ByteView CodeScrubber::bytes_in(const Elf64_Shdr& section) const {
  if (section.sh_type == SHT_NOBITS) return {};
  if (section.sh_offset > elf_.size() || section.sh_size > elf_.size() - section.sh_offset) {
    throw Error("a code object's section lies outside it");
  }
  return ByteView(elf_).subspan(section.sh_offset, section.sh_size);
}

ByteView CodeScrubber::bytes_in(const Elf64_Shdr& section, Range addresses) const {
  return bytes_in(section).subspan(addresses.begin - section.sh_addr, addresses.size());
}

std::string_view CodeScrubber::name_at(uint32_t table, uint32_t offset) const {
  const ByteView names = table < sections_.size() ? bytes_in(sections_[table]) : ByteView();
  if (offset >= names.size()) return {};
  const auto* name = reinterpret_cast<const char*>(&names[offset]);
  return {name, strnlen(name, std::min(names.size() - offset, kLongestName))};
}

std::vector<std::pair<Elf64_Sym, std::string_view>> CodeScrubber::named_symbols() const {
  std::vector<std::pair<Elf64_Sym, std::string_view>> named;
  for (const Elf64_Shdr& section : sections_) {
    if (!holds_symbols(section)) continue;
    for (const Elf64_Sym& symbol : entries_of<Elf64_Sym>(section)) {
      const std::string_view name = name_at(section.sh_link, symbol.st_name);
      if (!name.empty()) named.emplace_back(symbol, name);
    }
  }
  return named;
}

std::vector<Range> CodeScrubber::pieces(uint64_t size) const {
  std::set<uint64_t> edges{UINT64_MAX};
  const auto add_edges = [&](Range range) { edges.insert({range.begin, range.end}); };
  for (const CodeSymbol& function : code_.functions()) add_edges(Range::of(function.address, function.size));
  for (const CodeSymbol& variable : code_.variables()) add_edges(Range::of(variable.address, variable.size));
  std::ranges::for_each(kernel_bytes_.within(), add_edges);

  std::vector<Range> pieces;
  for (const Elf64_Shdr& section : sections_) {
    if (!holds_contents(section) || (holds_code(section) && size != kWholeSymbols)) continue;
    for (Range rest = addresses_of(section); !rest.empty();) {
      const Range part = rest & Range{rest.begin, *edges.upper_bound(rest.begin)};
      rest.begin = part.end;
      if (kernel_bytes_.overlaps(part)) continue;
      for_each_piece(part, size, part.begin, [&](Range piece) {
        if (relocated_.overlaps(piece) || !is_blank(section, bytes_in(section, piece))) pieces.push_back(piece);
      });
    }
  }
  return pieces;
}

Bytes CodeScrubber::without(const RangeSet& removed, const Names& imported) const {
  return Copy(*this, removed, imported).make();
}

CodeScrubber::Names CodeScrubber::imports() const {
  Names names;
  for (const auto& [symbol, name] : named_symbols()) {
    if (symbol.st_shndx == SHN_UNDEF) names.emplace(name);
  }
  return names;
}

std::vector<std::string> CodeScrubber::describe_rest() const {
  uint64_t code_size = 0;
  Bytes data;
  std::vector<std::string> other_sections;
  const std::vector<Range> all = pieces(kWholeSymbols);
  for (const Elf64_Shdr& section : sections_) {
    if (!is_needed_for_loading(section) && section.sh_size != 0) {
      other_sections.push_back(printable(name_at(header_.e_shstrndx, section.sh_name)));
    }
    if (!holds_contents(section)) continue;
    for (const Range piece : all) {
      if (!addresses_of(section).contains(piece)) continue;
      holds_code(section) ? void(code_size += piece.size()) : append(data, bytes_in(section, piece));
    }
  }
  Names names;
  for (const auto& [symbol, name] : named_symbols()) {
    if (!kernel_symbols_.contains(std::string(name))) names.insert(printable(demangle(std::string(name))));
  }

  std::vector<std::string> lines;
  if (code_size != 0) lines.push_back(fmt::format("{} of other code", counted(code_size, "byte")));
  if (!all_zero(data)) lines.push_back(describe_data(data, "of constants and variables"));
  if (!names.empty()) lines.push_back(fmt::format("the names {}", fmt::join(names, "; ")));
  if (!other_sections.empty()) {
    lines.push_back(fmt::format("all of its metadata, and the sections {}", fmt::join(other_sections, " ")));
  }
  return lines;
}

std::string describe_data(ByteView data, std::string_view what) {
  constexpr size_t kShortestText = 4;
  std::vector<std::string> texts;
  const auto is_text = [](uint8_t byte) { return (byte >= ' ' && byte <= '~') || byte == '\n'; };
  for (auto begin = data.begin(); (begin = std::find_if(begin, data.end(), is_text)) != data.end();) {
    const auto end = std::find_if_not(begin, data.end(), is_text);
    if (end - begin >= std::ptrdiff_t{kShortestText}) texts.push_back('"' + printable(std::string(begin, end)) + '"');
    begin = end;
  }
  return fmt::format("{} {}{}{}", counted(data.size() - std::ranges::count(data, 0), "byte"), what,
                     texts.empty() ? "" : ", with the text ", fmt::join(texts, ", "));
}

}  // namespace hsarr::analysis

#include "hsa/code_object.h"

#include <gelf.h>

#include <memory>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>
#include <unordered_map>

#include "base/text.h"
#include "hsa/targets.h"
#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr uint32_t kMetadataNote = 32;

constexpr std::string_view kDescriptorSuffix = ".kd";

const msgpack::object* member(const msgpack::object& map, std::string_view key, msgpack::type::object_type type) {
  if (map.type != msgpack::type::MAP) return nullptr;
  for (const msgpack::object_kv& entry : std::span(map.via.map.ptr, map.via.map.size)) {
    if (entry.key.type == msgpack::type::STR && entry.val.type == type &&
        key == std::string_view(entry.key.via.str.ptr, entry.key.via.str.size)) {
      return &entry.val;
    }
  }
  return nullptr;
}

uint32_t number_member(const msgpack::object& map, std::string_view key) {
  const auto* found = member(map, key, msgpack::type::POSITIVE_INTEGER);
  return found ? found->via.u64 : 0;
}

std::string text_member(const msgpack::object& map, std::string_view key) {
  const auto* found = member(map, key, msgpack::type::STR);
  return found ? std::string(found->via.str.ptr, found->via.str.size) : "";
}

std::span<const msgpack::object> list_member(const msgpack::object& map, std::string_view key) {
  const auto* found = member(map, key, msgpack::type::ARRAY);
  return found ? std::span(found->via.array.ptr, found->via.array.size) : std::span<msgpack::object>();
}

ByteView clamped(ByteView bytes, uint64_t offset, uint64_t size) {
  return offset < bytes.size() ? bytes.subspan(offset, std::min(size, bytes.size() - offset)) : ByteView{};
}

std::string_view as_text(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

bool is_gpu_elf(ByteView file) {
  return as_text(file).starts_with(ELFMAG) && value_at<Elf64_Ehdr>(file).e_machine == EM_AMDGPU;
}

// A code object that was linked from several objects has a note from each.
void add_metadata_notes(Elf_Data* section, std::vector<ByteView>& notes) {
  GElf_Nhdr header;
  size_t name = 0;
  size_t description = 0;
  for (size_t offset = 0; (offset = gelf_getnote(section, offset, &header, &name, &description)) != 0;) {
    if (header.n_type != kMetadataNote) continue;
    notes.emplace_back(static_cast<uint8_t*>(section->d_buf) + description, header.n_descsz);
  }
}

// Nil for a malformed note, since ROCr loads such a code object too. The result's text points into the note.
msgpack::object_handle unpack_note(ByteView note) {
  try {
    // Parsed first without building anything, since a claimed length would be allocated before its items are read.
    const std::string_view text = as_text(note);
    msgpack::null_visitor nothing;
    if (!msgpack::parse(text.data(), text.size(), nothing)) return {};
    const msgpack::unpack_limit limit(note.size(), note.size(), note.size(), note.size(), note.size(), 16);
    const auto leave_in_place = [](msgpack::type::object_type, size_t, void*) { return true; };
    return msgpack::unpack(text.data(), text.size(), leave_in_place, nullptr, limit);
  } catch (const msgpack::unpack_error&) {
    return {};
  }
}

void describe_kernel(const msgpack::object& metadata, Kernel& kernel) {
  kernel.has_metadata = true;
  const uint32_t kernarg_size = number_member(metadata, ".kernarg_segment_size");
  kernel.hand_written |= kernel.kernarg_size == 0 && kernarg_size != 0;
  kernel.kernarg_size = std::max(kernel.kernarg_size, kernarg_size);
  kernel.scalar_registers = number_member(metadata, ".sgpr_count");
  kernel.vector_registers = number_member(metadata, ".vgpr_count");
  kernel.max_workgroup_size = number_member(metadata, ".max_flat_workgroup_size");
  const std::span arguments = list_member(metadata, ".args");
  kernel.arguments.reserve(arguments.size());
  for (const msgpack::object& argument : arguments) {
    kernel.arguments.push_back({text_member(argument, ".name"), text_member(argument, ".value_kind"),
                                number_member(argument, ".offset"), number_member(argument, ".size")});
    kernel.calls_host |= kernel.arguments.back().kind == std::string_view("hidden_hostcall_buffer");
  }
}

// The linker pads code with zeros, and the assembler with s_nop or s_code_end. No function ends in one of those.
size_t size_without_padding(ByteView code) {
  constexpr uint32_t kNop = 0xbf80'0000, kCodeEnd = 0xbf9f'0000;
  constexpr size_t kMostPadding = 2 * kPageSize;
  size_t size = align_down(code.size(), 4);
  for (; size != 0 && code.size() - size < kMostPadding; size -= 4) {
    const auto word = value_at<uint32_t>(code, size - 4);
    if (word != 0 && word != kNop && word != kCodeEnd) break;
  }
  return size;
}

}  // namespace

std::string Kernel::name() const { return printable(demangle(symbol)); }

CodeObject::CodeObject(ByteView elf) {
  elf_version(EV_CURRENT);
  // libelf only reads an image that it is not asked to update.
  auto* image = const_cast<char*>(as_text(elf).data());
  const std::unique_ptr<Elf, decltype(&elf_end)> file(is_gpu_elf(elf) ? elf_memory(image, elf.size()) : nullptr,
                                                      &elf_end);
  if (!file) throw Error("not an AMD GPU code object");
  version_ = elf[EI_ABIVERSION] + 2;

  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(file.get(), i, &segment); ++i) {
    if (segment.p_type == PT_LOAD) segments_.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz});
  }

  // A file that repeats a section must not multiply the work.
  std::map<uint32_t, Elf_Scn*> first_of_type;
  uint64_t unread = elf.size();
  std::vector<ByteView> notes;
  std::vector<Range> code_sections;
  GElf_Shdr header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.get(), section)) && gelf_getshdr(section, &header);) {
    first_of_type.emplace(header.sh_type, section);
    if (header.sh_type == SHT_PROGBITS && header.sh_flags == SHF_ALLOC) read_only_size_ += header.sh_size;
    if ((header.sh_flags & SHF_EXECINSTR) != 0) code_sections.push_back(Range::of(header.sh_addr, header.sh_size));
    if (header.sh_type == SHT_NOTE && header.sh_size <= unread) {
      unread -= header.sh_size;
      add_metadata_notes(elf_getdata(section, nullptr), notes);
    }
  }

  std::vector<CodeSymbol> descriptors;
  Elf_Scn* table = first_of_type[SHT_SYMTAB] ? first_of_type[SHT_SYMTAB] : first_of_type[SHT_DYNSYM];
  Elf_Data* symbols = gelf_getshdr(table, &header) ? elf_getdata(table, nullptr) : nullptr;
  GElf_Sym symbol;
  size_t name_bytes = 0;
  for (int i = 0; gelf_getsym(symbols, i, &symbol); ++i) {
    const unsigned type = GELF_ST_TYPE(symbol.st_info);
    const bool is_label = symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_NOTYPE);  // rocBLAS has millions.
    const char* name = is_label ? nullptr : elf_strptr(file.get(), header.sh_link, symbol.st_name);
    if (!name || symbol.st_shndx == SHN_UNDEF) continue;
    CodeSymbol found{name, symbol.st_value, symbol.st_size};
    if ((name_bytes += found.name.size()) > 4 * elf.size()) throw Error("a code object's symbol names overlap");
    if (type == STT_FUNC) {
      functions_.push_back(std::move(found));
    } else if (found.name.ends_with(kDescriptorSuffix)) {
      descriptors.push_back(std::move(found));
    } else if (type == STT_OBJECT) {
      variables_.push_back(std::move(found));
    }
  }
  add_kernels(elf, descriptors);
  measure_unsized_code(elf, code_sections);
  read_metadata(notes);
}

void CodeObject::add_kernels(ByteView elf, const std::vector<CodeSymbol>& descriptors) {
  std::unordered_map<uint64_t, uint64_t> function_sizes;
  for (const CodeSymbol& function : functions_) {
    if (function.size != 0) function_sizes[function.address] = function.size;
  }

  for (const CodeSymbol& symbol : descriptors) {
    const ByteView descriptor = loaded_bytes(elf, symbol.address, 256);
    const bool legacy = !symbol.name.ends_with(kDescriptorSuffix);  // An amd_kernel_code_t.
    Kernel& kernel = kernels_[symbol.address];
    kernel.symbol = symbol.name.substr(0, symbol.name.size() - (legacy ? 0 : kDescriptorSuffix.size()));
    kernel.descriptor = symbol.address;
    kernel.entry = symbol.address + value_at<uint64_t>(descriptor, 16);
    kernel.code_size = legacy ? symbol.size - std::min<uint64_t>(symbol.size, 256) : function_sizes[kernel.entry];
    kernel.hand_written = kernel.code_size == 0;
    kernel.group_segment_size = value_at<uint32_t>(descriptor, legacy ? 64 : 0);
    kernel.private_segment_size = value_at<uint32_t>(descriptor, legacy ? 60 : 4);
    kernel.kernarg_size = value_at<uint32_t>(descriptor, legacy ? 72 : 8);
    kernel.wave_size = (value_at<uint16_t>(descriptor, 56) >> 10 & 1) != 0 ? 32 : 64;
  }
}

// Assembly with no .size directive leaves a symbol's size at 0. Its code then reaches to whatever comes next.
void CodeObject::measure_unsized_code(ByteView elf, const std::vector<Range>& code_sections) {
  std::vector<uint64_t> limits{UINT64_MAX};
  for (const Range section : code_sections) limits.push_back(section.end);
  for (const CodeSymbol& function : functions_) limits.push_back(function.address);
  for (const CodeSymbol& variable : variables_) limits.push_back(variable.address);
  for (const auto& [descriptor, kernel] : kernels_) limits.insert(limits.end(), {descriptor, kernel.entry});
  std::ranges::sort(limits);

  const auto measure = [&](uint64_t address, uint64_t& size) {
    if (size != 0 || address == UINT64_MAX) return;
    size = size_without_padding(loaded_bytes(elf, address, *std::ranges::upper_bound(limits, address) - address));
  };
  for (CodeSymbol& function : functions_) measure(function.address, function.size);
  for (auto& [descriptor, kernel] : kernels_) measure(kernel.entry, kernel.code_size);
}

void CodeObject::read_metadata(const std::vector<ByteView>& notes) {
  std::unordered_map<std::string, Kernel*> by_symbol;
  for (auto& [address, kernel] : kernels_) by_symbol[kernel.symbol + std::string(kDescriptorSuffix)] = &kernel;
  for (const ByteView note : notes) {
    const msgpack::object_handle metadata = unpack_note(note);
    if (target_.empty()) target_ = text_member(*metadata, "amdhsa.target");
    for (const msgpack::object& entry : list_member(*metadata, "amdhsa.kernels")) {
      Kernel* kernel = by_symbol[text_member(entry, ".symbol")];
      if (kernel && !kernel->has_metadata) describe_kernel(entry, *kernel);
    }
  }
}

const Kernel* CodeObject::kernel_at(uint64_t descriptor) const {
  const auto found = kernels_.find(descriptor);
  return found == kernels_.end() ? nullptr : &found->second;
}

ByteView CodeObject::loaded_bytes(ByteView elf, uint64_t address, uint64_t size) const {
  for (const Segment& segment : segments_) {
    if (address - segment.address < segment.size) {
      return clamped(clamped(elf, segment.offset, segment.size), address - segment.address, size);
    }
  }
  return {};
}

std::string_view processor_of(std::string_view isa) {
  const size_t begin = isa.find("gfx");
  return begin == isa.npos ? isa : isa.substr(begin, isa.find(':', begin) - begin);
}

std::vector<ByteView> code_objects_in(ByteView file, std::string_view isa) {
  if (is_gpu_elf(file)) return {file};

  // An entry suits if it runs on this processor and asks for no feature the other way round.
  const auto suits = [&](std::string_view target) {
    const std::vector<std::string_view> parts = split(target, ":");
    return runs_on(processor_of(target), processor_of(isa)) &&
           std::all_of(parts.begin() + 1, parts.end(), [&](auto feature) { return isa.find(feature) != isa.npos; });
  };
  constexpr std::string_view kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  std::vector<ByteView> found;
  for (size_t start = 0; (start = as_text(file).find(kMagic, start)) != std::string_view::npos; ++start) {
    const ByteView bundle = file.subspan(start);
    const auto count = std::min<uint64_t>(value_at<uint64_t>(bundle, kMagic.size()), 256);
    size_t at = kMagic.size() + 8;
    std::vector<ByteView> own, generic;
    for (uint64_t i = 0; i < count && at < bundle.size(); ++i) {
      const auto [offset, size, name_size] = value_at<std::array<uint64_t, 3>>(bundle, at);
      const std::string_view target = as_text(clamped(bundle, at + 24, std::min<uint64_t>(name_size, 256)));
      const ByteView entry = clamped(bundle, offset, size);
      if (!target.empty() && suits(target) && is_gpu_elf(entry))
        (processor_of(target) == processor_of(isa) ? own : generic).push_back(entry);
      at += 24 + target.size();
    }
    std::ranges::copy(own.empty() ? generic : own, std::back_inserter(found));
  }
  return found;
}

}  // namespace hsarr

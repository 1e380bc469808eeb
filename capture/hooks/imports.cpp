#include "capture/hooks/imports.h"

#include <link.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <span>

#include "base/range.h"

namespace hsarr::capture {
namespace {

const ElfW(Phdr) * segment_of(const dl_phdr_info& object, ElfW(Word) type) {
  const std::span segments(object.dlpi_phdr, object.dlpi_phnum);
  const auto found = std::ranges::find(segments, type, &ElfW(Phdr)::p_type);
  return found == segments.end() ? nullptr : &*found;
}

Range read_only_pages_of(const dl_phdr_info& object) {
  const ElfW(Phdr)* relro = segment_of(object, PT_GNU_RELRO);
  if (!relro) return {};
  const uint64_t start = object.dlpi_addr + relro->p_vaddr;
  return {align_down(start, kPageSize), align_down(start + relro->p_memsz, kPageSize)};
}

void visit_imports(const dl_phdr_info& object, const std::function<void(const Import&)>& visit) {
  const ElfW(Phdr)* dynamic = segment_of(object, PT_DYNAMIC);
  if (!dynamic) return;
  std::array<uint64_t, DT_NUM> values{};  // The loader has made the addresses among them absolute.
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag > 0 && entry->d_tag < DT_NUM) values.at(entry->d_tag) = entry->d_un.d_val;
  }
  const Range read_only = read_only_pages_of(object);
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    if (values.at(table) < object.dlpi_addr) continue;
    for (const ElfW(Rela) & relocation :
         std::span(reinterpret_cast<const ElfW(Rela)*>(values.at(table)), values.at(size) / sizeof(ElfW(Rela)))) {
      const uint64_t type = ELF64_R_TYPE(relocation.r_info), slot = object.dlpi_addr + relocation.r_offset;
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const ElfW(Sym)& symbol = reinterpret_cast<const ElfW(Sym)*>(values[DT_SYMTAB])[ELF64_R_SYM(relocation.r_info)];
      visit({reinterpret_cast<const char*>(values[DT_STRTAB]) + symbol.st_name, slot,
             type == R_X86_64_JUMP_SLOT && (symbol.st_shndx != SHN_UNDEF || symbol.st_value == 0),
             read_only.contains(slot)});
    }
  }
}

}  // namespace

void Import::redirect(uint64_t function) const {
  void* page = reinterpret_cast<void*>(align_down(slot, kPageSize));
  if (is_read_only && mprotect(page, kPageSize, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*reinterpret_cast<uint64_t*>(slot)).store(function);
  if (is_read_only) mprotect(page, kPageSize, PROT_READ);
}

void for_each_import(const std::function<bool(std::string_view path)>& is_wanted,
                     const std::function<void(const Import&)>& visit) {
  auto visit_object = [&](const dl_phdr_info& object) {
    if (is_wanted(object.dlpi_name)) visit_imports(object, visit);
  };
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* visitor) {
        (*static_cast<decltype(visit_object)*>(visitor))(*object);
        return 0;
      },
      &visit_object);
}

}  // namespace hsarr::capture

#include "capture/hooks/hip_copies.h"

#include <link.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <span>
#include <string_view>

namespace hsarr::capture {
namespace {

struct Copier {
  bool is_copying = false;
  Range buffer;  // Where its last copy faulted. More rows of a rectangle may follow, on pages that are then open.
};
thread_local Copier copier;

void (*tell_of_copy)(Range) = nullptr;

void* watched_memcpy(void* to, const void* from, size_t size) {
  copier.is_copying = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::memcpy(to, from, size);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  copier.is_copying = false;
  if (const Range stored = Range::of(reinterpret_cast<uint64_t>(to), size); stored.overlaps(copier.buffer))
    tell_of_copy(stored);
  return to;
}

const ElfW(Phdr) * segment_of(const dl_phdr_info& object, ElfW(Word) type) {
  const std::span segments(object.dlpi_phdr, object.dlpi_phnum);
  const auto found = std::ranges::find(segments, type, &ElfW(Phdr)::p_type);
  return found == segments.end() ? nullptr : &*found;
}

void redirect(const dl_phdr_info& object, uint64_t slot) {
  const ElfW(Phdr)* relro = segment_of(object, PT_GNU_RELRO);
  const uint64_t start = relro ? object.dlpi_addr + relro->p_vaddr : 0;
  const bool is_read_only =
      relro && slot >= align_down(start, kPageSize) && slot < align_down(start + relro->p_memsz, kPageSize);
  void* page = reinterpret_cast<void*>(align_down(slot, kPageSize));
  if (is_read_only && mprotect(page, kPageSize, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*reinterpret_cast<uint64_t*>(slot)).store(reinterpret_cast<uint64_t>(&watched_memcpy));
  if (is_read_only) mprotect(page, kPageSize, PROT_READ);
}

int redirect_memcpy_in(dl_phdr_info* object, size_t, void*) {
  const std::string_view name = object->dlpi_name;
  const ElfW(Phdr)* dynamic = segment_of(*object, PT_DYNAMIC);
  if (!dynamic || (name.find("libamdhip64") == name.npos && name.find("libamdocl") == name.npos)) return 0;
  std::array<uint64_t, DT_NUM> values{};  // The loader has made the addresses among them absolute.
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag > 0 && entry->d_tag < DT_NUM) values.at(entry->d_tag) = entry->d_un.d_val;
  }
  if (values[DT_JMPREL] < object->dlpi_addr) return 0;
  for (const ElfW(Rela) & call :
       std::span(reinterpret_cast<const ElfW(Rela)*>(values[DT_JMPREL]), values[DT_PLTRELSZ] / sizeof(ElfW(Rela)))) {
    const ElfW(Sym)& symbol = reinterpret_cast<const ElfW(Sym)*>(values[DT_SYMTAB])[ELF64_R_SYM(call.r_info)];
    if (std::string_view(reinterpret_cast<const char*>(values[DT_STRTAB]) + symbol.st_name) == "memcpy")
      redirect(*object, object->dlpi_addr + call.r_offset);
  }
  return 0;
}

}  // namespace

void watch_hip_copies(void (*on_copy_to_vram)(Range)) {
  tell_of_copy = on_copy_to_vram;
  dl_iterate_phdr(redirect_memcpy_in, nullptr);
}

bool claim_fault_for_copy(Range buffer) {
  if (copier.is_copying) copier.buffer = buffer;
  return copier.is_copying;
}

}  // namespace hsarr::capture

#include "emulator/queues/kernel_symbol.h"

#include <elf.h>

#include <algorithm>

namespace hsarr::emulator {
namespace {

constexpr uint64_t kEntryOffsetField = 16;  // In the kernel descriptor.
constexpr uint64_t kMaxDynamicEntries = 256;
constexpr uint64_t kMaxNameLength = 65536;

// A loaded image has its segments but no sections, which leaves libelf nothing to go by.
std::map<int64_t, uint64_t> dynamic_entries(uint64_t base, const Elf64_Ehdr& header, const PageTable& memory) {
  std::map<int64_t, uint64_t> entries;
  for (unsigned i = 0; i < header.e_phnum; ++i) {
    const auto segment = memory.read<Elf64_Phdr>(base + header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_DYNAMIC) continue;
    for (uint64_t j = 0; j < std::min(segment.p_memsz / sizeof(Elf64_Dyn), kMaxDynamicEntries); ++j) {
      const auto entry = memory.read<Elf64_Dyn>(base + segment.p_vaddr + j * sizeof(Elf64_Dyn));
      entries.emplace(entry.d_tag, entry.d_un.d_val);
    }
    break;
  }
  return entries;
}

std::string symbol_name(uint64_t base, const Elf64_Ehdr& header, uint64_t address, const PageTable& memory) {
  std::map<int64_t, uint64_t> dynamic = dynamic_entries(base, header, memory);
  if (!dynamic.contains(DT_HASH)) return {};
  const auto symbols = memory.read<uint32_t>(base + dynamic[DT_HASH] + sizeof(uint32_t));
  for (uint64_t i = 0; i < symbols; ++i) {
    const auto symbol = memory.read<Elf64_Sym>(base + dynamic[DT_SYMTAB] + i * sizeof(Elf64_Sym));
    if (base + symbol.st_value != address) continue;
    const std::span bytes = memory.reach(base + dynamic[DT_STRTAB] + symbol.st_name, kMaxNameLength, Access::read);
    const auto* text = reinterpret_cast<const char*>(bytes.data());
    return {text, strnlen(text, bytes.size())};
  }
  return {};
}

}  // namespace

Work with_kernel_symbol(Work work, const PageTable& memory) {
  const std::optional<isa::Mapping> image = memory.find(work.kernel_object);
  if (!image) return work;
  try {
    work.entry = work.kernel_object + memory.read<int64_t>(work.kernel_object + kEntryOffsetField);
    // ROCr gives each code object an allocation of its own.
    const auto header = memory.read<Elf64_Ehdr>(image->address);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return work;
    work.load_base = image->address;
    work.kernel = symbol_name(image->address, header, work.kernel_object, memory);
    if (work.kernel.ends_with(".kd")) work.kernel.resize(work.kernel.size() - 3);
    return work;
  } catch (const PageFault&) {
    return work;
  }
}

}  // namespace hsarr::emulator

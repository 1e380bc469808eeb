#pragma once

#include <link.h>

#include <cstdint>

namespace hsarr {

// A program or a library in this process.
struct LoadedObject {
  const char* path = nullptr;  // Empty for the program itself, and null for no object.
  uint64_t base = 0;           // What its symbols count from.
};

// Unlike dladdr, this does not wait for a library's constructor, which may be making an HSA call.
inline LoadedObject object_containing(uint64_t address) {
  struct Search {
    uint64_t address;
    LoadedObject found;
  } search{address};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) {
        auto& [wanted, found] = *static_cast<Search*>(data);
        for (const auto* segment = object->dlpi_phdr; segment != object->dlpi_phdr + object->dlpi_phnum; ++segment) {
          if (segment->p_type != PT_LOAD || wanted - object->dlpi_addr - segment->p_vaddr >= segment->p_memsz) continue;
          found = {object->dlpi_name, object->dlpi_addr};
          return 1;
        }
        return 0;
      },
      &search);
  return search.found;
}

}  // namespace hsarr

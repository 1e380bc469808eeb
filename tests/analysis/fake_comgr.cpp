// A comgr that knows only gfx90a and gfx9999, and calls every word "fake".

#include <cstdint>
#include <string_view>

namespace {

using Print = void (*)(const char*, void*);

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int amd_comgr_create_disassembly_info(const char* isa, void*, Print print, void*, Print* info) {
  *info = print;
  return std::string_view(isa).ends_with("gfx90a") || std::string_view(isa).ends_with("gfx9999") ? 0 : 1;
}

int amd_comgr_disassemble_instruction(Print info, uint64_t, void* data, uint64_t* size) {
  info("fake", data);
  *size = 4;
  return 0;
}

int amd_comgr_destroy_disassembly_info(Print) { return 0; }
}
#pragma GCC visibility pop

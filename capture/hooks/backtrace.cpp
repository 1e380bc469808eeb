#include "capture/hooks/backtrace.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <unwind.h>

#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/file.h"
#include "base/range.h"
#include "base/text.h"
#include "capture/preload/loaded_object.h"
#include "hsa/functions.h"

namespace hsarr::capture {
namespace {

constexpr size_t kMaxFrames = 64;
constexpr size_t kMaxNameLength = 900;

struct FunctionSymbol {
  Range range;
  std::string name;
};
using FunctionSymbols = std::map<uint64_t, FunctionSymbol>;

// From the file, since the dynamic linker knows only exported names, and asking it would take its lock inside ours.
FunctionSymbols read_function_symbols(const char* path) {
  FunctionSymbols functions;
  const File file(open(path, O_RDONLY | O_CLOEXEC));
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.descriptor(), ELF_C_READ_MMAP, nullptr), &elf_end);
  GElf_Shdr header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) && gelf_getshdr(section, &header);) {
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); ++i) {
      const char* name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
      if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) {
        functions[symbol.st_value] = {Range::of(symbol.st_value, symbol.st_size), name};
      }
    }
  }
  return functions;
}

// Nothing for a frame of the recorder.
std::string describe_frame(uint64_t address) {
  static auto& symbols_by_file = *new std::map<std::string, FunctionSymbols>;
  const LoadedObject object = object_containing(address);
  if (!object.path) return fmt::format("{:#x}\n", address);
  if (object.base == object_containing(as_word(&describe_frame)).base) return "";

  const bool is_program = *object.path == 0;
  const std::string path = is_program ? "/proc/self/exe" : object.path;
  const auto [symbols, is_new] = symbols_by_file.try_emplace(path);
  if (is_new) symbols->second = read_function_symbols(path.c_str());
  const uint64_t offset = address - object.base;
  const FunctionSymbol* function = find_containing(symbols->second, offset - 1);
  return fmt::format("{}+{:#x} {}\n", is_program ? program_invocation_short_name : basename(path.c_str()), offset,
                     function ? demangle(function->name).substr(0, kMaxNameLength) : "");
}

}  // namespace

ByteView backtrace() {
  static auto& lines = *new std::unordered_map<uint64_t, std::string>;
  static auto& text = *new std::string;
  std::vector<uint64_t> frames;
  frames.reserve(kMaxFrames);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* list) {
        auto& found = *static_cast<std::vector<uint64_t>*>(list);
        if (const uint64_t address = _Unwind_GetIP(context)) found.push_back(address);
        return found.size() < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  text.clear();
  for (const uint64_t address : frames) {
    const auto [line, is_new] = lines.try_emplace(address);
    if (is_new) line->second = describe_frame(address);
    text += line->second;
  }
  return {reinterpret_cast<const uint8_t*>(text.data()), std::min(text.size(), kBlockSize)};
}

}  // namespace hsarr::capture

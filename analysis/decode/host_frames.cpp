#include "analysis/decode/host_frames.h"

#include <fcntl.h>
#include <gelf.h>

#include "analysis/decode/own_line.h"
#include "analysis/decode/source_lines.h"
#include "base/file.h"
#include "base/text.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kLongestFunctionName = 900;

std::string function_at(Elf* elf, uint64_t address) {
  GElf_Shdr header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || address - symbol.st_value >= symbol.st_size) continue;
      if (const char* name = elf_strptr(elf, header.sh_link, symbol.st_name))
        return demangle(name).substr(0, kLongestFunctionName);
    }
  }
  return "";
}

}  // namespace

struct HostFrames::Object {
  explicit Object(const std::string& path) : file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}

  const File file;
  // Read and not mapped, since the file may be rebuilt while the program runs.
  const SourceLines lines{elf_begin(file.descriptor(), ELF_C_READ, nullptr)};
};

HostFrames::HostFrames() { elf_version(EV_CURRENT); }
HostFrames::~HostFrames() = default;

std::string HostFrames::describe(const std::string& path, uint64_t offset) {
  std::unique_ptr<Object>& object = objects_[path];
  if (!object) object = std::make_unique<Object>(path);
  const uint64_t call = offset - 1;
  const std::vector<std::string> source = object->lines.at(call, true);
  return function_at(object->lines.elf(), call) + (source.empty() ? "" : " at " + own_line(source));
}

}  // namespace hsarr::analysis

#include "analysis/decode/comgr.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <mutex>

#include "base/debug_log.h"
#include "base/text.h"
#include "hsa/targets.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

std::mutex comgr_folder_mutex;  // Any thread of the public library's host may set it.
std::filesystem::path comgr_folder;

std::filesystem::path preferred_comgr_folder() {
  const std::scoped_lock lock(comgr_folder_mutex);
  return comgr_folder;
}

// The one with no version is how PyTorch's wheels name theirs.
std::vector<std::filesystem::path> comgr_candidates() {
  std::vector<std::filesystem::path> folders{preferred_comgr_folder(), ""};
  if (const char* rocm = std::getenv("ROCM_PATH"); rocm && *rocm)
    folders.push_back(std::filesystem::path(rocm) / "lib");
  folders.emplace_back("/opt/rocm/lib");
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& folder : folders) {
    for (const char* version : {".3", ".2", ""}) files.push_back((folder / "libamd_comgr.so").concat(version));
  }
  return files;
}

// An older comgr may know only one of these. gfx940 was the forerunner of gfx942.
std::vector<std::string_view> processors_with_the_instructions_of(std::string_view processor) {
  const Target* own = find_target(processor);
  std::vector<std::string_view> names;
  for (const Target& target : kTargets) {
    if (own ? target.generation == own->generation : runs_on(processor, target.name)) names.push_back(target.name);
  }
  if (std::ranges::count(names, "gfx942") != 0) names.emplace_back("gfx940");
  return names;
}

template <typename Function>
bool find_in(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

struct InstructionDecoder::Job {
  ByteView code;
  uint64_t address;
  std::string text;
};

void prefer_comgr_in(const std::filesystem::path& folder) {
  const std::scoped_lock lock(comgr_folder_mutex);
  comgr_folder = folder;
}

InstructionDecoder::InstructionDecoder(std::string_view processor) {
  std::vector<void*> libraries;
  for (const std::filesystem::path& file : comgr_candidates()) {
    void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
      debug_log("comgr: {}", printable(dlerror()));
      continue;
    }
    if (start(library, processor)) return;
    libraries.push_back(library);
  }
  for (const std::string_view relative : processors_with_the_instructions_of(processor)) {
    if (std::ranges::any_of(libraries, [&](void* library) { return start(library, relative); })) return;
  }
  throw Error(fmt::format("{}; for disassembly, {}name the lib folder of a ROCm that knows {} with --runtime",
                          libraries.empty() ? "ROCm's comgr library is not installed" : "the comgr library is too old",
                          libraries.empty() ? "install libamd-comgr2, or " : "", printable(processor)));
}

InstructionDecoder::~InstructionDecoder() { destroy_(info_); }

bool InstructionDecoder::start(void* library, std::string_view processor) {
  const auto read = [](uint64_t from, char* to, uint64_t size, Job* job) -> uint64_t {
    const ByteView rest = job->code.subspan(std::min<uint64_t>(from - job->address, job->code.size()));
    return std::copy_n(rest.begin(), std::min<uint64_t>(size, rest.size()), to) - to;
  };
  const auto print = [](const char* text, Job* job) { job->text = text; };
  const auto print_target = [](uint64_t target, Job* job) { job->text += fmt::format(" ; to {:#x}", target); };
  int (*create)(const char* isa, decltype(+read), decltype(+print), decltype(+print_target), uint64_t* info) = nullptr;
  return find_in(library, "amd_comgr_create_disassembly_info", create) &&
         find_in(library, "amd_comgr_disassemble_instruction", disassemble_) &&
         find_in(library, "amd_comgr_destroy_disassembly_info", destroy_) &&
         create(fmt::format("amdgcn-amd-amdhsa--{}", processor).c_str(), read, print, print_target, &info_) == 0;
}

std::optional<Instruction> InstructionDecoder::decode(ByteView code, uint64_t address) const {
  Job job{code, address};
  uint64_t size = 0;
  if (disassemble_(info_, address, &job, &size) != 0) return std::nullopt;
  return Instruction{fmt::format("{}", fmt::join(split(job.text, " \t\n"), " ")), size};
}

}  // namespace hsarr::analysis

#include "capture/log/backtrace.h"

#include <fmt/core.h>
#include <unwind.h>

#include <filesystem>
#include <unordered_map>

#include "capture/preload/loaded_object.h"
#include "format/event.h"
#include "hsa/functions.h"

namespace hsarr::capture {
namespace {

constexpr size_t kMaxFrames = 64;

// Nothing for a frame of the recorder.
std::string line_for_frame(uint64_t address, const FrameDescriber& describe) {
  const LoadedObject object = object_containing(address);
  if (!object.path) return fmt::format("{:#x}\n", address);
  if (object.base == object_containing(as_word(&line_for_frame)).base) return "";

  const bool is_program = *object.path == 0;
  std::error_code gone;
  const std::string path = std::filesystem::canonical(is_program ? "/proc/self/exe" : object.path, gone);
  const uint64_t offset = address - object.base;
  return fmt::format("{}+{:#x}{}\n", is_program ? program_invocation_short_name : basename(object.path), offset,
                     describe(path, offset));
}

}  // namespace

ByteView backtrace(const FrameDescriber& describe) {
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
    if (is_new) line->second = line_for_frame(address, describe);
    text += line->second;
  }
  return {reinterpret_cast<const uint8_t*>(text.data()), std::min(text.size(), kBlockSize)};
}

}  // namespace hsarr::capture

#include "analysis/decode/kernargs.h"

#include <fmt/core.h>

#include <cmath>

#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "base/text.h"

namespace hsarr::analysis {
namespace {

template <typename Integer, typename Float>
std::string number_text(ByteView bytes) {
  const auto real = value_at<Float>(bytes);
  const auto integer = value_at<Integer>(bytes);
  if (std::abs(real) >= 1e-12 && std::abs(real) <= 1e12) {
    return fmt::format("{} ({}{})", hex(value_at<uint64_t>(bytes)), real, real == std::trunc(real) ? ".0" : "");
  }
  return integer > INT64_C(1) << 40 ? hex(integer) : fmt::format("{}", integer);
}

bool is_pointer(const KernelArgument& argument) {
  const std::string_view kind = argument.kind;
  return argument.size == 8 && (kind.ends_with("_buffer") || kind.ends_with("queue") || kind.ends_with("_ptr") ||
                                kind == "image" || kind == "sampler" || kind.starts_with("hidden_heap"));
}

std::vector<DecodedArgument> decode_as_words(ByteView kernargs) {
  std::vector<DecodedArgument> words;
  for_each_piece(Range::of(0, kernargs.size()), 8, 0, [&](Range word) {
    words.push_back({.name = fmt::format("word{}", words.size()),
                     .offset = static_cast<uint32_t>(word.begin),
                     .bytes = kernargs.subspan(word.begin, word.size())});
  });
  return words;
}

}  // namespace

std::string DecodedArgument::value() const { return pointer ? hex(*pointer) : value_text(bytes); }

std::optional<uint64_t> DecodedArgument::address(const TraceState& state) const {
  const uint64_t word = bytes.size() == sizeof(uint64_t) ? value_at<uint64_t>(bytes) : 0;
  return state.buffer_at(word) || state.freed_buffer_at(word) ? word : pointer;
}

std::string value_text(ByteView bytes) {
  switch (bytes.size()) {
    case 1:
    case 2:
      return fmt::format("{}", value_at<uint16_t>(bytes));
    case 4:
      return number_text<int32_t, float>(bytes);
    case 8:
      return number_text<int64_t, double>(bytes);
    default:
      return "bytes " + hex(bytes);
  }
}

std::vector<DecodedArgument> decode_kernargs(const Kernel* kernel, ByteView kernargs) {
  if (!kernel || kernel->arguments.empty()) return decode_as_words(kernargs);
  std::vector<DecodedArgument> decoded;
  uint64_t end = 0;
  for (const KernelArgument& argument : kernel->arguments) {
    // Metadata whose arguments overlap could make a few bytes stand for any amount of text.
    if (argument.offset < end || argument.size == 0) break;
    end = uint64_t{argument.offset} + argument.size;
    if (end > kernargs.size()) break;
    if (argument.kind == "hidden_none") continue;

    const bool hidden = argument.kind.starts_with("hidden_");
    const std::string& name = hidden ? argument.kind : argument.name;
    const ByteView bytes = kernargs.subspan(argument.offset, argument.size);
    decoded.push_back({name.empty() ? fmt::format("arg{}", decoded.size()) : printable(name.substr(0, 256)), hidden,
                       argument.offset, bytes,
                       is_pointer(argument) ? std::optional(value_at<uint64_t>(bytes)) : std::nullopt});
  }
  return decoded;
}

std::vector<std::string> describe_kernargs(const TraceState& state, schema::Packet::Reader packet) {
  const Kernel* kernel = state.kernel_at(kernel_object_of(packet));
  std::vector<std::string> lines;
  for (const DecodedArgument& argument : decode_kernargs(kernel, view(packet.getKernargs()))) {
    if (argument.hidden) continue;
    std::string& line = lines.emplace_back(argument.name + " = " + argument.value());
    // Null and all ones are both used for "none".
    if (const uint64_t pointer = argument.address(state).value_or(0); pointer != 0 && pointer != UINT64_MAX) {
      line += fmt::format(" ({})", state.describe(pointer));
    }
    if (argument.bytes.size() <= sizeof(uint64_t)) continue;
    for_each_word(argument.bytes, sizeof(uint64_t), [&](uint64_t word, size_t offset) {
      if (!state.buffer_at(word) && !state.freed_buffer_at(word)) return;
      lines.push_back(fmt::format("{} at byte {} = {:#x} ({})", argument.name, offset, word, state.describe(word)));
    });
  }
  return lines;
}

}  // namespace hsarr::analysis

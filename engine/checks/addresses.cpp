#include "engine/checks/addresses.h"

#include <fmt/format.h>

#include "analysis/decode/kernargs.h"
#include "analysis/decode/packets.h"
#include "analysis/wording.h"

namespace hsarr::engine {
namespace {

using analysis::counted;
using analysis::OperationFacts;

const Buffer* present_or_freed(const TraceState& state, uint64_t address) {
  const Buffer* buffer = state.buffer_at(address);
  return buffer ? buffer : state.freed_buffer_at(address);
}

const Buffer* buffer_of(const TraceState& state, const isa::Pointer& pointer) {
  return present_or_freed(state, pointer.buffer);
}

std::string argument_at(const OperationFacts& facts, uint64_t offset) {
  for (const analysis::DecodedArgument& argument : analysis::decode_kernargs(facts.kernel(), facts.kernargs())) {
    if (offset - argument.offset >= argument.bytes.size()) continue;
    return argument.bytes.size() <= sizeof(uint64_t)
               ? argument.name
               : fmt::format("({} at byte {})", argument.name, offset - argument.offset);
  }
  return fmt::format("(the kernargs at byte {})", offset);
}

std::string with_offset(std::string_view name, int64_t offset) {
  return fmt::format("{} {} {}", name, offset < 0 ? '-' : '+', offset < 0 ? -static_cast<uint64_t>(offset) : offset);
}

std::string relative_to(const Buffer& buffer, uint64_t address) {
  const std::string name =
      buffer.describe() + (buffer.freed ? fmt::format(", which event {} freed", *buffer.freed) : "");
  if (address < buffer.range.begin)
    return fmt::format("{} before {}", counted(buffer.range.begin - address, "byte"), name);
  if (address >= buffer.range.end)
    return fmt::format("{} past the end of {}", counted(address - buffer.range.end, "byte"), name);
  return fmt::format("offset {} of {}", address - buffer.range.begin, name);
}

}  // namespace

void place_address(Finding& finding, const TraceState& state, uint64_t address) {
  finding.address = address;
  if (const Buffer* buffer = present_or_freed(state, address)) finding.buffer = buffer->range.begin;
}

std::string relate_address(Finding& finding, const OperationFacts& facts, uint64_t address,
                           const std::optional<isa::Pointer>& pointer) {
  const TraceState& state = facts.state();
  place_address(finding, state, address);
  std::string text = fmt::format("{:#x}, ", address);
  if (!pointer) return text + state.describe(address);
  if (pointer->kernarg_offset) {
    const auto& [argument, offset] =
        finding.detail.relative.emplace(argument_at(facts, *pointer->kernarg_offset), address - pointer->value);
    text += fmt::format("which is {}, ", with_offset(argument, offset));
  }
  const Buffer* origin = buffer_of(state, *pointer);
  if (!origin) return text + "a pointer to no buffer that the GPU was given";
  text += relative_to(*origin, address);
  if (!pointer->kernarg_offset && !origin->range.contains(address)) text += ", where its pointer led";
  const Buffer* reached = state.buffer_at(address);
  return reached && reached != origin ? fmt::format("{}, and in {}", text, reached->describe()) : text;
}

std::optional<std::string> overflow_in(const OperationFacts& facts, uint64_t address,
                                       const std::optional<isa::Pointer>& pointer) {
  std::vector<isa::Pointer> candidates;
  if (pointer) candidates.push_back(*pointer);
  for_each_word(pointer ? ByteView() : facts.kernargs(), sizeof(uint64_t),
                [&](uint64_t word, size_t offset) { candidates.push_back({word, offset, word}); });
  for (const isa::Pointer& candidate : candidates) {
    const Buffer* buffer = buffer_of(facts.state(), candidate);
    if (!buffer) continue;
    // An index of -1 that is taken as unsigned is just before its buffer.
    const Range near{buffer->range.begin - std::min(buffer->range.begin, kMiB), buffer->range.end};
    for (const uint64_t element : {1, 2, 4, 8, 16}) {
      const uint64_t distance = element << 32;
      const bool is_below = near.contains(address + distance);
      if (!is_below && !near.contains(address - distance)) continue;
      const uint64_t meant = is_below ? address + distance : address - distance;
      const std::string place = candidate.kernarg_offset ? with_offset(argument_at(facts, *candidate.kernarg_offset),
                                                                       static_cast<int64_t>(meant - candidate.value))
                                                         : relative_to(*buffer, meant);
      return fmt::format("that is exactly 2^32{} {} {}: a 32-bit overflow in the index",
                         element == 1 ? "" : fmt::format(" elements of {} bytes", element),
                         is_below ? "below" : "above", place);
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> freeing_event(const TraceState& state, uint64_t address,
                                      const std::optional<isa::Pointer>& pointer) {
  const Buffer* buffer = pointer ? buffer_of(state, *pointer) : present_or_freed(state, address);
  return buffer ? buffer->freed : std::nullopt;
}

std::map<uint64_t, std::vector<std::string>> stacks_of_frees(TraceReader& trace, const std::set<uint64_t>& events) {
  std::map<uint64_t, std::vector<std::string>> stacks;
  uint64_t number = 0;
  for (const Event event : trace.events()) {
    if (stacks.size() == events.size()) break;
    if (events.contains(number))
      stacks[number] = event.isFree() ? analysis::host_stack_of(trace, event.getStack()) : std::vector<std::string>();
    ++number;
  }
  return stacks;
}

}  // namespace hsarr::engine

#include "analysis/diff/facets.h"

#include <fmt/core.h>

#include "analysis/decode/kernargs.h"
#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "hsa/kernel_names.h"

namespace hsarr::analysis {
namespace {

// Where Linux puts a program's image and heap, and its mappings and stack.
bool looks_like_host_address(uint64_t word) {
  const uint64_t top = word >> 40;
  return top == 0x55 || top == 0x56 || top == 0x7e || top == 0x7f;
}

// Code finds a variable or a function by s_getpc_b64, then s_add_u32 and s_addc_u32 with the distance as literals.
// That distance changes whenever anything else in the code object does.
void clear_distances(std::span<uint32_t> words) {
  const auto is_getpc = [](uint32_t word) {
    const uint32_t opcode = word & 0xff80'ff00;
    return opcode == 0xbe80'1c00 || opcode == 0xbe80'1f00 || opcode == 0xbe80'4700;  // Of gfx9, gfx10 and gfx11.
  };
  for (size_t i = 0; i + 4 < words.size(); ++i) {
    if (is_getpc(words[i]) && (words[i + 1] & 0xff80'ff00) == 0x8000'ff00) words[i + 2] = words[i + 4] = 0;
  }
}

std::string code_text(const CodeObject& code, ByteView elf, const Kernel& kernel) {
  auto descriptor = value_at<std::array<uint64_t, 8>>(code.loaded_bytes(elf, kernel.descriptor, 64));
  descriptor[2] = 0;  // The distance to the code.
  const ByteView bytes = code.loaded_bytes(elf, kernel.entry, kernel.code_size);
  std::vector<uint32_t> words(bytes.size() / 4);
  for (size_t i = 0; i < words.size(); ++i) words[i] = value_at<uint32_t>(bytes, 4 * i);
  clear_distances(words);
  const uint64_t hash = checksum_of({reinterpret_cast<const uint8_t*>(words.data()), 4 * words.size()},
                                    checksum_of(bytes_of(descriptor)));
  return fmt::format("{} with the hash {:016x}", counted(bytes.size(), "byte"), hash);
}

// The metadata gives a small structure as it does a number, but a C++ kernel's name has the types.
std::set<uint32_t> class_arguments(const Kernel& kernel, std::string_view name) {
  constexpr std::string_view kNumbers[] = {"bool", "char", "int", "long", "double"};
  const std::vector<std::string_view> types = parameter_types(name);
  std::set<uint32_t> offsets;
  for (size_t i = 0; i < std::min(types.size(), kernel.arguments.size()); ++i) {
    const KernelArgument& argument = kernel.arguments[i];
    // One of two or four bytes is more likely a half or an enumeration.
    if (argument.kind != "by_value" || argument.size == 2 || argument.size == 4 || types[i].ends_with('*')) continue;
    const std::string_view last_word = types[i].substr(types[i].rfind(' ') + 1);
    if (std::ranges::count(kNumbers, last_word) == 0) offsets.insert(argument.offset);
  }
  return offsets;
}

const CodeSymbol* variable_at(const Buffer& buffer, uint64_t address) {
  if (!buffer.code) return nullptr;
  const auto holds = [&](const CodeSymbol& variable) {
    return Range::of(variable.address, variable.size).contains(address - buffer.range.begin);
  };
  const auto found = std::ranges::find_if(buffer.code->variables(), holds);
  return found == buffer.code->variables().end() ? nullptr : &*found;
}

}  // namespace

// Where any address of a program may lie, however widely the kernel scatters them.
bool may_be_upper_half_of_address(uint64_t bits) { return bits >= 0x5500 && bits <= 0x7fff; }

std::vector<FacetMismatch> mismatches_of(const std::vector<Facet>& of_a, const std::vector<Facet>& of_b,
                                         bool in_padding) {
  std::multimap<std::string_view, const Facet*> unpaired;
  for (const Facet& facet : of_b) unpaired.emplace(facet.name, &facet);
  std::vector<FacetMismatch> mismatches;
  for (const Facet& facet : of_a) {
    const auto other = unpaired.lower_bound(facet.name);
    if (facet.may_be_padding != in_padding || other == unpaired.end() || other->first != facet.name) continue;
    if (facet.value != other->second->value) mismatches.push_back({&facet, other->second});
    unpaired.erase(other);
  }
  return mismatches;
}

void WorkDescriber::apply(Event event) {
  files_.apply(event);
  if (event.isStart()) {
    size_t gpus = 0;
    for (const auto agent : event.getStart().getAgents()) {
      if (agent.getIsa().size() != 0) agent_numbers_[agent.getHandle()] = gpus++;
    }
  }
  if (event.isCreateQueue()) {
    agent_numbers_[event.getCreateQueue().getHandle()] = agent_numbers_[event.getCreateQueue().getAgent()];
  }
}

bool WorkDescriber::is_work(Event event) {
  if (event.isCopy())
    return event.getCopy().getSize() != 0 && event.getCopy().getKind() != schema::Copy::Kind::PREFETCH;
  if (!event.isPacket()) return false;
  const Packet packet = packet_of(event.getPacket());
  return !packet.is_barrier() && packet.kind() != Packet::Kind::pm4;
}

WorkDescription WorkDescriber::describe(Event work) {
  WorkDescription description;
  if (work.isCopy()) {
    describe_copy(work.getCopy(), description);
  } else {
    describe_packet(work.getPacket(), description);
  }
  return description;
}

std::optional<Region> WorkDescriber::region_at(uint64_t address) const {
  using Kind = schema::Allocation::Kind;
  const Buffer* buffer = state_.buffer_at(address);
  if (!buffer) return std::nullopt;
  if (const CodeSymbol* variable = variable_at(*buffer, address)) {
    return Region{std::hash<std::string>()(variable->name) | Region::kVariableIds, Region::Kind::variable,
                  Range::of(buffer->range.begin + variable->address, variable->size)};
  }
  const bool on_device = buffer->executable == 0 && (buffer->kind == Kind::DEVICE || buffer->kind == Kind::MAPPED);
  return Region{buffer->created + 1, on_device ? Region::Kind::device : Region::Kind::host, buffer->range};
}

std::string WorkDescriber::describe_place(uint64_t address) const {
  const Buffer* buffer = state_.buffer_at(address);
  // A runtime locks whole pages around the program's memory, wherever that happens to lie in them.
  if (!buffer || buffer->kind == schema::Allocation::Kind::LOCKED) return "host memory";
  const uint64_t offset = address - buffer->range.begin;
  if (const CodeSymbol* variable = variable_at(*buffer, address)) {
    return fmt::format("offset {} of {}", offset - variable->address, printable(demangle(variable->name)));
  }
  if (buffer->executable != 0) return "an address in a code object";
  return fmt::format("offset {} of a {}-byte {} buffer", offset, buffer->range.size(),
                     region_at(address)->kind == Region::Kind::device ? "device" : "host");
}

void WorkDescriber::describe_copy(schema::Copy::Reader copy, WorkDescription& work) const {
  const bool is_fill = copy.getKind() == schema::Copy::Kind::FILL;
  work.facets = {{"operation", is_fill ? "a fill" : "a copy"}, {"extent", "a " + analysis::describe(copy)}};
  const auto add_side = [&](const std::string& name, schema::Copy::Side::Reader side, bool written) {
    std::string place = describe_place(side.getAddress());
    if (copy.getKind() == schema::Copy::Kind::RECTANGLE) {
      place += fmt::format(" with pitches {} and {}", side.getRowPitch(), side.getSlicePitch());
    }
    work.facets.push_back({name, std::move(place)});
    if (const auto region = region_at(side.getAddress())) work.uses.push_back({*region, span_of(copy, side), written});
  };
  add_side("the destination", copy.getDestination(), true);
  if (is_fill) {
    work.facets.push_back({"the pattern", hex(copy.getPattern())});
  } else {
    add_side("the source", copy.getSource(), false);
  }
}

void WorkDescriber::describe_packet(schema::Packet::Reader recorded, WorkDescription& work) {
  const Packet packet = packet_of(recorded);
  const bool is_dispatch = packet.kind() == Packet::Kind::dispatch;
  const uint64_t kernel_object = packet.dispatch().kernel_object;
  const Kernel* kernel = is_dispatch ? state_.kernel_at(kernel_object) : nullptr;
  if (kernel) {
    const KernelIdentity& identity = identity_of(*kernel, kernel_object);
    work.facets = {{"kernel", identity.name}, {"the kernel's code", identity.code}};
  } else {
    work.facets = {{"operation", fmt::format("a packet of type {}", packet.kind_name())}};
  }
  work.facets.push_back({"the GPU", std::to_string(agent_numbers_[recorded.getQueue()])});
  for (const PacketField& field : fields_of(packet)) {
    // The barrier bit counts by the order that it gives, and HIP chooses fences by what has finished.
    if (field.type == PacketField::Type::address || field.name == "barrier" || field.name.ends_with("_fence")) continue;
    work.facets.push_back({std::string(field.name), std::to_string(field.value)});
  }
  if (is_dispatch) describe_arguments(recorded, kernel, work);
}

void WorkDescriber::describe_arguments(schema::Packet::Reader recorded, const Kernel* kernel, WorkDescription& work) {
  const Buffer* own_buffer = state_.buffer_at(packet_of(recorded).kernarg_address());
  const bool is_described = kernel && !kernel->arguments.empty();
  for (const DecodedArgument& argument : decode_kernargs(kernel, view(recorded.getKernargs()))) {
    // The other hidden arguments repeat the packet, or belong to the runtime.
    if (argument.hidden && !argument.name.starts_with("hidden_global_offset")) continue;
    if (is_described && kernel->hand_written && (argument.name == "pad" || argument.name == "padding")) continue;
    const bool is_structure = argument.bytes.size() > 8 || !is_described ||
                              identity_of(*kernel, kernel_object_of(recorded)).classes.contains(argument.offset);
    const bool may_be_empty = is_structure && argument.bytes.size() == 1;
    const auto bytes_in = [&](Range piece) { return argument.bytes.subspan(piece.begin, piece.size()); };
    const auto add = [&](Range piece, std::string value, bool is_like_padding = false) {
      const std::string within = is_structure ? fmt::format(" at byte {}", piece.begin) : "";
      work.facets.push_back({"argument " + argument.name + within, std::move(value), is_structure, is_like_padding});
    };
    for_each_piece(Range::of(0, argument.bytes.size()), 8, 0, [&](Range word) {
      const auto bits = value_at<uint64_t>(bytes_in(word));
      if (const auto place = describe_pointer(bits, own_buffer, work)) return add(word, *place);
      const bool is_address = is_handle_or_freed(bits) || (is_described && looks_like_host_address(bits));
      if (is_address || argument.pointer.value_or(0) != 0) return add(word, "an address in no buffer", true);
      // Most members of a structure are 32 bits wide.
      for_each_piece(word, is_structure ? 4 : 8, 0, [&](Range piece) {
        const bool is_upper_half = (argument.offset + piece.begin) % 8 == 4;
        const uint64_t half = is_upper_half ? value_at<uint32_t>(bytes_in(piece)) : bits >> 32;
        add(piece, value_text(bytes_in(piece)), may_be_empty || may_be_upper_half_of_address(half));
      });
    });
  }
}

std::optional<std::string> WorkDescriber::describe_pointer(uint64_t word, const Buffer* kernargs,
                                                           WorkDescription& work) const {
  const Buffer* buffer = state_.buffer_at(word);
  if (!buffer) return std::nullopt;
  if (buffer == kernargs) return "an address beside the arguments";
  const Region region = *region_at(word);
  work.uses.push_back({region, region.range});
  return describe_place(word);
}

bool WorkDescriber::is_handle_or_freed(uint64_t word) const {
  return state_.has_signal(word) || state_.has_queue(word) || state_.freed_buffer_at(word);
}

const WorkDescriber::KernelIdentity& WorkDescriber::identity_of(const Kernel& kernel, uint64_t kernel_object) {
  const CodeFile* file = files_.loaded_at(kernel_object - kernel.descriptor);
  const auto [entry, added] = identities_.try_emplace({file, kernel.descriptor});
  if (added) {
    if (last_read_.first != file) last_read_ = {file, file->read(trace_)};
    entry->second = {kernel.name(), code_text(*state_.buffer_at(kernel_object)->code, last_read_.second, kernel)};
    entry->second.classes = class_arguments(kernel, entry->second.name);
  }
  return entry->second;
}

}  // namespace hsarr::analysis

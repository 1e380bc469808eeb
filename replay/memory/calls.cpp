#include "replay/memory/calls.h"

#include <fmt/core.h>

#include "base/debug_log.h"
#include "replay/memory/placement.h"

namespace hsarr::replay {
namespace {

using Passing = Parameter::Passing;
using Phase = schema::Call::Phase;

constexpr uint64_t kMaxData = 64 * kKiB;
constexpr uint64_t kLeastOutput = 4 * kKiB;
constexpr uint64_t kReservePlainMemory = 1;  // HSA_AMD_VMEM_ADDRESS_NO_REGISTER

uint64_t argument(const Function& function, schema::Call::Reader call, std::string_view name) {
  const auto position = function.position_of(name);
  return position ? arguments_of(call)[*position] : 0;
}

template <typename T = uint64_t>
T pointee(const Function& function, schema::Call::Reader call, std::string_view name) {
  return value_at<T>(data_of(call, *function.position_of(name)));
}

// Whether a query may fail here for no worse reason than that this runtime, driver or GPU is another.
bool may_fail_elsewhere(const Function& function, schema::Call::Reader call) {
  if (function.action == Action::tuning || function.table() == ApiTable::image) return true;
  const auto attribute = function.position_of("attribute");
  if (!attribute) return function.position_of("extension") || function.position_of("isa");
  const Enumerator* known = function.parameters[*attribute].type->find(arguments_of(call)[*attribute]);
  return !known || known->recent;
}

}  // namespace

bool Calls::touches_memory(const Function& function) {
  using enum Action;
  const Action action = function.action;
  return action == vmem || action == image_create || action == image_destroy || action == image_transfer ||
         action == allow_access;
}

bool Calls::reissues(const Function& function) {
  using enum Action;
  const Action action = function.action;
  return action == query || action == lookup || action == setting || action == tuning || touches_memory(function);
}

bool Calls::has_unmapped_memory() const {
  return std::ranges::any_of(mappings_of_, [](const auto& entry) { return entry.second.empty(); });
}

// Agents that are not here drop out of a list. False if a lone handle is unknown.
bool Calls::translate_list(const Function& function, size_t position, Prepared& prepared) {
  const Parameter& parameter = function.parameters[position];
  // The only pairs that are made again are access descriptors, each of which ends in an agent.
  const bool pairs = parameter.type->name == "pair";
  if (parameter.type->kind != ValueKind::handle && !pairs) return true;
  const Bytes recorded = std::exchange(prepared.data[position], {});
  Bytes& translated = prepared.data[position];
  const size_t size = parameter.type->size;
  for (size_t at = 0; at + size <= recorded.size(); at += size) {
    const auto live =
        context_.handles.find(pairs ? "agent" : parameter.type->name, value_at<uint64_t>(recorded, at + size - 8));
    if (!live) continue;
    append(translated, ByteView(recorded).subspan(at, size - 8));
    append(translated, bytes_of(*live));
  }
  if (parameter.count_from) prepared.arguments[*parameter.count_from] = translated.size() / size;
  return !translated.empty();
}

std::optional<Calls::Prepared> Calls::prepare(const Function& function, schema::Call::Reader call) {
  const Arguments recorded = arguments_of(call);
  Prepared prepared{recorded, std::vector<Bytes>(function.parameters.size())};
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const ValueKind kind = parameter.type->kind;
    uint64_t& word = prepared.arguments[i];
    if (!parameter.has_data()) {
      if (kind == ValueKind::opaque || kind == ValueKind::callback) word = 0;
      if (kind != ValueKind::handle || (word == 0 && parameter.type->name == "agent")) continue;
      const auto live = context_.handles.find(parameter.type->name, word);
      // Images and samplers share a type of handle, and the runtime takes either for the other.
      const bool mistaken = parameter.type->name == "image" && images_.contains(word) == (parameter.name == "sampler");
      if (!live || mistaken) return std::nullopt;
      word = as_word(*live);
    } else if (word != 0 || parameter.passing == Passing::out) {  // Not every function looks for a null there.
      const Pointee pointed = pointee_of(function, i, recorded);
      // An answer of unknown length could overrun any buffer.
      if (pointed.size() > kMaxData || (kind == ValueKind::info && pointed.count == 0)) return std::nullopt;
      Bytes& data = prepared.data[i];
      if (parameter.passing != Passing::out) append(data, data_of(call, i));
      if (parameter.passing == Passing::in && !translate_list(function, i, prepared)) return std::nullopt;
      data.resize(std::max({data.size() + 1, pointed.size(), kLeastOutput}));
      word = as_word(data.data());
    }
  }
  return prepared;
}

Calls::Prepared Calls::require_prepared(const Function& function, schema::Call::Reader call) {
  if (auto prepared = prepare(function, call)) return std::move(*prepared);
  throw unsupported(fmt::format("the trace calls {} on something that does not exist here", function.name));
}

void Calls::bind_outputs(const Function& function, schema::Call::Reader call, const Prepared& prepared) {
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    if (function.parameters[i].passing != Passing::out || data_of(call, i).empty()) continue;
    const ValueType& type = *pointee_of(function, i, arguments_of(call)).type;
    if (type.kind != ValueKind::handle || type.name == "agent" || type.name == "pool") continue;
    context_.handles.bind(type.name, value_at<uint64_t>(data_of(call, i)), value_at<Live>(prepared.data[i]));
  }
}

std::optional<Finding> Calls::replay(const Function& function, Event event) {
  const auto call = event.getCall();
  if (call.getRepeats() != 0) return std::nullopt;
  if (function.action == Action::image_transfer) return replay_transfer(function, event);
  if (call.getResult() != 0) return std::nullopt;
  if (function.action == Action::vmem) {
    replay_vmem(function, call);
    return std::nullopt;
  }
  if (function.action == Action::image_create || function.action == Action::image_destroy) {
    replay_image_life(function, call);
    return std::nullopt;
  }

  const Range address = Range::of(argument(function, call, "ptr"), 1);
  std::optional<Prepared> prepared = prepare(function, call);
  if (!runtime_.has(function.id) && refused_.insert(function.id).second) {
    debug_log("replay: this runtime lacks {}, which is left out", function.name);
  }
  if (!prepared || !runtime_.has(function.id) || (address.begin != 0 && !memory_.holds(address))) return std::nullopt;
  const auto* agents = reinterpret_cast<const Live*>(prepared->arguments[1]);
  const auto status = function.action == Action::allow_access && agents
                          ? memory_.allow_access(address.begin, {agents, agents + prepared->arguments[0]})
                          : static_cast<uint32_t>(runtime_.call_with(function.id, prepared->arguments));
  if (status == 0) bind_outputs(function, call, *prepared);
  if (status == 0) return std::nullopt;
  if (refused_.insert(function.id).second) debug_log("replay: {} gives {} here", function.name, status_name(status));
  if (!may_fail_elsewhere(function, call)) return Runtime::failed(function.id, status).failure;
  const std::string tolerated = fmt::format("{} gives {}", function.name, status_name(status));
  context_.result.tolerated_statuses.insert(tolerated);
  context_.note("Perhaps because this stack is another, " + tolerated);
  return std::nullopt;
}

// The address is already as aligned as was asked.
void Calls::reserve(Range range) {
  memory_.make_room(range);
  const Placement placement(range);
  uint64_t address = 0;
  runtime_.require(hsa_amd_vmem_address_reserve, &address, range.size(), 0, 0);
  if (address != range.begin) {
    throw unsupported(fmt::format("this runtime did not reserve {:#x}, where the trace needs it", range.begin));
  }
}

void Calls::replay_vmem(const Function& function, schema::Call::Reader call) {
  const bool reserves = reserves_addresses(function);
  const Range range = Range::of(reserves ? pointee(function, call, "va") : argument(function, call, "va"),
                                argument(function, call, "size"));
  // HIP 7 reserves plain host memory, which then comes as a managed allocation. Such a reservation is made only if
  // something is mapped into it after all.
  if (reserves && (argument(function, call, "flags") & kReservePlainMemory) != 0) {
    unplaced_[range.begin] = {range};
    return;
  }
  if (reserves) return reserve(range);
  if (function.id == hsa_amd_vmem_address_free && unplaced_.erase(range.begin) != 0) return;
  if (const Reservation* around = function.id == hsa_amd_vmem_map ? find_containing(unplaced_, range.begin) : nullptr) {
    reserve(unplaced_.extract(around->range.begin).mapped().range);
  }

  const uint64_t handle = argument(function, call, "memory_handle");
  if (function.id == hsa_amd_vmem_map && !context_.handles.find("vmem", handle)) {
    // It was imported, and memory of our own stands in.
    Live own{};
    runtime_.require(hsa_amd_vmem_handle_create, context_.machine.first_vram_pool(),
                     argument(function, call, "in_offset") + range.size(), 0, 0, &own);
    context_.handles.bind("vmem", handle, own);
  }
  if (function.id == hsa_amd_vmem_handle_release) {
    mappings_of_.erase(handle);
    // It may have been imported, or retained from a mapping.
    if (const auto prepared = prepare(function, call)) runtime_.call_with(function.id, prepared->arguments);
    return;
  }

  if (function.id == hsa_amd_vmem_unmap) {
    memory_.note_unmapped(range);
    for (auto& [mapped, mappings] : mappings_of_) mappings.remove(range);
  }
  const Prepared prepared = require_prepared(function, call);
  if (const auto status = static_cast<uint32_t>(runtime_.call_with(function.id, prepared.arguments))) {
    throw Runtime::failed(function.id, status);
  }
  if (function.id == hsa_amd_vmem_map) {
    memory_.note_mapped(range);
    mappings_of_[handle].add(range);
  }
  bind_outputs(function, call, prepared);
  wipe_new_vmem(function, call, prepared);
}

void Calls::wipe_new_vmem(const Function& function, schema::Call::Reader call, const Prepared& prepared) {
  const Range range = Range::of(argument(function, call, "va"), argument(function, call, "size"));
  if (function.id == hsa_amd_vmem_handle_create) new_vmem_.create(pointee(function, call, "memory_handle"));
  if (function.id == hsa_amd_vmem_map) new_vmem_.map(argument(function, call, "memory_handle"), range);
  if (function.id != hsa_amd_vmem_set_access) return;

  constexpr uint32_t kReadAndWrite = 3;
  constexpr size_t kEntrySize = 16;  // The permissions, and then the agent.
  const Bytes& entries = prepared.data[*function.position_of("desc")];
  for (size_t at = 0; at < entries.size(); at += kEntrySize) {
    const bool is_gpu = std::ranges::count(context_.machine.gpus(), value_at<Live>(entries, at + 8)) != 0;
    if (!is_gpu || value_at<uint32_t>(entries, at) != kReadAndWrite) continue;
    for (const Range fresh : new_vmem_.open(range)) memory_.wipe_mapping(fresh);
  }
}

void Calls::replay_image_life(const Function& function, schema::Call::Reader call) {
  const Prepared prepared = require_prepared(function, call);
  const uint64_t pixels = argument(function, call, "image_data");
  if (pixels != 0 && !memory_.holds(Range::of(pixels, 1))) throw unsupported("an image's pixels are not in the trace");
  // The newer descriptor is the older one and a count of mipmap levels.
  const bool older_will_do = function.id == hsa_amd_image_create_v2 && !runtime_.has(function.id) &&
                             value_at<uint64_t>(prepared.data[1], sizeof(hsa_ext_image_descriptor_t)) <= 1;
  const FunctionId id = older_will_do ? hsa_amd_image_create : function.id;
  if (const auto status = static_cast<uint32_t>(runtime_.call_with(id, prepared.arguments))) {
    throw Runtime::failed(id, status);
  }
  bind_outputs(function, call, prepared);
  const bool destroys = function.action == Action::image_destroy;
  const uint64_t handle =
      destroys ? arguments_of(call)[1] : value_at<uint64_t>(data_of(call, function.parameters.size() - 1));
  if (destroys) context_.handles.unbind("image", handle);
  images_.erase(handle);
  if (pixels != 0)
    images_[handle] = ImageShape(pointee<hsa_ext_image_descriptor_t>(function, call, "image_descriptor"));
}

// An image transfer is made again at the event that entered it, and its status is judged at the one that returned.
std::optional<Finding> Calls::replay_transfer(const Function& function, Event event) {
  const auto call = event.getCall();
  uint32_t& status = transfer_status_[event.getThread()];
  if (call.getPhase() == Phase::RETURNED) {
    if (status == 0 || call.getResult() != 0) return std::nullopt;
    return Runtime::failed(function.id, status).failure;
  }
  std::optional<Prepared> prepared = prepare(function, call);
  status = HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (!prepared) return std::nullopt;
  if (const auto rows =
          host_rows_of(function, arguments_of(call), data_of(call, function.parameters.size() - 1), images_)) {
    if (rows->ranges.empty()) return std::nullopt;
    const Range span{rows->ranges.front().begin, rows->ranges.back().end};
    prepared->arguments[rows->position] = as_word(memory_.pointer_for(span, prepared->view));
  }
  status = static_cast<uint32_t>(runtime_.call_with(function.id, prepared->arguments));
  return std::nullopt;
}

}  // namespace hsarr::replay

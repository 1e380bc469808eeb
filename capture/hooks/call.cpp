#include "capture/hooks/call.h"

#include <bit>

#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

using Passing = Parameter::Passing;

constexpr uint64_t kMaxArgumentData = 64 * kKiB;

uint64_t string_length(uint64_t address) {
  uint64_t length = 0;
  if (address != 0)
    try_access(Range::of(address, 1), [&] { length = strnlen(pointer_to<char>(address), kMaxArgumentData); });
  return length;
}

// Calls that run the program's callbacks before they return. What those call is the program's doing.
bool calls_back(Action action) { return action == Action::iterate || action == Action::free; }

}  // namespace

Call::Call(const Function& function, const Arguments& arguments, uint64_t group_size)
    : function_(function), arguments_(arguments), group_size_(group_size) {
  for (size_t i = 0; function_.has_data && i < function_.parameters.size(); ++i) {
    const Parameter& parameter = function_.parameters[i];
    if (parameter.has_data() && parameter.passing != Passing::out) read_data(i);
  }
}

uint64_t Call::word(size_t position) const {
  return function_.parameters[position].passing == Passing::stacked ? 0 : arguments_[position];
}

uint64_t Call::operator[](std::string_view name) const {
  const auto position = function_.position_of(name);
  if (!position) return 0;
  return function_.parameters[*position].has_data() ? word(*position) : (*this)[*position];
}

ByteView Call::data(std::string_view name) const {
  const auto position = function_.position_of(name);
  return position && *position < data_.size() ? data_[*position] : ByteView{};
}

void Call::read_data(size_t position) {
  const Parameter& parameter = function_.parameters[position];
  uint64_t address = parameter.passing == Passing::stacked ? as_word(&arguments_[position]) : arguments_[position];
  if (address == 0) return;

  Pointee pointee = pointee_of(function_, position, arguments_);
  if (parameter.count_from_group) pointee.count = group_size_;
  uint64_t size = pointee.size();
  if (pointee.type->kind == ValueKind::text) address = *pointer_to<uint64_t>(address);
  if (pointee.type->kind == ValueKind::text || pointee.type->kind == ValueKind::string) size = string_length(address);
  if (pointee.type->kind == ValueKind::character && size == 0) size = size_of_name(position);

  data_.resize(function_.parameters.size());
  try_read(address, std::min(size, kMaxArgumentData), data_[position]);
}

// A name need not end in a NUL. Where there is an attribute for its length, it is the one before.
uint64_t Call::size_of_name(size_t position) const {
  if (is(FunctionId::hsa_agent_get_info)) return string_length(arguments_[position]);
  uint32_t length = 0;
  Arguments query = arguments_;
  --query[*function_.position_of("attribute")];
  query[position] = as_word(&length);
  call_runtime(function_.id, query);
  return length;
}

void Call::forward(const Arguments& arguments) {
  std::optional<InsideRuntime> inside;
  if (!calls_back(function_.action)) inside.emplace();
  answered_ = true;
  result_ = invoke_real(function_, arguments);
  read_outputs();
}

void Call::answer(uint64_t result) {
  answered_ = true;
  result_ = result;
  read_outputs();
}

void Call::read_outputs() {
  if (!function_.has_data || !succeeded()) return;
  for (size_t i = 0; i < function_.parameters.size(); ++i) {
    if (function_.parameters[i].passing == Passing::out) read_data(i);
  }
}

void Call::describe(schema::Call::Builder call, capnp::List<uint64_t>::Builder arguments, Phase phase) const {
  call.setFunction(static_cast<uint16_t>(function_.id));
  call.setPhase(phase);
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments.set(i, function_.parameters[i].has_data() ? word(i) : (*this)[i]);
  }
  if (!data_.empty()) {
    auto data = call.initData(data_.size());
    for (size_t i = 0; i < data_.size(); ++i) {
      if (!data_[i].empty()) data.set(i, as_data(data_[i]));
    }
  }
  call.setResult(phase == Phase::ENTERED ? 0 : result());
}

uint64_t Call::fingerprint(Phase phase) const {
  const auto mix = [](uint64_t hash, uint64_t value) { return std::rotl((hash ^ value) * 0x9e3779b97f4a7c15, 29); };
  uint64_t hash = mix(mix(static_cast<uint64_t>(function_.id), static_cast<uint64_t>(phase)), result());
  for (size_t i = is_symbol_probe() ? 1 : 0; i < function_.parameters.size(); ++i) {
    const Parameter& parameter = function_.parameters[i];
    if (parameter.passing == Passing::value && parameter.name != "timeout_hint") hash = mix(hash, (*this)[i]);
    if (parameter.passing == Passing::in && i < data_.size()) hash = mix(hash, checksum_of(data_[i]));
  }
  return hash;
}

}  // namespace hsarr::capture

#include "hsa/functions.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "base/text.h"

namespace hsarr {
namespace {

Parameter parse_parameter(std::string_view text, std::span<const std::string_view> all) {
  const std::vector<std::string_view> parts = split(text, ":[]");
  Parameter parameter{.name = parts[0]};
  if (parts.size() == 2) {
    parameter.type = &value_type(parts[1]);
    return parameter;
  }
  using enum Parameter::Passing;
  parameter.passing = parts[1] == "in" ? in : parts[1] == "out" ? out : stacked;
  parameter.type = &value_type(parts[2]);
  if (parts.size() == 3) return parameter;

  const std::string count(parts[3]);
  if (count == "*") {
    parameter.count_from_group = true;
  } else if (std::isdigit(count[0])) {
    parameter.count = std::stoul(count);
  } else {
    const auto is_count = [&](std::string_view other) { return other.starts_with(count + ":"); };
    parameter.count_from = std::ranges::find_if(all, is_count) - all.begin();
  }
  return parameter;
}

std::vector<Function> parse_functions() {
  struct Row {
    FunctionId id;
    const char* name;
    Action action;
    const char* result;
    const char* parameters;
  };
  static constexpr Row kRows[] = {
#define HSA_FUNCTION(id, name, action, result, parameters) \
  {FunctionId::name, #name, Action::action, result, parameters},
#include "hsa/functions.def"
#undef HSA_FUNCTION
  };
  std::vector<Function> functions;
  for (const Row& row : kRows) {
    Function& function = functions.emplace_back(Function{row.id, row.name, row.action, &value_type(row.result)});
    const std::vector<std::string_view> all = split(row.parameters, " ");
    for (const std::string_view text : all) function.parameters.push_back(parse_parameter(text, all));
    function.has_data = std::ranges::any_of(function.parameters, &Parameter::has_data);
  }
  return functions;
}

}  // namespace

std::span<const Function> all_functions() {
  // Never destroyed: a program's exit handlers make HSA calls.
  static const auto& functions = *new std::vector<Function>(parse_functions());
  return functions;
}

const Function* find_function(uint16_t id) {
  static const auto by_id = [] {
    std::array<const Function*, kFunctionIds> table{};
    for (const Function& function : all_functions()) table.at(static_cast<size_t>(function.id)) = &function;
    return table;
  }();
  return id < by_id.size() ? by_id[id] : nullptr;
}

const Function& function_of(FunctionId id) { return *find_function(static_cast<uint16_t>(id)); }

std::optional<size_t> Function::position_of(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  if (found == parameters.end()) return std::nullopt;
  return found - parameters.begin();
}

uint64_t invoke(AnyFunction function, const Arguments& arguments) {
  StackArguments stack;
  std::copy(arguments.begin() + kRegisterArguments, arguments.end(), stack.begin());
  return function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5], stack);
}

uint64_t Pointee::size() const {
  if (type->kind == ValueKind::bits) return count / 8;
  return std::min<uint64_t>(count, UINT32_MAX) * type->size;
}

Pointee pointee_of(const Function& function, size_t position, const Arguments& arguments) {
  const Parameter& parameter = function.parameters[position];
  if (parameter.type->kind == ValueKind::info) {
    const size_t attribute = *function.position_of("attribute");
    const Enumerator* known = function.parameters[attribute].type->find(static_cast<uint32_t>(arguments[attribute]));
    return known ? Pointee{&value_type(known->type), known->count} : Pointee{&value_type("byte"), 0};
  }
  if (parameter.count_from_group) return {parameter.type, 0};
  if (!parameter.count_from) return {parameter.type, parameter.count};
  return {parameter.type, function.parameters[*parameter.count_from].type->narrow(arguments[*parameter.count_from])};
}

Treatment treatment_of(Action action) {
  using enum Action;
  switch (action) {
    case lifetime:
      return {"substituted", "The replayer starts the runtime once; the last shut-down releases every object."};
    case query:
    case lookup:
      return {"compared", "Asked again; a call that succeeded must succeed, unless this runtime predates it."};
    case iterate:
      return {"substituted", "The calls that the callback made are replayed instead."};
    case host_only:
    case queue_control:
      return {"substituted", "Affects only the program's own side; what the program then did is in the trace."};
    case timing:
      return {"substituted", "The answer depends on timing; what the program then did is in the trace."};
    case setting:
    case allow_access:
      return {"reissued", ""};
    case tuning:
      return {"reissued", "Left out if this GPU or runtime rejects it, since results do not depend on it."};
    case counters:
      return {"substituted", "Counters and samples describe one run on one GPU, and are not collected again."};
    case finalizer:
      return {"substituted", "ROCr ships no finalizer; a code object from one is replayed where it is loaded."};
    case unsupported:
      return {"refused", "What it does to memory or queues is not recorded; the trace is marked where it succeeds."};
    case allocate:
    case free:
    case lock:
    case unlock:
      return {"reissued", "At the recorded address."};
    case copy:
    case async_copy:
    case copy_rect:
    case fill:
      return {"reissued", "Once its dependencies are met. An engine that is not there gives way to a plain copy."};
    case copy_batch:
      return {"substituted", "One copy for each entry, so any runtime will do."};
    case queue_batch:
      return {"substituted", "An ordinary queue for each descriptor. A queue of another engine marks the trace."};
    case signal_batch:
      return {"substituted", "An ordinary signal for each descriptor."};
    case svm_discard:
      return {"substituted", "Keeps only its ordering; what it did to the pages is in the trace."};
    case share:
      return {"substituted", "Offered to the peers that are replayed with it. Nobody else's writes are in the trace."};
    case attach:
    case detach:
    case vmem_import:
      return {"substituted",
              "The peer's memory, if that is replayed too. Otherwise a private buffer with the recorded contents."};
    case svm_register:
    case svm_prefetch:
      return {"substituted", "Pinned host memory at the recorded address; a prefetch keeps only its ordering."};
    case vmem:
      return {"reissued", "Needs ROCr 6.0 or later, unless it only reserves addresses for managed memory."};
    case signal_attach:
      return {"substituted",
              "The peer's signal, if that is replayed too. Otherwise a private one with the recorded value."};
    case signal_handler:
      return {"substituted", "What the handler saw and did is in the trace."};
    case value_pointer:
      return {"substituted", "Stores through the pointer are recorded as changes of the signal."};
    case signal_create:
    case signal_destroy:
    case signal_store:
    case signal_add:
    case signal_subtract:
    case signal_and:
    case signal_or:
    case signal_xor:
    case signal_cas:
      return {"reissued", "A store to a doorbell is replayed as its packets."};
    case signal_load:
    case signal_wait:
    case wait_any:
    case wait_all:
    case group_wait:
      return {"compared", "The work that had finished must finish; a wait that never returned must stay unmet."};
    case group_create:
    case group_destroy:
      return {"substituted", "A wait on a group is recorded as a wait on its signals."};
    case queue_create:
    case soft_queue_create:
    case queue_destroy:
      return {"reissued", ""};
    case read_index:
    case index_load:
    case index_change:
      return {"substituted", "The replayer reserves its own slots for the recorded packets."};
    case reader_from_memory:
    case reader_from_file:
    case reader_destroy:
      return {"substituted", "The code object is read from the trace when it is loaded."};
    case executable_create:
    case define_variable:
    case load_code:
    case executable_freeze:
    case executable_destroy:
      return {"reissued", "Code comes back at its recorded address."};
    case image_create:
    case image_destroy:
    case image_transfer:
      return {"reissued", ""};
  }
  return {};
}

}  // namespace hsarr

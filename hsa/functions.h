#pragma once

// The one description of HSA's functions. Capture, replay, dump and the coverage page all derive from it.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "hsa/value_types.h"

namespace hsarr {

enum class FunctionId : uint16_t {
#define HSA_FUNCTION(id, name, action, result, parameters) name = (id),
#include "hsa/functions.def"
#undef HSA_FUNCTION
};

enum class ApiTable { core, amd, image, finalizer, pc_sampling };

// What a function does, as far as recording and replaying go. See treatment_of().
// clang-format off
enum class Action {
  lifetime, query, lookup, iterate, host_only, timing, setting, tuning, counters, finalizer, unsupported,
  allocate, free, lock, unlock, allow_access, copy, async_copy, copy_rect, copy_batch, fill,
  share, attach, detach, svm_register, svm_prefetch, svm_discard, vmem, vmem_import,
  signal_create, signal_batch, signal_attach, signal_destroy, signal_handler, value_pointer,
  signal_store, signal_add, signal_subtract, signal_and, signal_or, signal_xor, signal_cas,
  signal_load, signal_wait, wait_any, wait_all, group_create, group_destroy, group_wait,
  queue_create, queue_batch, soft_queue_create, queue_destroy, queue_control, read_index, index_load, index_change,
  reader_from_memory, reader_from_file, reader_destroy,
  executable_create, define_variable, load_code, executable_freeze, executable_destroy,
  image_create, image_destroy, image_transfer,
};
// clang-format on

struct Treatment {
  std::string_view replay;  // reissued, compared, substituted or refused
  std::string_view note;
};
Treatment treatment_of(Action action);

struct Parameter {
  enum class Passing { value, in, out, stacked };

  std::string_view name;
  Passing passing = Passing::value;
  const ValueType* type = nullptr;
  uint32_t count = 1;
  std::optional<size_t> count_from;  // The parameter that holds the count.
  bool count_from_group = false;

  bool has_data() const { return passing != Passing::value || type->kind == ValueKind::string; }
};

struct Function {
  FunctionId id{};
  std::string_view name;
  Action action{};
  const ValueType* result = nullptr;
  std::vector<Parameter> parameters;
  bool has_data = false;  // Some parameter does.

  ApiTable table() const { return static_cast<ApiTable>(static_cast<unsigned>(id) / 256); }
  size_t slot() const { return static_cast<unsigned>(id) % 256; }
  bool returns_status() const { return result->name == "status"; }
  std::optional<size_t> position_of(std::string_view parameter) const;
};

// Whether it only looks, so that a loop of such calls changes nothing.
inline bool is_poll(const Function& function) {
  using enum Action;
  const Action a = function.action;
  return a == signal_load || a == signal_wait || a == wait_any || a == wait_all || a == group_wait || a == read_index ||
         a == index_load || a == query;
}

constexpr size_t kFunctionIds = size_t{5} * 256;  // Each table has 256.

std::span<const Function> all_functions();
const Function* find_function(uint16_t id);  // Null for an id of a later release.
const Function& function_of(FunctionId id);

// Every HSA argument but one is an integer or a pointer, and the System V x86-64 ABI passes those as six registers
// and then words on the stack. So one signature can receive or make any call, whatever the installed headers declare.
constexpr size_t kRegisterArguments = 6;
using StackArguments = std::array<uint64_t, 18>;
using AnyFunction = uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, StackArguments);
using Arguments = std::array<uint64_t, kRegisterArguments + std::tuple_size_v<StackArguments>>;

uint64_t invoke(AnyFunction function, const Arguments& arguments);

template <typename Value>
uint64_t as_word(Value value) {
  if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>) {
    return reinterpret_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

// The type and count of what a pointer parameter points to in one call. A count of 0 means unknown.
struct Pointee {
  const ValueType* type = nullptr;
  uint64_t count = 0;

  uint64_t size() const;
};
Pointee pointee_of(const Function& function, size_t position, const Arguments& arguments);

}  // namespace hsarr

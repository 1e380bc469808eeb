#include "capture/runtime.h"

#include <hsa/amd_hsa_signal.h>

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "capture/safe_access.h"

namespace hsarr::capture {
namespace {

// The start of each of ROCr's tables, which the function pointers follow.
struct TableVersion {
  uint32_t major, size, step, reserved;
};

struct RootTable {
  TableVersion version;
  TableVersion* core;
  TableVersion* amd;
  TableVersion* finalizer;
  TableVersion* image;
  TableVersion* tools;
  TableVersion* pc_sampling;  // From ROCr 6.2.
};

Hook installed_hook;
std::array<AnyFunction, kFunctionIds> real_functions;

template <FunctionId id>
uint64_t entry(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, StackArguments stack) {
  static const Function& function = function_of(id);
  Arguments arguments;  // Words past the function's own are never read.
  std::tie(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]) =
      std::tie(a, b, c, d, e, f);
  if (function.parameters.size() > kRegisterArguments) std::ranges::copy(stack, arguments.begin() + kRegisterArguments);
  return installed_hook(function, arguments);
}

constexpr AnyFunction kEntries[] = {
#define HSA_FUNCTION(id, name, action, result, parameters) entry<FunctionId::name>,
#include "format/functions.def"
#undef HSA_FUNCTION
};

std::span<AnyFunction> slots_of(const RootTable& root, ApiTable which) {
  const auto slots = [](TableVersion* table, size_t if_unversioned = 0) -> std::span<AnyFunction> {
    if (!table) return {};
    const size_t count = table->size < sizeof *table ? if_unversioned : (table->size - sizeof *table) / sizeof(void*);
    return {reinterpret_cast<AnyFunction*>(table + 1), count};
  };
  switch (which) {
    case ApiTable::core:
      return slots(root.core);
    case ApiTable::amd:
      return slots(root.amd);
    case ApiTable::image:
      return slots(root.image);
    case ApiTable::finalizer:
      return slots(root.finalizer, 6);  // ROCr fills it with stubs, and leaves its version at zero.
    case ApiTable::pc_sampling:
      return root.version.size >= sizeof root ? slots(root.pc_sampling) : std::span<AnyFunction>();
  }
  return {};
}

// Tools get only a copy of the PC sampling table, which a program's own calls do not go through. The original is the
// member before the finalizer's table, and is taken for that only if it equals the copy. Otherwise this is empty.
std::span<uint8_t> original_pc_sampling_table(const RootTable& root) {
  if (slots_of(root, ApiTable::pc_sampling).empty() || !root.finalizer) return {};
  const size_t size = root.pc_sampling->size;
  const std::span original(reinterpret_cast<uint8_t*>(root.finalizer) - size, size);
  return std::memcmp(original.data(), root.pc_sampling, size) == 0 ? original : std::span<uint8_t>();
}

// The AMD table has only grown at its end since ROCr 5.6. Before that, it lacked some entries in the middle.
bool amd_table_has(FunctionId id, size_t slots) {
  using enum FunctionId;
  if (id == hsa_amd_memory_async_copy_on_engine || id == hsa_amd_memory_copy_engine_status) return slots >= 55;
  if (id == hsa_amd_spm_acquire || id == hsa_amd_spm_release || id == hsa_amd_spm_set_dest_buffer) return slots >= 51;
  return true;
}

}  // namespace

size_t install_hook(void* api_table, Hook hook) {
  installed_hook = hook;
  const auto& root = *static_cast<RootTable*>(api_table);
  const auto functions = all_functions();
  const std::span<uint8_t> pc_sampling = original_pc_sampling_table(root);
  size_t unknown = 0;
  for (size_t i = 0; i < functions.size();) {
    const ApiTable table = functions[i].table();
    const std::span<AnyFunction> slots = slots_of(root, table);
    auto slot = slots.begin();
    for (; i < functions.size() && functions[i].table() == table; ++i) {
      if (slot == slots.end() || !amd_table_has(functions[i].id, slots.size())) continue;
      // A table outlives a shut-down, and may still hold our entry.
      if (*slot && *slot != kEntries[i]) {
        real_functions[static_cast<size_t>(functions[i].id)] = std::exchange(*slot, kEntries[i]);
      }
      ++slot;
    }
    unknown += slots.end() - slot;
  }
  if (!pc_sampling.empty()) std::memcpy(pc_sampling.data(), root.pc_sampling, pc_sampling.size());
  return unknown;
}

AnyFunction real_function(FunctionId id) { return real_functions[static_cast<size_t>(id)]; }

int64_t signal_value(uint64_t signal) {
  return __atomic_load_n(&pointer_to<amd_signal_t>(signal)->value, __ATOMIC_ACQUIRE);
}

}  // namespace hsarr::capture

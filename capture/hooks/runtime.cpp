#include "capture/hooks/runtime.h"

#include <hsa/amd_hsa_signal.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/debug_log.h"
#include "capture/hooks/safe_access.h"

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

struct KnownTable {
  const char* name;
  uint32_t newest_major;  // ROCr raises it when a table changes other than at its end.
};
constexpr KnownTable kRootTable{"root", 3};
constexpr KnownTable kTables[] = {
    {"core", 2}, {"AMD", 2}, {"image", 2}, {"finalizer", 2}, {"PC sampling", 1}};  // By ApiTable.
constexpr size_t kIdsOfTable = kFunctionIds / std::size(kTables);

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
#include "hsa/functions.def"
#undef HSA_FUNCTION
};

void require_known(const TableVersion& table, KnownTable known) {
  debug_log("capture: ROCr's {} table has version {}, step {} and {} bytes", known.name, table.major, table.step,
            table.size);
  if (table.major <= known.newest_major) return;
  throw Error(fmt::format("this ROCr's {} table has version {}, and hsarr knows only those up to {}; use a newer hsarr",
                          known.name, table.major, known.newest_major));
}

std::span<AnyFunction> slots_of(const RootTable& root, ApiTable which) {
  // Tools get only a copy of the PC sampling table. Profilers call through it, and a program's own calls do not.
  TableVersion* const tables[] = {root.core, root.amd, root.image, root.finalizer,
                                  root.version.size >= sizeof root ? root.pc_sampling : nullptr};
  TableVersion* table = tables[static_cast<size_t>(which)];
  if (!table) return {};
  require_known(*table, kTables[static_cast<size_t>(which)]);
  // ROCr fills the finalizer's with stubs, and leaves its version at zero.
  const size_t if_unversioned = which == ApiTable::finalizer ? 6 : 0;
  const size_t count = table->size < sizeof *table ? if_unversioned : (table->size - sizeof *table) / sizeof(void*);
  if (count > kIdsOfTable) throw Error("this ROCr has more functions than a trace can name; use a newer hsarr");
  return {reinterpret_cast<AnyFunction*>(table + 1), count};
}

// The AMD table has only grown at its end since ROCr 5.6. Before that, it lacked some entries in the middle.
bool amd_table_has(FunctionId id, size_t slots) {
  using enum FunctionId;
  if (id == hsa_amd_memory_async_copy_on_engine || id == hsa_amd_memory_copy_engine_status) return slots >= 55;
  if (id == hsa_amd_spm_acquire || id == hsa_amd_spm_release || id == hsa_amd_spm_set_dest_buffer) return slots >= 51;
  return true;
}

void take_slot(AnyFunction& slot, size_t id, AnyFunction own) {
  // A table outlives a shut-down, and may still hold our entry.
  if (slot && slot != own) real_functions[id] = std::exchange(slot, own);
}

}  // namespace

void install_hooks(void* api_table, Hook hook, UnknownHook unknown_hook) {
  installed_hook = hook;
  const auto& root = *static_cast<RootTable*>(api_table);
  require_known(root.version, kRootTable);
  std::array<std::span<AnyFunction>, std::size(kTables)> tables;
  for (size_t table = 0; table < tables.size(); ++table) tables[table] = slots_of(root, static_cast<ApiTable>(table));

  std::array<size_t, std::size(kTables)> taken{};
  const auto functions = all_functions();
  for (size_t i = 0; i < functions.size(); ++i) {
    const auto table = static_cast<size_t>(functions[i].table());
    if (taken[table] == tables[table].size() || !amd_table_has(functions[i].id, tables[table].size())) continue;
    take_slot(tables[table][taken[table]++], static_cast<size_t>(functions[i].id), kEntries[i]);
  }
  for (size_t table = 0; table < tables.size(); ++table) {
    for (size_t slot = taken[table]; slot < tables[table].size(); ++slot) {
      const size_t id = table * kIdsOfTable + slot;
      debug_log("capture: {} is newer than hsarr", describe_slot(id));
      take_slot(tables[table][slot], id, entry_for_unknown(id, unknown_hook));
    }
  }
}

std::string describe_slot(uint16_t id) {
  return fmt::format("function {} of ROCr's {} table", id % kIdsOfTable, kTables[id / kIdsOfTable].name);
}

AnyFunction real_function(FunctionId id) { return real_functions[static_cast<size_t>(id)]; }

}  // namespace hsarr::capture

#include "replay/request.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "base/receipt_json.h"
#include "format/file.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace hsarr {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, begin, end)

namespace replay {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tolerance, type, relative)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Supply, event, address, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EarlySupply, event, bytes, operations, precedes_release)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Doubts, bytes, unreached_bytes, differing_bytes, timed, overwrote, guessed, address,
                                   place, probes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mendings, withheld, infers_stores, resets, guesses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, trace, code_object, schedule, seed, timeout, connection, tolerance,
                                   time_kernels, check_copies, watch, stale_vram, differences_to, list_supplies,
                                   allowed_supplies, probes, mendings, stop_before_event, passes_waits, save_ranges,
                                   save_to, in_place_of, reference, runs_originals, writes_reference)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, kind, message, dispatch, kernel, address, event, operation, buffer, values,
                                   exact)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelTime, kernel, dispatches, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelFate, kernel, code_object, fate, dispatches, module)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReplacementReport, kernels, initialisers, compared_bytes, differs_from_reference)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, outcome, dispatches, checks_passed, checks_failed, digest, reproduced,
                                   recorded_fault, failure, findings, supplied_bytes, early_supplies, waits, supplies,
                                   doubts, receipts, shares_host_memory, likely_resets, possible_resets, could_guess,
                                   mendings, notes, device_output, kernel_times, runtime, runtime_version,
                                   runtime_lacking, gpus, partial, sufficient_tolerances, replacement, error)

namespace {

// As CBOR, which carries a path's bytes whatever their encoding.
void save_value(const nlohmann::json& value, const std::filesystem::path& path) {
  File::open(path, O_WRONLY | O_CREAT | O_TRUNC).write_at(0, nlohmann::json::to_cbor(value));
}

nlohmann::json load_value(const std::filesystem::path& path) { return nlohmann::json::from_cbor(read_file(path)); }

}  // namespace

const char* name(Outcome outcome) {
  constexpr const char* kNames[] = {"match", "unverified", "diverged", "fault", "hang", "unsupported"};
  return kNames[static_cast<size_t>(outcome)];
}

const char* name(FloatType type) {
  constexpr const char* kNames[] = {"f16", "bf16", "f32", "f64"};
  return kNames[static_cast<size_t>(type)];
}

void save(const Request& request, const std::filesystem::path& path) { save_value(request, path); }
void save(const Result& result, const std::filesystem::path& path) { save_value(result, path); }
Request load_request(const std::filesystem::path& path) { return load_value(path); }
Result load_result(const std::filesystem::path& path) { return load_value(path); }

}  // namespace replay
}  // namespace hsarr

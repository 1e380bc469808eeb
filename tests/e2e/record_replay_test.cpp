// The one driver for healthy programs: each passes while it is recorded, and its trace replays to a match.
#include <functional>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

struct Case {
  std::string name;
  Arguments command;
  Arguments flags;  // Of both record and replay.
};

using Cases = std::vector<Case>;
using Names = std::vector<std::string>;

const Names kWorkloads = {"device_printf",    "histogram",   "host_threads", "linked_list",
                          "math_double_half", "scratch",     "sgemm",        "stream_pipeline",
                          "symbols",          "wave_reduce", "zero_copy"};
const Names kHipScenarios = {"cooperative_launch", "device_malloc",  "graph",           "managed_memory", "memsets",
                             "pageable_copies",    "pitched_copies", "stream_callback", "tiny_launches",  "wait_value"};
const Names kScenarios = {
    // Packets and queues.
    "barrier_and", "barrier_or", "barrier_value", "consumer_before_producer", "cooperative_queues",
    "cu_mask_and_priority", "dispatch", "full_ring", "kernel_waits_for_kernel", "many_producers", "no_barrier_bit",
    "one_doorbell_for_many_packets", "pm4", "scratch", "soft_queue", "wrap_around",
    // Memory.
    "bar_bulk", "bar_loads", "bar_stores", "data_in_kernarg_ring", "defined_variable", "double_buffering",
    "global_variables", "host_restores_contents", "kernarg_in_vram", "locked_overlapping", "locked_twice",
    "locked_unaligned", "pinned_pools", "pinned_reused_after_many_launches", "pointers_in_memory",
    "pointers_stored_by_kernel", "read_into_vram", "recycled_allocations",
    // Copies.
    "async_copies", "blocking_copies", "copy_after_use_of_its_destination", "copy_before_its_source", "fills",
    "handles_travel_with_data", "rectangle_copies", "staging_buffer",
    // Signals.
    "async_handlers", "handle_half_overwritten", "kernel_writes_signal", "many_signals", "polling", "signal_reuse",
    "wait_for_any",
    // Images.
    "image_load_and_store", "image_sample",
    // Processes.
    "changes_directory_and_environment", "children_reset_handlers", "fork", "restart_runtime",
    "segv_handler_after_init", "segv_handler_before_init", "signals_blocked", "spawned_with_signals_blocked"};

void add(Cases& cases, const std::string& suffix, const Names& names,
         const std::function<Arguments(const std::string&)>& command, const Arguments& flags = {}) {
  const std::string ending = "_" + suffix;
  for (const std::string& name : names) cases.push_back({name + ending, command(name), flags});
}

auto workloads_of(const std::string& build) {
  return [=](const std::string& name) { return workload(name, build); };
}

auto hip_scenarios_of(const std::string& build) {
  return [=](const std::string& name) { return hip_scenario(name, build); };
}

Cases quick_cases() {
  Cases cases;
  add(cases, "sample", {"heat", "vector_add"},
      [](const std::string& name) { return Arguments{built("samples/" + name)}; });
  add(cases, "hsa5", kScenarios, scenario);
  add(cases, "hsa5", {"two_gpus"}, scenario, {"--gpus", "2"});
  add(cases, "hsa5", {"bare_fork", "svm", "svm_address_reused", "svm_reshaped"}, scenario, {"--driver", "current"});
  add(cases, "hip5", kWorkloads, workloads_of("hip5"));
  add(cases, "hip5_small_bar", kWorkloads, workloads_of("hip5"), {"--small-bar"});
  add(cases, "hip5", kHipScenarios, hip_scenarios_of("hip5"));
  add(cases, "hip5", {"peer_copy"}, hip_scenarios_of("hip5"), {"--gpus", "2"});
  return cases;
}

Cases full_cases() {
  const Arguments newest = on_runtime("6.3.3");
  const Arguments current_driver = newest + Arguments{"--driver", "current"};
  Cases cases;
  add(cases, "hsa6", kScenarios, scenario, current_driver);
  add(cases, "hsa6", {"copy_on_engine", "dmabuf", "svm", "svm_address_reused", "svm_reshaped", "vmem"}, scenario,
      current_driver);
  add(cases, "hsa6", {"two_gpus"}, scenario, newest + Arguments{"--gpus", "2"});
  add(cases, "hip6", kWorkloads, workloads_of("hip6"), newest);
  add(cases, "hip6_small_bar", kWorkloads, workloads_of("hip6"), current_driver + Arguments{"--small-bar"});
  add(cases, "hip6", kHipScenarios, hip_scenarios_of("hip6"), current_driver);
  add(cases, "hip6_gfx942", {"graph", "memsets"}, hip_scenarios_of("hip6"), newest + Arguments{"--isa", "gfx942"});
  cases.push_back({"openmp_offload_hsa5", {built("tests/programs/openmp_offload")}, {}});
  cases.push_back({"openmp_offload_hsa6", {built("tests/programs/openmp_offload")}, current_driver});
  add(cases, "code_object_v6", {"sgemm"}, workloads_of("v6"), newest);
  const auto add_workloads = [&](const std::string& build, const Names& workloads, const Names& gpus) {
    const std::string suffix = build == "hip6" ? "" : "_" + build;
    for (const std::string& gpu : gpus) {
      add(cases, gpu + suffix, workloads, workloads_of(build), newest + Arguments{"--isa", gpu});
    }
  };
  const Names some_workloads = {"histogram", "scratch", "sgemm"};
  add_workloads("hip6", kWorkloads,
                {"gfx900", "gfx906", "gfx908", "gfx942", "gfx1030", "gfx1100", "gfx1102", "gfx1151", "gfx1201"});
  add_workloads("hip6", some_workloads, {"gfx1101", "gfx1103", "gfx1150", "gfx1200"});
  add_workloads("wave64", kWorkloads, {"gfx1102", "gfx1151", "gfx1201"});
  add_workloads("wave64", some_workloads, {"gfx1030"});
  // An APU's VRAM is the host's to read and write, whatever the flag says. gfx12 has its own copy packets and images.
  add(cases, "apu", {"async_copies", "bar_bulk", "bar_loads", "bar_stores", "kernarg_in_vram", "read_into_vram", "svm"},
      scenario, current_driver + Arguments{"--isa", "gfx1151", "--small-bar"});
  add(cases, "gfx1201", {"async_copies", "fills", "image_load_and_store", "image_sample", "rectangle_copies"}, scenario,
      current_driver + Arguments{"--isa", "gfx1201"});
  add(cases, "gfx1152", {"dispatch", "global_variables", "scratch"}, scenario, newest + Arguments{"--isa", "gfx1152"});
  for (const std::string gpu : {"gfx90a", "gfx1030"}) {
    add(cases, gpu, {"rocprim_sort", "rocrand_philox", "rocsparse_csrmv"}, workloads_of("hip5"), {"--isa", gpu});
  }
  return cases;
}

class RecordReplay : public testing::TestWithParam<Case> {};

TEST_P(RecordReplay, Matches) {
  const Recording recording(GetParam().command, GetParam().flags);
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace, GetParam().flags)));
}

std::string case_name(const testing::TestParamInfo<Case>& info) { return info.param.name; }
INSTANTIATE_TEST_SUITE_P(Quick, RecordReplay, testing::ValuesIn(quick_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(Full, RecordReplay, testing::ValuesIn(full_cases()), case_name);

}  // namespace
}  // namespace hsarr::test

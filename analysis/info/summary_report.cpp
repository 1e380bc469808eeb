// A Summary as text and as JSON.

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "analysis/info/summary.h"
#include "analysis/wording.h"
#include "hsa/kernel_names.h"

namespace hsarr::analysis {
namespace {

std::string date_text(uint64_t seconds) {
  constexpr uint64_t kYear10000 = 253'402'300'800;
  if (seconds == 0 || seconds >= kYear10000) return "";
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(static_cast<std::time_t>(seconds)));
}

std::string memory_text(const MemoryUse& use) {
  return fmt::format("{} in {}", size_text(use.bytes()), counted(use.buffers, "buffer"));
}

std::string growth_text(const std::optional<Growth>& growth) {
  if (!growth) return "";
  return fmt::format("from {} at dispatch {} to {} at the last: {} a dispatch", memory_text(growth->from),
                     growth->from_dispatch, memory_text(growth->to), size_text(growth->bytes_per_dispatch));
}

std::vector<std::string> call_count_lines(const std::map<std::string, uint64_t>& counts) {
  std::vector<std::string> lines;
  lines.reserve(counts.size());
  for (const auto& [what, count] : counts) lines.push_back(fmt::format("{} ({})", what, counted(count, "call")));
  return lines;
}

std::vector<std::string> note_lines(const Summary& summary) {
  std::vector<std::string> lines;
  lines.reserve(summary.notes.size());
  for (const std::string& note : summary.notes) {
    lines.push_back(summary.remarks.contains(note) ? "matters only if a replay fails: " + note : note);
  }
  return lines;
}

bool emulator_can_run(const Summary& summary) {
  const auto is_readable = [](const KernelSummary& entry) { return entry.code.instructions.value_or(0) != 0; };
  return summary.cannot_run.empty() && std::ranges::all_of(summary.kernels, is_readable);
}

std::string emulator_text(const Summary& summary) {
  if (emulator_can_run(summary)) return summary.kernels.empty() ? "" : "can run every dispatched kernel";
  if (summary.cannot_run.empty()) return "cannot tell: some dispatches name no kernel whose code can be read";
  return fmt::format("cannot run every dispatched kernel; it lacks {}", fmt::join(summary.cannot_run, ", "));
}

std::vector<std::string> private_contents(const Summary& summary) {
  const Holdings& held = summary.holdings;
  std::vector<std::string> items;
  const auto add = [&](bool present, std::string item) {
    if (present) items.push_back(std::move(item));
  };
  add(!summary.command.empty(), "the command line");
  add(!summary.host.empty(), "the host name");
  add(!summary.runtime.empty(), "the runtime's path");
  add(!summary.environment.empty(), fmt::format("the variables {}", fmt::join(summary.environment, " ")));
  add(held.code_objects != 0, fmt::format("{} of GPU code with its symbol names, in {}", size_text(held.code_bytes),
                                          counted(held.code_objects, "code object")));
  add(held.written_bytes != 0, size_text(held.written_bytes) + " of data that the program gave the GPU");
  add(held.result_bytes != 0, size_text(held.result_bytes) + " of results");
  add(held.kernarg_bytes != 0, size_text(held.kernarg_bytes) + " of kernel arguments");
  add(held.stacks != 0, counted(held.stacks, "host call stack"));
  return items;
}

std::string kernel_text(const KernelSummary& entry) {
  std::string text = fmt::format("{:>9}  {}\n", entry.dispatches, shown_name(entry.name));
  const auto add_line = [&](const std::string& line) { text += fmt::format("{:11}{}\n", "", line); };
  if (!entry.kernel) return text;
  const Kernel& kernel = *entry.kernel;
  add_line(fmt::format("{}, wave{}, {}{} VGPRs, {} SGPRs", processor_of(entry.isa), kernel.wave_size,
                       entry.code.instructions ? counted(*entry.code.instructions, "instruction") + ", " : "",
                       kernel.vector_registers, kernel.scalar_registers));
  add_line(fmt::format("segment bytes: kernarg {}, group {}, private {}, read-only {}", kernel.kernarg_size,
                       kernel.group_segment_size, kernel.private_segment_size, entry.read_only_size));
  if (!entry.code.cannot_run.empty()) {
    add_line(fmt::format("the emulator lacks {}", fmt::join(entry.code.cannot_run, ", ")));
  }
  return text;
}

Json memory_json(const MemoryUse& use) {
  return {{"buffers", use.buffers}, {"host_bytes", use.host_bytes}, {"device_bytes", use.device_bytes}};
}

Json kernel_json(const KernelSummary& entry) {
  Json json = {{"name", entry.name}, {"short_name", short_name(entry.name)}, {"dispatches", entry.dispatches}};
  if (!entry.kernel) return json;
  const Kernel& kernel = *entry.kernel;
  json.update({{"isa", entry.isa},
               {"instructions", or_null(entry.code.instructions)},
               {"vgprs", kernel.vector_registers},
               {"sgprs", kernel.scalar_registers},
               {"wave_size", kernel.wave_size},
               {"kernarg_size", kernel.kernarg_size},
               {"group_segment_size", kernel.group_segment_size},
               {"private_segment_size", kernel.private_segment_size},
               {"read_only_size", entry.read_only_size},
               {"emulator_lacks", entry.code.cannot_run}});
  return json;
}

}  // namespace

SummaryRows summary_rows(const Summary& summary) {
  SummaryRows all;
  const auto rows = [&](std::string_view label, const std::vector<std::string>& values) {
    if (!values.empty() && !values[0].empty()) all.emplace_back(label, values);
  };
  const auto row = [&](std::string_view label, const std::string& value) { rows(label, {value}); };

  row("Trace",
      fmt::format("{}, {}, format version {}", summary.path, size_text(summary.file_size), summary.format_version));
  row("Incomplete", summary.shortfall);
  row("Program", fmt::format("{}", fmt::join(summary.command, " ")));
  row("Recorded", date_text(summary.start_time));
  const std::string rank = summary.launchers_rank ? fmt::format(", rank {}", *summary.launchers_rank) : "";
  row("Host", summary.host.empty() ? "" : fmt::format("{}, process {}{}", summary.host, summary.pid, rank));
  if (summary.shared_objects != 0) {
    row("Shared", counted(summary.shared_objects, "buffer or signal", "buffers or signals") +
                      "; if another process used any, a replay needs its trace too");
  }
  row("Runtime", fmt::format("{}{}{}", summary.runtime_version, summary.runtime.empty() ? "" : ", ", summary.runtime));
  rows("GPUs", summary.gpus);
  row("Ending", fmt::format("{}, after {:.3f} s", summary.ending, summary.duration / 1e6));
  row("Failure", summary.failure);
  row("Emulator", emulator_text(summary));
  rows("Notes", note_lines(summary));
  rows("Failed", call_count_lines(summary.failed_calls));
  if (!summary.succeeded) rows("Probes", call_count_lines(summary.probes));  // One may be why the program gave up.
  row("Work",
      fmt::format("{} and {} on {}, {}, {}", counted(summary.dispatches, "dispatch", "dispatches"),
                  counted(summary.packets - summary.dispatches, "other packet"), counted(summary.queues, "queue"),
                  counted(summary.copies, "copy", "copies"), counted(summary.checks, "check")));
  row("Events", fmt::format("{}, for {} on {}", summary.events, counted(summary.calls, "call"),
                            counted(summary.threads, "thread")));
  row("Memory", fmt::format("at most {}, of which {} on the device", memory_text(summary.peak_memory),
                            size_text(summary.peak_memory.device_bytes)));
  row("Growth", growth_text(summary.growth));
  rows("Private", private_contents(summary));
  return all;
}

std::string rows_text(SummaryRows rows) {
  std::string text;
  for (auto& [label, values] : rows) {
    for (const std::string& value : values) text += fmt::format("{:<10} {}\n", std::exchange(label, ""), value);
  }
  return text;
}

std::string summary_text(const Summary& summary) {
  std::string text = rows_text(summary_rows(summary));
  if (!summary.kernels.empty()) text += "\nDispatches Kernel\n";
  for (const KernelSummary& entry : summary.kernels) text += kernel_text(entry);
  return text;
}

Json summary_json(const Summary& summary) {
  Json kernels = Json::array();
  for (const KernelSummary& entry : summary.kernels) kernels.push_back(kernel_json(entry));
  return {{"format_version", summary.format_version},
          {"complete", summary.complete},
          {"shortfall", or_null(summary.shortfall)},
          {"run", summary.run},
          {"recorder", summary.recorder},
          {"command", summary.command},
          {"environment", summary.environment},
          {"host", summary.host},
          {"pid", summary.pid},
          {"recorded", or_null(date_text(summary.start_time))},
          {"seconds", summary.duration / 1e6},
          {"runtime", summary.runtime},
          {"runtime_version", summary.runtime_version},
          {"gpus", summary.gpus},
          {"ending", summary.ending},
          {"failure", or_null(summary.failure)},
          {"notes", summary.notes},
          {"failed_calls", summary.failed_calls},
          {"probes", summary.probes},
          {"events", summary.events},
          {"calls", summary.calls},
          {"threads", summary.threads},
          {"queues", summary.queues},
          {"packets", summary.packets},
          {"dispatches", summary.dispatches},
          {"copies", summary.copies},
          {"checks", summary.checks},
          {"shared_objects", summary.shared_objects},
          {"memory",
           {{"peak", memory_json(summary.peak_memory)},
            {"first_dispatch", memory_json(summary.memory_at_first_dispatch)},
            {"last_dispatch", memory_json(summary.memory_at_last_dispatch)},
            {"growth_per_dispatch", summary.growth ? Json(summary.growth->bytes_per_dispatch) : Json()}}},
          {"private", private_contents(summary)},
          {"emulator_can_run", emulator_can_run(summary)},
          {"emulator_lacks", summary.cannot_run},
          {"kernels", kernels}};
}

}  // namespace hsarr::analysis

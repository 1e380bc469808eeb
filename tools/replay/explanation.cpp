#include "tools/replay/explanation.h"

#include <fmt/format.h>

#include "analysis/check/packet_rules.h"
#include "analysis/decode/disassembly.h"
#include "analysis/decode/scene.h"
#include "analysis/wording.h"
#include "format/file.h"
#include "format/text.h"

namespace hsarr::tools {
namespace {

using analysis::Scene;
using emulator::StopRecord;
using replay::Failure;
using replay::Site;

constexpr size_t kMaxWaveGroups = 8;

// The code that a dispatch ran: the trace's, or else its replacement.
class KernelCode {
 public:
  KernelCode(const replay::Request& request, const replay::Result& result, const Scene& scene,
             const emulator::Work& work)
      : work_(work) {
    if (Bytes elf = scene.code_at(work.kernel_object); !elf.empty()) {
      code_.emplace(std::move(elf), scene.isa_at(work.kernel_object));
    } else if (scene.kernel() && result.replacement) {
      load_replacement(request.code_object, *result.replacement, scene);
    }
  }

  Site site_of(const isa::Place& place) const {
    Site site{static_cast<int64_t>(place.pc - work_.entry), place.workgroup, place.thread, place.thread % wave_size(),
              printable(place.operation)};
    if (!code_) return site;
    const uint64_t address = place.pc - work_.load_base;
    const std::string text = code_->instruction_at(address).text;
    // Where the disassembler gives only a word, the emulator's name for the operation says more.
    if (!text.empty() && (site.instruction.empty() || !text.starts_with('.'))) site.instruction = text;
    site.source = code_->source_lines_at(address);
    return site;
  }

  void note_shortfall(std::vector<std::string>& notes) const {
    if (!code_ || code_->shortfall().empty()) return;
    const std::string note = fmt::format("Instructions lack their operands, since {}.", code_->shortfall());
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }

  // The compiler gives a loop's own bookkeeping no line. An instruction soon after will do to name the loop.
  Site site_in_loop(const isa::Place& place) const {
    constexpr uint64_t kReach = 32;
    Site site = site_of(place);
    for (uint64_t ahead = 4; code_ && site.source.empty() && ahead <= kReach; ahead += 4) {
      site.source = code_->source_lines_at(place.pc - work_.load_base + ahead);
    }
    return site;
  }

 private:
  void load_replacement(const std::string& path, const replay::ReplacementReport& report, const Scene& scene) {
    const uint64_t kernel_object = scene.packet()->dispatch().kernel_object;
    const auto replaced = std::ranges::find_if(report.kernels, [&](const replay::KernelFate& kernel) {
      return kernel.code_object == scene.file_at(kernel_object)->number && kernel.kernel == scene.kernel()->name();
    });
    const Bytes file = read_file(path);
    const std::string isa = scene.isa_at(kernel_object);
    const std::vector<ByteView> modules = code_objects_in(file, isa);
    if (replaced == report.kernels.end() || replaced->module >= modules.size()) return;
    code_.emplace(Bytes(modules[replaced->module].begin(), modules[replaced->module].end()), isa);
  }

  const Kernel* kernel() const {
    return code_ ? code_->code().kernel_at(work_.kernel_object - work_.load_base) : nullptr;
  }

  uint32_t wave_size() const { return kernel() ? kernel()->wave_size : 64; }

  const emulator::Work& work_;
  std::optional<analysis::Disassembler> code_;
};

void place_address(Failure& failure, const Scene& scene, uint64_t address) {
  const Buffer* buffer = scene.state().buffer_at(address);
  if (!buffer) buffer = scene.state().freed_buffer_at(address);
  failure.address = address;
  if (buffer) failure.buffer = buffer->range.begin;
}

// The buffer may have gone while the operation waited its turn.
std::string fault_address_text(TraceReader& trace, const Scene& scene, uint64_t address) {
  std::string text = fmt::format("{:#x}, {}", address, scene.state().describe(address));
  const Buffer* buffer = scene.state().buffer_at(address);
  if (!buffer || buffer->executable != 0) return text;
  uint64_t number = 0;
  for (const Event event : trace.events()) {
    if (number > scene.state().events() && event.isFree() && event.getFree() == buffer->range.begin) {
      return text + fmt::format(", which event {} freed after this was submitted", number);
    }
    ++number;
  }
  return text + ", which this GPU was not allowed to use that way";
}

std::string wave_stop_text(const StopRecord& stop) {
  switch (stop.kind) {
    case StopRecord::Kind::trap:
      return "trapped";
    case StopRecord::Kind::unimplemented_instruction:
      return "needs a real GPU: it met an instruction that the emulator lacks";
    case StopRecord::Kind::out_of_host_memory:
      return "needs more memory than the emulator could get from the host; raise `ulimit -d`, or use a larger machine";
    default:
      return "met an illegal instruction";
  }
}

void explain_stop(const replay::Request& request, TraceReader& trace, const Scene& scene, const StopRecord& stop,
                  replay::Result& result) {
  Failure& failure = *result.failure;
  if (stop.kind == StopRecord::Kind::malformed_packet) return;
  failure.message = scene.subject() + " ";
  if (stop.kind == StopRecord::Kind::memory_fault) {
    failure.message += fmt::format("faulted {} {}", stop.is_write ? "writing" : "reading",
                                   fault_address_text(trace, scene, stop.address));
    place_address(failure, scene, stop.address);
  } else {
    failure.message += wave_stop_text(stop);
  }
  if (!stop.place || stop.work.entry == 0) return;
  const KernelCode code(request, result, scene, stop.work);
  code.note_shortfall(result.notes);
  const Site& site = failure.detail.site.emplace(code.site_of(*stop.place));
  failure.message += fmt::format("; in {}, by {}", thread_text(site), code_text(site));
}

void explain_packet(const Scene& scene, const std::optional<StopRecord>& stop, Failure& failure) {
  if (!scene.packet()) return;
  const std::vector<std::string> faults = analysis::packet_faults(*scene.packet(), scene.state(), 0);
  for (const std::string& fault : faults) failure.message += "; " + fault;
  if (faults.empty() && stop && stop->kind == StopRecord::Kind::malformed_packet) {
    failure.message += fmt::format("; {} is {:#x}", stop->field, stop->value);
  }
  const uint32_t scratch = failure.dispatch ? scene.packet()->dispatch().private_segment_size : 0;
  if (failure.kind != "queue_error" || stop || !faults.empty() || scratch == 0) return;
  failure.message += fmt::format("; its private_segment_size asks for {} bytes of scratch for each thread", scratch);
  if (const std::string exhaustion = scene.exhaustion(); !exhaustion.empty()) failure.message += "; " + exhaustion;
}

void explain_hang(const KernelCode& code, const emulator::ProgressRecord& progress, Failure& failure) {
  std::vector<replay::WaveGroup>& groups = failure.detail.waves;
  std::map<uint64_t, size_t> group_at;
  for (const auto& [place, at_barrier] : progress.waves) {
    if (!group_at.contains(place.pc)) {
      if (std::ranges::count(groups, at_barrier, &replay::WaveGroup::at_barrier) == kMaxWaveGroups) continue;
      group_at[place.pc] = groups.size();
      groups.push_back({code.site_in_loop(place), 0, at_barrier});
    }
    ++groups[group_at[place.pc]].count;
  }
  // Those at a barrier only wait for the others.
  std::ranges::stable_sort(groups, {}, &replay::WaveGroup::at_barrier);
  if (groups.empty()) return;
  const Site& site = failure.detail.site.emplace(groups.front().site);
  const char* doing = groups.front().at_barrier ? "waits" : progress.polling ? "spins" : "is still running";
  failure.message += fmt::format("; {} {} at {}", thread_text(site), doing, code_text(site));
  if (const uint64_t waiting = std::ranges::count(progress.waves, true, &isa::WaveState::at_barrier)) {
    failure.message += fmt::format(", with {} at a barrier", analysis::counted(waiting, "wave"));
  }
}

// A failed assert prints its text, and then traps.
void add_assertion(const std::vector<std::string>& device_output, Failure& failure) {
  const auto is_assertion = [](const std::string& line) { return line.find("ssertion") != std::string::npos; };
  const auto found = std::find_if(device_output.rbegin(), device_output.rend(), is_assertion);
  if (found != device_output.rend()) failure.message += "; " + *found;
}

// The innermost line in the kernel's own file. Those further in are in headers, such as HIP's.
const std::string& own_line(const std::vector<std::string>& innermost_first) {
  const std::string_view outermost = innermost_first.back();
  const std::string_view file = outermost.substr(0, outermost.rfind(':') + 1);
  return *std::ranges::find_if(innermost_first, [&](const std::string& line) { return line.starts_with(file); });
}

}  // namespace

void explain_failure(const replay::Request& request, const LastWords& words, replay::Result& result) {
  Failure& failure = *result.failure;
  const std::optional<StopRecord> stop = result.outcome == replay::Outcome::fault ? words.stop : std::nullopt;
  // With several dispatches running, the replayer can only guess which one it was.
  const uint64_t operation =
      stop && stop->work.correlation != 0 ? stop->work.correlation : failure.operation.value_or(0);
  if (operation == 0 && !stop) return;
  TraceReader trace(request.trace);
  const Scene scene(trace, operation);
  scene.identify(failure);

  if (stop) explain_stop(request, trace, scene, *stop, result);
  if (result.outcome == replay::Outcome::fault) explain_packet(scene, stop, failure);
  if (failure.kind == "trap") add_assertion(result.device_output, failure);
  if (words.progress && result.outcome == replay::Outcome::hang) {
    const KernelCode code(request, result, scene, words.progress->work);
    code.note_shortfall(result.notes);
    explain_hang(code, *words.progress, failure);
  }
  if (stop && (stop->kind == StopRecord::Kind::unimplemented_instruction ||
               stop->kind == StopRecord::Kind::out_of_host_memory)) {
    result.outcome = replay::Outcome::unsupported;
    result.reproduced = false;
    failure.kind = "unsupported";
  }
}

void explain_nan(const replay::Request& request, const emulator::NanRecord& record, replay::Result& result) {
  TraceReader trace(request.trace);
  const Scene scene(trace, record.work.correlation);
  Failure& finding = result.findings.emplace_back("nan");
  scene.identify(finding);
  place_address(finding, scene, record.birth.stored_at);
  const KernelCode code(request, result, scene, record.work);
  code.note_shortfall(result.notes);
  const Site& site = finding.detail.site.emplace(code.site_of(record.birth.place));
  finding.message = fmt::format("{} made a NaN in {}, by {}, and stored it at {}", scene.subject(), thread_text(site),
                                code_text(site), scene.state().describe(record.birth.stored_at));
}

std::string thread_text(const Site& site) {
  const auto [x, y, z] = site.workgroup;
  const std::string workgroup = y == 0 && z == 0 ? std::to_string(x) : fmt::format("({}, {}, {})", x, y, z);
  return fmt::format("workgroup {}, thread {} (lane {})", workgroup, site.thread, site.lane);
}

std::string code_text(const Site& site) {
  return fmt::format("`{}` at offset {:#x} {}{}", site.instruction, site.kernel_offset,
                     site.kernel_offset < 0 ? "from the kernel, in a function that it calls" : "of the kernel",
                     site.source.empty() ? "" : fmt::format(" ({})", own_line(site.source)));
}

}  // namespace hsarr::tools

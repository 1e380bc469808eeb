#include "analysis/info/summary.h"

#include <fmt/core.h>

#include "analysis/decode/code_files.h"
#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "hsarr/error.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kMaxNotes = 100;
constexpr size_t kMaxFailedCalls = 1000;

std::vector<std::string> printable_list(capnp::List<capnp::Text>::Reader texts) {
  std::vector<std::string> list;
  for (const auto text : texts) list.push_back(printable(view(text)));
  return list;
}

// Runtimes and libraries learn what exists by asking. HIP asks each symbol for an attribute that only variables have.
bool is_probe(const Function& function, uint32_t status) {
  constexpr uint32_t kNoSuchThing[] = {HSA_STATUS_ERROR_INVALID_ARGUMENT, HSA_STATUS_ERROR_INVALID_SYMBOL_NAME,
                                       HSA_STATUS_ERROR_INVALID_ISA_NAME};
  // This one says so when every copy engine is busy.
  if (function.id == FunctionId::hsa_amd_memory_copy_engine_status) return status == HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  return (function.action == Action::query || function.action == Action::lookup) &&
         std::ranges::count(kNoSuchThing, status) != 0;
}

class Summarizer {
 public:
  explicit Summarizer(TraceReader& trace) : trace_(trace), state_(trace) {}

  Summary run(const CodeInspector& inspect) {
    walk(trace_, state_, [&](Event event) { add(event); });
    note_peak();
    std::set<std::string> cannot_run;
    for (const CodeFile& file : files_.all()) {
      ++summary_.holdings.code_objects;
      summary_.holdings.code_bytes += file.size;
      if (kernels_.contains(&file)) inspect_kernels(file, inspect, cannot_run);
    }
    trace_.verify_contents();
    name_errors();

    summary_.path = printable(trace_.path().string());
    summary_.format_version = trace_.format_version();
    summary_.file_size = trace_.file_size();
    summary_.complete = trace_.complete();
    summary_.shortfall = trace_.shortfall();
    summary_.events = state_.events();
    summary_.dispatches = state_.dispatches();
    summary_.growth = growth_.growth();
    summary_.cannot_run.assign(cannot_run.begin(), cannot_run.end());
    return std::move(summary_);
  }

 private:
  void note_peak() {
    if (state_.memory_use().bytes() > summary_.peak_memory.bytes()) summary_.peak_memory = state_.memory_use();
  }

  void add(Event event) {
    summary_.duration = std::max(summary_.duration, event.getTime());
    summary_.threads = std::max<uint64_t>(summary_.threads, event.getThread());
    files_.apply(event);
    note_peak();
    if (event.hasCall()) add_call(event.getCall());

    using E = schema::Event;
    switch (event.which()) {
      case E::PROCESS:
        return add_process(event.getProcess());
      case E::START:
        return add_start(event.getStart());
      case E::SHARING:
        shared_.insert(event.getSharing().getObject());
        summary_.shared_objects = shared_.size();
        break;
      case E::NOTE:
        return add_note(event.getNote());
      case E::PACKET:
        return add_packet(event);
      case E::END:
        summary_.ending = describe(event.getEnd());
        summary_.succeeded = event.getEnd().getHow() == schema::End::How::EXITED && event.getEnd().getCode() == 0;
        break;
      case E::FAILURE:
        if (summary_.failure.empty()) summary_.failure = describe_failure(event.getFailure());
        break;
      case E::WRITE:
        summary_.holdings.written_bytes += revealed_bytes(event.getWrite().getData());
        break;
      case E::CHECK:
        ++summary_.checks;
        summary_.holdings.result_bytes += revealed_bytes(event.getCheck().getExpected());
        break;
      default:
        summary_.copies += event.isCopy();
        summary_.queues += event.isCreateQueue();
        summary_.holdings.stacks += event.isFree() && event.getStack().getSize() != 0;
    }
  }

  void add_call(schema::Call::Reader call) {
    using Phase = schema::Call::Phase;
    if (call.getPhase() != Phase::RETURNED) summary_.calls += std::max<uint64_t>(call.getRepeats(), 1);
    const Function* function = find_function(call.getFunction());
    const auto status = static_cast<uint32_t>(call.getResult());
    if (!function || !function->returns_status() || status <= HSA_STATUS_INFO_BREAK) return;
    if (errors_.size() < kMaxFailedCalls) errors_[{function, status}] += std::max<uint64_t>(call.getRepeats(), 1);
  }

  void name_errors() {
    for (const auto& [error, count] : errors_) {
      const auto [function, status] = error;
      auto& counts = is_probe(*function, status) ? summary_.probes : summary_.failed_calls;
      counts[fmt::format("{}: {}", function->name, constant_name(*function->result, status))] = count;
    }
  }

  void add_process(schema::Process::Reader process) {
    summary_.run = printable(view(process.getRun()));
    summary_.recorder = printable(view(process.getRecorder()));
    summary_.command = printable_list(process.getCommand());
    summary_.environment = printable_list(process.getEnvironment());
    summary_.host = printable(view(process.getHost()));
    summary_.pid = process.getPid();
    if (process.getRank() >= 0) summary_.launchers_rank = process.getRank();
    summary_.start_time = process.getStartTime();
  }

  void add_start(schema::Start::Reader start) {
    summary_.runtime = printable(view(start.getRuntime()));
    summary_.runtime_version = printable(view(start.getRuntimeVersion()));
    summary_.gpus.clear();
    for (const auto agent : start.getAgents()) {
      if (agent.getIsa().size() != 0) summary_.gpus.push_back(printable(view(agent.getIsa())));
    }
  }

  void add_note(schema::Note::Reader note) {
    const bool fatal = note.getKind() == schema::Note::Kind::UNREPLAYABLE;
    const std::string text = (fatal ? "cannot be replayed: " : "") + printable(view(note.getText()));
    auto& notes = summary_.notes;
    if (notes.size() == kMaxNotes || std::ranges::count(notes, text) != 0) return;
    notes.push_back(text);
    if (note.getKind() == schema::Note::Kind::REMARK) summary_.remarks.insert(text);
  }

  std::string describe_failure(schema::Failure::Reader failure) const {
    if (failure.getKind() != schema::Failure::Kind::MEMORY_FAULT) return describe(failure);
    return fmt::format("{}, {}", describe(failure), state_.describe(failure.getAddress()));
  }

  uint64_t revealed_bytes(schema::Blob::Reader blob) const {
    return trace_.has(blob) && content_hash(blob) != Hash{} ? blob.getSize() : 0;
  }

  void add_packet(Event event) {
    const auto packet = event.getPacket();
    ++summary_.packets;
    summary_.holdings.stacks += packet.getStack().getSize() != 0;
    if (!all_zero(view(packet.getKernargs()))) summary_.holdings.kernarg_bytes += packet.getKernargs().size();
    if (!state_.is_dispatch(event)) return;

    if (state_.dispatches() == 0) summary_.memory_at_first_dispatch = state_.memory_use();
    summary_.memory_at_last_dispatch = state_.memory_use();
    growth_.add_dispatch(state_.memory_use(), kernel_entry(kernel_object_of(packet)).dispatches++ == 0);
  }

  KernelSummary& kernel_entry(uint64_t kernel_object) {
    const Kernel* kernel = state_.kernel_at(kernel_object);
    const CodeFile* file = kernel ? files_.loaded_at(kernel_object - kernel->descriptor) : nullptr;
    const auto [entry, added] = kernels_[file].emplace(file ? kernel->descriptor : 0, summary_.kernels.size());
    if (added && !file) summary_.kernels.push_back({.name = "(in no readable code object)"});
    if (added && file) {
      const CodeObject& code = *code_objects_.emplace(file, state_.buffer_at(kernel_object)->code).first->second;
      const std::string isa = printable(code.target().empty() ? file->isa : code.target());
      summary_.kernels.push_back({kernel->name(), 0, isa, *kernel, code.read_only_size()});
    }
    return summary_.kernels[entry->second];
  }

  void inspect_kernels(const CodeFile& file, const CodeInspector& inspect, std::set<std::string>& cannot_run) {
    const Bytes elf = file.read(trace_);  // It was readable when its kernels were found.
    const CodeObject& code = *code_objects_.at(&file);
    // Sound symbols do not overlap, so they cover no more than the file.
    uint64_t budget = elf.size();
    const auto facts_of = [&](uint64_t address, uint64_t size) {
      const ByteView bytes = code.loaded_bytes(elf, address, std::min(size, budget));
      budget -= bytes.size();
      CodeFacts facts = inspect(file.isa.empty() ? code.target() : file.isa, bytes);
      cannot_run.insert(facts.cannot_run.begin(), facts.cannot_run.end());
      return facts;
    };

    for (const auto& [descriptor, index] : kernels_.at(&file)) {
      KernelSummary& entry = summary_.kernels[index];
      entry.code = facts_of(entry.kernel->entry, entry.kernel->code_size);
    }
    std::set<uint64_t> seen;
    for (const auto& [descriptor, kernel] : code.kernels()) seen.insert(kernel.entry);
    for (const CodeSymbol& function : code.functions()) {
      if (seen.insert(function.address).second) facts_of(function.address, function.size);
    }
  }

  TraceReader& trace_;
  TraceState state_;
  CodeFiles files_;
  GrowthWatch growth_;
  std::map<std::pair<const Function*, uint32_t>, uint64_t> errors_;  // Calls, by function and status.
  Summary summary_;
  std::set<uint64_t> shared_;
  std::map<const CodeFile*, std::shared_ptr<const CodeObject>> code_objects_;
  std::map<const CodeFile*, std::map<uint64_t, size_t>> kernels_;  // By descriptor, the index in summary_.kernels.
};

}  // namespace

Summary summarize(TraceReader& trace, const CodeInspector& inspect) { return Summarizer(trace).run(inspect); }

}  // namespace hsarr::analysis

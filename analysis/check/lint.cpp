#include "analysis/check/lint.h"

#include <fmt/core.h>

#include "analysis/check/destroyed_handles.h"
#include "analysis/check/packet_rules.h"
#include "analysis/check/stalls.h"
#include "analysis/decode/kernargs.h"
#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "format/trace_writer.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

using BufferKind = schema::Allocation::Kind;

// Locked and managed memory is the program's own, and stays usable after the runtime has let go of it.
bool is_runtime_memory(const Buffer& buffer) {
  return buffer.kind == BufferKind::DEVICE || buffer.kind == BufferKind::HOST;
}

class Linter {
 public:
  explicit Linter(TraceReader& trace) : trace_(trace), state_(trace) {}

  Findings run() {
    walk(trace_, state_, [&](Event event) {
      check(event);
      stalls_.apply(event, state_);
    });
    settle_doubts();
    trace_.verify_contents();
    if (trace_.damage().empty()) {
      if (!trace_.partial()) stalls_.report(findings_);  // What ends a wait may lie in the part that is missing.
      if (!trace_.complete()) findings_.notes.push_back(trace_.shortfall());
    } else {
      const std::string message = fmt::format("{}; {} can be read. Copy or record the trace again", trace_.damage(),
                                              counted(state_.events(), "event"));
      findings_.listed.insert(findings_.listed.begin(), {.kind = FindingKind::damage, .message = message});
    }
    return std::move(findings_);
  }

 private:
  Finding finding_at(Event event, FindingKind kind, std::string message, std::optional<uint64_t> address) const {
    Finding finding{.kind = kind, .message = std::move(message), .address = address, .event = state_.events()};
    if (state_.is_dispatch(event)) {
      finding.dispatch = state_.dispatches();
      finding.kernel = state_.kernel_name(kernel_object_of(event.getPacket()));
    }
    return finding;
  }

  void report(Event event, FindingKind kind, std::string message, std::optional<uint64_t> address = {}) {
    findings_.add(finding_at(event, kind, std::move(message), address));
  }

  // What a correct program may do too counts only if this one went wrong.
  void settle_doubts() {
    if (failed_ || !succeeded_) {
      for (Finding& finding : doubts_.listed) findings_.add(std::move(finding));
      findings_.unlisted += doubts_.unlisted;
      std::ranges::stable_sort(findings_.listed, {}, &Finding::event);
    } else if (!doubts_.listed.empty()) {
      const Finding& first = doubts_.listed.front();
      findings_.notes.push_back(fmt::format(
          "in {}, a value that may be left over or unused looks like a pointer to freed memory; first at event {}: {}",
          counted(doubts_.listed.size() + doubts_.unlisted, "place"), *first.event, first.message));
    }
  }

  void check(Event event) {
    check_contents(event);
    if (event.hasCall()) check_call(event);
    if (event.isStart()) learn_agents(event.getStart());
    if (event.isPacket() && !state_.is_soft_queue(event.getPacket().getQueue())) check_packet(event);
    if (event.isCopy()) check_copy(event);
    if (event.isAllocate()) forget_image_handles(event.getAllocate());
    if (event.isEnd()) succeeded_ = ended_well(event.getEnd());
    if (event.isFailure() && !std::exchange(failed_, true)) {
      findings_.notes.push_back(
          fmt::format("the run met {}; `hsarr replay` explains it", describe(event.getFailure())));
    }
  }

  void check_contents(Event event) {
    if (event.isCheck()) return;  // Which may name bytes that were left out.
    const auto is_missing = [&](schema::Blob::Reader blob) {
      return blob.getSize() > kBlockSize || (!trace_.has(blob) && !blob.getWithheld());
    };
    if (std::ranges::any_of(blobs_of(event), is_missing))
      report(event, FindingKind::damage, "it names contents that the file lacks");
  }

  void learn_agents(schema::Start::Reader start) {
    for (const auto agent : start.getAgents()) {
      has_xnack_ |= view(agent.getIsa()).find("xnack+") != std::string_view::npos;
      for (const auto pool : agent.getPools()) {
        if (pool.getSegment() == HSA_REGION_SEGMENT_GROUP) group_memories_[agent.getHandle()] = pool.getSize();
      }
    }
  }

  void check_call(Event event) {
    const auto call = event.getCall();
    for (std::string& message : uses_of_destroyed(state_, call))
      report(event, FindingKind::destroyed_handle, std::move(message));
    const Function* function = function_of(event);
    if (function && function->action == Action::free && call.getPhase() != schema::Call::Phase::RETURNED) {
      check_not_freed(event, fmt::format("the argument of {}", function->name), arguments_of(call)[0],
                      Certainty::certain);
    }
    if (function && function->action == Action::image_create) {
      const auto handle = std::ranges::find(function->parameters, Parameter::Passing::out, &Parameter::passing);
      image_handles_.insert(value_at<uint64_t>(data_of(call, handle - function->parameters.begin())));
    }
  }

  void forget_image_handles(schema::Allocation::Reader allocation) {
    const Range range = Range::of(allocation.getAddress(), allocation.getSize());
    image_handles_.erase(image_handles_.lower_bound(range.begin), image_handles_.lower_bound(range.end));
  }

  // The runtime's own objects may come to lie where a buffer was, and a handle is such an object's address.
  bool is_handle(uint64_t word) const {
    return image_handles_.contains(word) || state_.has_queue(word) || !signals_named_in(bytes_of(word), state_).empty();
  }

  enum class Certainty { certain, doubtful };

  void check_not_freed(Event event, const std::string& what, uint64_t address, Certainty certainty) {
    if (!is_freed(address)) return;
    const std::string message = fmt::format("{} points to {}", what, state_.describe(address));
    (certainty == Certainty::certain ? findings_ : doubts_)
        .add(finding_at(event, FindingKind::freed_memory, message, address));
  }

  // With XNACK the GPU may use plain host memory, which may have come to lie where a buffer was.
  Certainty certainty_of_pointers() const { return has_xnack_ ? Certainty::doubtful : Certainty::certain; }

  bool is_freed(uint64_t address) const {
    const Buffer* freed = state_.freed_buffer_at(address);
    return freed && is_runtime_memory(*freed) && !state_.buffer_at(address);
  }

  void check_packet(Event event) {
    const Packet packet = packet_of(event.getPacket());
    const uint64_t group_memory = group_memories_[state_.agent_of(event.getPacket().getQueue())];
    for (std::string& fault : packet_faults(packet, state_, group_memory))
      report(event, FindingKind::malformed_packet, std::move(fault));
    if (packet.kind() >= Packet::Kind::unknown_vendor) return;

    check_signal(event, "completion_signal", packet.completion_signal());
    for (const Dependency& dependency : packet.gate().dependencies)
      check_signal(event, "dep_signal", dependency.signal);
    if (packet.kind() != Packet::Kind::dispatch) return;

    const uint64_t kernel_object = packet.dispatch().kernel_object;
    if (is_freed(kernel_object)) {
      report(event, FindingKind::destroyed_handle, "kernel_object points to " + state_.describe(kernel_object),
             kernel_object);
    }
    check_kernargs(event, state_.kernel_at(kernel_object));
  }

  void check_signal(Event event, std::string_view field, uint64_t signal) {
    if (signal == 0 || state_.has_signal(signal) || state_.is_doorbell(signal)) return;
    if (const std::string what = describe_if_destroyed(state_, "signal", signal); !what.empty()) {
      report(event, FindingKind::destroyed_handle, fmt::format("{} is {}", field, what));
    } else {
      report(event, FindingKind::malformed_packet, fmt::format("{} is {:#x}, which is no signal", field, signal));
    }
  }

  void check_kernargs(Event event, const Kernel* kernel) {
    for (const DecodedArgument& argument : decode_kernargs(kernel, view(event.getPacket().getKernargs()))) {
      if (argument.hidden) continue;
      for_each_word(argument.bytes, 8, [&](uint64_t word, size_t offset) {
        // The end of a live buffer is a fair pointer, even if a freed one began there.
        if (!is_freed(word) || state_.buffer_at(word - 1) || is_handle(word)) return;
        // A structure's unused members and padding hold whatever was there before.
        const bool in_structure = argument.bytes.size() > 8 || !kernel || kernel->arguments.empty();
        const std::string within = argument.bytes.size() > 8 ? fmt::format("the word at byte {} of ", offset) : "";
        check_not_freed(event, fmt::format("{}argument {}", within, argument.name), word,
                        in_structure ? Certainty::doubtful : certainty_of_pointers());
      });
    }
  }

  void check_copy(Event event) {
    const auto copy = event.getCopy();
    if (copy.getSize() == 0 || copy.getKind() == schema::Copy::Kind::PREFETCH) return;
    check_copy_side(event, "destination", copy.getDestination());
    if (copy.getKind() != schema::Copy::Kind::FILL) check_copy_side(event, "source", copy.getSource());
  }

  void check_copy_side(Event event, std::string_view name, schema::Copy::Side::Reader side) {
    const auto copy = event.getCopy();
    const Range span = span_of(copy, side);
    // A blocking copy also takes plain host memory, which may have come to lie where a buffer was.
    if (copy.getKind() != schema::Copy::Kind::BLOCKING) {
      check_not_freed(event, fmt::format("the {} of a {}", name, describe(copy)), span.begin, certainty_of_pointers());
    }
    const Buffer* buffer = state_.buffer_at(span.begin);
    if (buffer && is_runtime_memory(*buffer) && !buffer->range.contains(span)) {
      report(event, FindingKind::out_of_bounds,
             fmt::format("the {} of a {} runs {} past the end of {}", name, describe(copy),
                         counted(span.end - buffer->range.end, "byte"), buffer->describe()),
             buffer->range.end);
    }
  }

  TraceReader& trace_;
  TraceState state_;
  Stalls stalls_{trace_};
  Findings findings_;
  Findings doubts_;
  std::set<uint64_t> image_handles_;  // And samplers'.
  bool has_xnack_ = false;
  bool failed_ = false;
  bool succeeded_ = false;
  std::unordered_map<uint64_t, uint64_t> group_memories_;  // By agent.
};

}  // namespace

Findings lint(TraceReader& trace) { return Linter(trace).run(); }

}  // namespace hsarr::analysis

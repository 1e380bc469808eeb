#include "analysis/reduce/steps.h"

#include "analysis/decode/packets.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

class StepFinder {
 public:
  StepFinder(const TraceState& state, Range events, const Footprints& seen)
      : state_(state), events_(events), seen_(seen) {}

  void apply(Event event) {
    const bool is_wanted = events_.contains(state_.events());
    if (is_wanted && event.isPacket()) add_packet(event);
    if (is_wanted && event.isCopy()) add_copy(event.getCopy());
    if (is_wanted && event.isCheck()) add_check(event.getCheck());
    if (event.isWrite()) add_write(event.getWrite());  // It may turn out to be a setup.
    if (event.isHostcallBuffer()) mark_setup(event.getHostcallBuffer());
    if (const Function* function = function_of(event)) add_image_call(*function, event.getCall());
  }

  std::vector<Step> steps;

 private:
  void add(Step::Kind kind, uint64_t operation, Footprint footprint) {
    steps.push_back({kind, state_.events(), operation, std::move(footprint)});
  }

  void add_packet(Event event) {
    const auto recorded = event.getPacket();
    const Packet packet = packet_of(recorded);
    if (state_.is_dispatch(event)) {
      add(Step::Kind::dispatch, recorded.getOperation(),
          seen_.contains(recorded.getOperation()) ? Footprint() : guess(recorded));
      steps.back().kernargs = Range::of(packet.kernarg_address(), recorded.getKernargs().size());
      refine(steps.back(), seen_);
    } else if (!packet.is_barrier() && !state_.is_soft_queue(recorded.getQueue())) {
      Footprint footprint;
      if (packet.kind() == Packet::Kind::pm4) footprint.reads = {packet.pm4_commands()};
      add(Step::Kind::transfer, recorded.getOperation(), footprint);
    }
  }

  Footprint guess(schema::Packet::Reader dispatch) const {
    std::vector<const Buffer*> buffers = state_.buffers_named_in(view(dispatch.getKernargs()));
    buffers.push_back(state_.buffer_at(kernel_object_of(dispatch)));
    std::vector<Range> ranges = pixels_.within();
    for (const Buffer* buffer : buffers) {
      if (buffer) ranges.push_back(changeable_part(*buffer));
    }
    return {ranges, ranges};
  }

  void add_copy(schema::Copy::Reader copy) {
    Footprint footprint{.writes = {span_of(copy, copy.getDestination())},
                        .exact = copy.getKind() != schema::Copy::Kind::RECTANGLE};
    if (copy.getKind() != schema::Copy::Kind::FILL) footprint.reads = {span_of(copy, copy.getSource())};
    if (copy.getKind() == schema::Copy::Kind::SWAP) {
      footprint.writes.push_back(span_of(copy, copy.getSource()));
      footprint.reads = footprint.writes;
    }
    if (is_indirect(copy)) {  // Its pointers may lead anywhere.
      footprint = {};
      for (const auto& [address, buffer] : state_.buffers()) footprint.reads.push_back(changeable_part(buffer));
      footprint.writes = footprint.reads;
    }
    add(Step::Kind::transfer, copy.getOperation(), footprint);
  }

  void add_write(schema::Write::Reader write) {
    const bool exact = !write.hasMask() && !has_unknown_writer(write);
    add(Step::Kind::write, 0, {.writes = {Range::of(write.getAddress(), write.getData().getSize())}, .exact = exact});
  }

  void add_check(schema::Check::Reader check) {
    add(Step::Kind::check, check.getOperation(),
        {.reads = {Range::of(check.getAddress(), check.getExpected().getSize())}, .exact = true});
  }

  void mark_setup(uint64_t address) {
    const Buffer* buffer = state_.buffer_at(address);
    for (auto step = steps.rbegin(); buffer && step != steps.rend() && step->event > buffer->created; ++step) {
      const bool within = step->kind == Step::Kind::write && buffer->range.contains(step->footprint.writes[0]);
      if (within) step->kind = Step::Kind::setup;
    }
  }

  void add_image_call(const Function& function, schema::Call::Reader call) {
    const bool transfers = function.action == Action::image_transfer && call.getPhase() == schema::Call::Phase::ENTERED;
    if (!transfers && function.action != Action::image_create) return;
    std::vector<Range> ranges = pixels_.within();
    for (const Buffer* buffer : state_.buffers_named_in(bytes_of(arguments_of(call)))) {
      ranges.push_back(buffer->range);
      if (!transfers) pixels_.add(buffer->range);
    }
    if (transfers) add(Step::Kind::transfer, 0, {ranges, ranges});
  }

  const TraceState& state_;
  Range events_;
  const Footprints& seen_;
  RangeSet pixels_;  // The buffers behind images, which kernels find through descriptors.
};

std::vector<Step> find_steps(TraceReader& trace, Range events, const Footprints& seen, const auto& visit) {
  TraceState state(trace);
  StepFinder finder(state, events, seen);
  walk(trace, state, [&](Event event) {
    visit(event, state);
    finder.apply(event);
  });
  require_undamaged(trace);
  std::erase_if(finder.steps,
                [&](const Step& step) { return step.kind != Step::Kind::setup && !events.contains(step.event); });
  return std::move(finder.steps);
}

}  // namespace

Range changeable_part(const Buffer& buffer) {
  const uint64_t fixed = buffer.code ? std::min(buffer.code->read_only_size(), buffer.range.size()) : 0;
  return {buffer.range.begin + fixed, buffer.range.end};
}

void refine(Step& step, const Footprints& seen) {
  const auto found = seen.find(step.operation);
  if (step.kind != Step::Kind::dispatch || found == seen.end()) return;
  step.footprint = found->second;
  RangeSet reads;
  for (const Range range : step.footprint.reads) reads.add(range);
  reads.remove(step.kernargs);  // The packet brings those along.
  step.footprint.reads = reads.within();
}

std::vector<Step> steps_of(TraceReader& trace, const Footprints& seen) {
  return find_steps(trace, {0, UINT64_MAX}, seen, [](Event, const TraceState&) {});
}

std::vector<Step> steps_among(TraceReader& trace, Range events,
                              const std::function<void(Event, const TraceState&)>& visit) {
  return find_steps(trace, events, {}, visit);
}

}  // namespace hsarr::analysis

#include "model/order/work_model.h"

#include <utility>

namespace hsarr {
namespace {

constexpr uint64_t kLaneLength = uint64_t{1} << 36;
constexpr size_t kMaxCopyLanes = 32;

}  // namespace

void WorkModel::apply(Event event) {
  const uint32_t thread = event.getThread();
  known_to(thread).add(std::exchange(threads_[thread].blocking_copy, {}));

  using E = schema::Event;
  switch (event.which()) {
    case E::CREATE_SIGNAL:
      signals_.insert_or_assign(event.getCreateSignal().getHandle(), SignalModel(event.getCreateSignal().getValue()));
      break;
    case E::DESTROY_SIGNAL:
      signals_.erase(event.getDestroySignal());
      break;
    case E::CHANGE_SIGNAL:
      if (const auto found = signals_.find(event.getChangeSignal().getSignal()); found != signals_.end()) {
        found->second.change(event.getChangeSignal(), known_to(thread));
        wake(found->first);
      }
      break;
    case E::WAIT:
      threads_[thread].waiting = true;
      break;
    case E::OBSERVE:
      observe(thread, event.getObserve());
      break;
    case E::CREATE_QUEUE:
      if (event.getCreateQueue().getAgent() == 0) soft_queues_.insert(event.getCreateQueue().getHandle());
      break;
    case E::DESTROY_QUEUE:
      destroy_queue(event.getDestroyQueue());
      break;
    case E::PACKET:
      submit_packet(event);
      break;
    case E::COPY:
      submit_copy(event);
      break;
    case E::CANCEL:
      cancel(thread, event.getCancel());
      break;
    case E::STOP:
      while (!lines_.empty()) destroy_queue(lines_.begin()->first.first);
      signals_.clear();
      soft_queues_.clear();
      break;
    default:
      break;
  }
  if (progress_.apply(event)) {
    for (const uint64_t operation : progress_.just_finished()) force(operation);
  }
  run_ready();
  ++events_;
}

const SignalModel* WorkModel::signal(uint64_t handle) const {
  const auto found = signals_.find(handle);
  return found == signals_.end() ? nullptr : &found->second;
}

std::vector<const WorkModel::Node*> WorkModel::blocked() const {
  std::vector<const Node*> firsts;
  for (const auto& [key, line] : lines_) {
    if (!line.waiting.empty()) firsts.push_back(&line.waiting.front());
  }
  std::ranges::sort(firsts, {}, &Node::event);
  return firsts;
}

PlaceSet& WorkModel::known_to(uint32_t thread) { return threads_[evidence_ == Evidence::all ? 0 : thread].known; }

void WorkModel::submit_packet(Event event) {
  const uint64_t queue = event.getPacket().getQueue();
  if (queue == 0 || soft_queues_.contains(queue)) return;  // The program's own calls complete those.
  const Packet packet = packet_of(event.getPacket());
  enqueue({queue, evidence_ == Evidence::all ? 0 : event.getThread()}, {.number = event.getPacket().getOperation(),
                                                                        .event = events_,
                                                                        .queue = queue,
                                                                        .completion = packet.completion_signal(),
                                                                        .gate = packet.gate(),
                                                                        .has_barrier_bit = packet.has_barrier_bit(),
                                                                        .is_barrier = packet.is_barrier(),
                                                                        .earlier = known_to(event.getThread())});
}

void WorkModel::submit_copy(Event event) {
  const auto copy = event.getCopy();
  Thread& thread = threads_[event.getThread()];
  Node operation{.number = copy.getOperation(),
                 .event = events_,
                 .completion = copy.getCompletion(),
                 .earlier = known_to(event.getThread())};
  if (copy.getKind() == schema::Copy::Kind::BLOCKING || copy.getKind() == schema::Copy::Kind::FILL) {
    Line line;
    line.waiting.push_back(std::move(operation));
    run_first(line);
    thread.blocking_copy = std::move(line.finished);
    return;
  }
  for (const uint64_t signal : copy.getDependencies()) {
    if (signal != 0) operation.gate.dependencies.push_back({signal});
  }
  thread.last_copy_signal = copy.getCompletion();
  enqueue({0, copy.getOperation()}, std::move(operation));
}

void WorkModel::cancel(uint32_t thread, uint64_t operation) {
  lines_.erase({0, operation});
  line_of_waiting_.erase(operation);
  const auto found = signals_.find(threads_[thread].last_copy_signal);
  if (found != signals_.end()) found->second.take_back(operation);
}

void WorkModel::observe(uint32_t thread, schema::Observation::Reader observation) {
  const bool waited = std::exchange(threads_[thread].waiting, false);
  const auto found = signals_.find(observation.getSignal());
  const PlaceSet* known = found == signals_.end() ? nullptr : found->second.observe(observation.getValue());
  if (known && (evidence_ == Evidence::all || (waited && !observation.getTimedOut()))) known_to(thread).add(*known);
}

void WorkModel::destroy_queue(uint64_t handle) {
  soft_queues_.erase(handle);
  for (auto line = lines_.lower_bound({handle, 0}); line != lines_.end() && line->first.first == handle;) {
    for (const Node& operation : line->second.waiting) line_of_waiting_.erase(operation.number);
    if (line->second.lane) spare_lanes_.push_back(*line->second.lane);
    line = lines_.erase(line);
  }
}

// The operation did finish, so whatever holds it up here was released in a way that the trace does not show.
void WorkModel::force(uint64_t operation) {
  const auto waiting = line_of_waiting_.find(operation);
  if (waiting == line_of_waiting_.end()) return;
  const LineKey key = waiting->second;
  for (auto line = lines_.find(key); line != lines_.end() && line_of_waiting_.contains(operation);) {
    if (line->second.waiting.empty()) break;
    pass_gate(line->second.waiting.front(), key);
    run_first(line->second);
  }
  ready_.push_back(key);
}

void WorkModel::enqueue(LineKey key, Node operation) {
  Line& line = lines_[key];
  if (line.waiting.empty()) ready_.push_back(key);
  line_of_waiting_[operation.number] = key;
  line.waiting.push_back(std::move(operation));
}

void WorkModel::wake(uint64_t signal) {
  if (const auto node = sleepers_.extract(signal)) {
    ready_.insert(ready_.end(), node.mapped().begin(), node.mapped().end());
  }
}

void WorkModel::run_ready() {
  while (!ready_.empty()) {
    const auto found = lines_.find(ready_.back());
    ready_.pop_back();
    if (found == lines_.end()) continue;
    auto& [key, line] = *found;
    while (!line.waiting.empty() && pass_gate(line.waiting.front(), key)) run_first(line);
    if (key.first == 0 && line.waiting.empty()) lines_.erase(found);
  }
}

// Takes in the dependencies that are met. If they are not enough, the line sleeps until one of the others changes.
bool WorkModel::pass_gate(Node& operation, LineKey key) {
  auto& dependencies = operation.gate.dependencies;
  while (!dependencies.empty()) {
    const auto alternatives = std::span(dependencies).last(operation.gate.any ? dependencies.size() : 1);
    const std::optional<PlaceSet> known = known_when_any(alternatives);
    if (!known) {
      for (const Dependency& dependency : alternatives) sleepers_[dependency.signal].insert(key);
      return false;
    }
    operation.earlier.add(*known);
    dependencies.resize(dependencies.size() - alternatives.size());
  }
  return true;
}

// What has finished whichever of them is met first.
std::optional<PlaceSet> WorkModel::known_when_any(std::span<const Dependency> alternatives) const {
  std::optional<PlaceSet> common;
  for (const Dependency& dependency : alternatives) {
    const SignalModel* model = signal(dependency.signal);
    const PlaceSet* known = model ? model->known_when(dependency) : nullptr;
    if (known) common = common ? *common & *known : *known;
  }
  return common;
}

void WorkModel::run_first(Line& line) {
  Node operation = std::move(line.waiting.front());
  line.waiting.pop_front();
  line_of_waiting_.erase(operation.number);
  operation.earlier.add(operation.has_barrier_bit ? line.finished : line.before_next);
  operation.place = next_place(line, operation);
  if (on_start_) on_start_(operation);

  PlaceSet finished = operation.earlier;
  finished.add(operation.place);
  line.finished.add(finished);
  // Packets start in order, and none starts while a barrier packet is unfinished.
  line.before_next = operation.is_barrier ? finished : std::move(operation.earlier);
  if (const auto found = signals_.find(operation.completion); found != signals_.end()) {
    found->second.decrement(operation.number, std::move(finished));
    wake(found->first);
  }
}

uint64_t WorkModel::next_place(Line& line, const Node& operation) {
  if (operation.queue == 0) return lanes_[copy_lane(operation.earlier)]++;
  if (!line.lane) line.lane = new_lane();
  return lanes_[*line.lane]++;
}

// A copy may take any lane. A lane whose last copy precedes this one keeps the sets of places small.
size_t WorkModel::copy_lane(const PlaceSet& earlier) {
  const auto found = std::ranges::find_if(copy_lanes_, [&](size_t lane) { return earlier.contains(lanes_[lane] - 1); });
  if (found != copy_lanes_.end()) return *found;
  if (copy_lanes_.size() < kMaxCopyLanes) copy_lanes_.push_back(new_lane());
  return copy_lanes_.back();
}

size_t WorkModel::new_lane() {
  if (spare_lanes_.empty()) {
    lanes_.push_back(lanes_.size() * kLaneLength);
    return lanes_.size() - 1;
  }
  const size_t lane = spare_lanes_.back();
  spare_lanes_.pop_back();
  return lane;
}

}  // namespace hsarr

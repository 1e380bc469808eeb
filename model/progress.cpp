#include "model/progress.h"

#include <utility>

#include "format/finished.h"

namespace hsarr {

bool Progress::apply(Event event) {
  using E = schema::Event;
  switch (event.which()) {
    case E::PACKET:
      if (const auto packet = event.getPacket(); !soft_queues_.contains(packet.getQueue())) {
        submit(packet.getOperation(), packet.getQueue());
      }
      break;
    case E::COPY:
      submit(event.getCopy().getOperation(), 0);
      break;
    case E::CANCEL:
      remove(event.getCancel());
      break;
    case E::FINISHED:
      take_report(event.getFinished());
      return !is_continued_;
    case E::CREATE_QUEUE:
      if (event.getCreateQueue().getAgent() == 0) soft_queues_.insert(event.getCreateQueue().getHandle());
      break;
    case E::DESTROY_QUEUE:
      soft_queues_.erase(event.getDestroyQueue());
      if (const auto queue = queues_.extract(event.getDestroyQueue())) {
        for (const uint64_t operation : queue.mapped()) unfinished_.erase(operation);
      }
      break;
    case E::STOP:
      *this = {};
      break;
    default:
      break;
  }
  return false;
}

void Progress::submit(uint64_t operation, uint64_t queue) {
  if (unfinished_.emplace(operation, queue).second) queues_[queue].push_back(operation);
}

void Progress::take_report(schema::Finished::Reader finished) {
  if (!std::exchange(is_continued_, is_continued(finished))) just_finished_.clear();
  for (const uint64_t last : finished.getThrough()) finish_through(last);
  for (const uint64_t operation : finished.getOnly()) {
    if (remove(operation)) just_finished_.push_back(operation);
  }
  if (!is_continued_) std::ranges::sort(just_finished_);
}

void Progress::finish_through(uint64_t last) {
  const auto found = unfinished_.find(last);
  if (found == unfinished_.end()) return;
  std::deque<uint64_t>& queue = queues_[found->second];
  for (; !queue.empty() && queue.front() <= last; queue.pop_front()) {
    if (unfinished_.erase(queue.front()) != 0) just_finished_.push_back(queue.front());
  }
}

bool Progress::remove(uint64_t operation) {
  const auto node = unfinished_.extract(operation);
  if (!node) return false;
  std::deque<uint64_t>& queue = queues_[node.mapped()];
  while (!queue.empty() && !is_unfinished(queue.front())) queue.pop_front();
  return true;
}

}  // namespace hsarr

#include "emulator/driver/events.h"

#include <algorithm>
#include <atomic>
#include <chrono>

namespace hsarr::emulator {
namespace {

constexpr uint64_t kEmptyMailbox = ~uint64_t{0};
constexpr uint32_t kFirstSystemEvent = 0x4000'0000;
constexpr uint32_t kWaitForever = 0xffff'ffff;

}  // namespace

void Events::set_mailboxes(std::shared_ptr<Storage> page) {
  refuse_unless(page && page->info().size >= KFD_SIGNAL_EVENT_LIMIT * sizeof(uint64_t));
  std::fill_n(reinterpret_cast<uint64_t*>(page->bytes()), KFD_SIGNAL_EVENT_LIMIT, kEmptyMailbox);
  const std::lock_guard lock(mutex_);
  mailboxes_ = std::move(page);
}

Events::Event& Events::event(uint32_t event_id) {
  const auto found = events_.find(event_id);
  refuse_unless(found != events_.end());
  return found->second;
}

void Events::create(kfd_ioctl_create_event_args& args) {
  const std::lock_guard lock(mutex_);
  const bool is_signal = args.event_type == KFD_IOC_EVENT_SIGNAL || args.event_type == KFD_IOC_EVENT_DEBUG_EVENT;
  uint32_t id = is_signal ? lowest_free_ : kFirstSystemEvent;
  while (events_.contains(id)) ++id;
  if (is_signal) {
    refuse_unless(mailboxes_ && id < KFD_SIGNAL_EVENT_LIMIT, ENOSPC);
    lowest_free_ = id + 1;
    args.event_slot_index = id;
  }
  events_[id] = {.type = args.event_type, .auto_reset = args.auto_reset != 0};
  args.event_page_offset = is_signal ? mailboxes_->mmap_offset() : 0;
  args.event_id = args.event_trigger_data = id;
}

void Events::destroy(uint32_t event_id) {
  const std::lock_guard lock(mutex_);
  for (Watch* watch : event(event_id).watches) {
    watch->event = nullptr;
    watch->sleeper->notify_one();
  }
  events_.erase(event_id);
  lowest_free_ = std::min(lowest_free_, event_id);
}

void Events::set(uint32_t event_id) {
  const std::lock_guard lock(mutex_);
  fire(event(event_id));
}

void Events::reset(uint32_t event_id) {
  const std::lock_guard lock(mutex_);
  event(event_id).signaled = false;
}

void Events::fire(Event& event) {
  event.signaled = !event.auto_reset || event.watches.empty();
  ++event.age;
  for (Watch* watch : event.watches) {
    watch->fired = true;
    watch->sleeper->notify_one();
  }
}

// Since interface 1.14, a signal event's data starts with the age that the waiter last saw; 0 if it keeps none.
__u64& Events::age_seen(Event& event, kfd_event_data& data) {
  auto& given = reinterpret_cast<__u64&>(data);
  return given != 0 ? given : event.age_seen_by.try_emplace(std::this_thread::get_id(), kFirstAge).first->second;
}

void Events::wait(kfd_ioctl_wait_events_args& args) {
  const std::span items(reinterpret_cast<kfd_event_data*>(args.events_ptr), args.num_events);
  std::condition_variable sleeper;
  std::vector<Watch> watches(items.size());
  std::unique_lock lock(mutex_);
  for (size_t i = 0; i < items.size(); ++i) watches[i] = {&event(items[i].event_id), &sleeper};
  for (size_t i = 0; i < items.size(); ++i) {
    Event& watched = *watches[i].event;
    watches[i].fired =
        watched.signaled || (watched.type == KFD_IOC_EVENT_SIGNAL && age_seen(watched, items[i]) != watched.age);
    if (watched.auto_reset) watched.signaled = false;
    watched.watches.push_back(&watches[i]);
  }

  const auto lost = [&] { return std::ranges::count(watches, nullptr, &Watch::event) > 0; };
  const auto over = [&] {
    const auto fired = std::ranges::count(watches, true, &Watch::fired);
    return lost() || (args.wait_for_all ? fired == std::ssize(watches) : fired > 0);
  };
  if (args.timeout == kWaitForever) {
    sleeper.wait(lock, over);
  } else if (args.timeout != 0) {
    sleeper.wait_for(lock, std::chrono::milliseconds(args.timeout), over);
  }

  for (size_t i = 0; i < items.size(); ++i) {
    Event* watched = watches[i].event;
    if (!watched) continue;
    std::erase(watched->watches, &watches[i]);
    if (!watches[i].fired) continue;
    if (watched->type == KFD_IOC_EVENT_MEMORY) items[i].memory_exception_data = watched->fault;
    if (watched->type == KFD_IOC_EVENT_SIGNAL) age_seen(*watched, items[i]) = watched->age;
  }
  refuse_unless(!lost(), EIO);
  args.wait_result = over() ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
}

void Events::signal_event(uint32_t event_id) {
  const std::lock_guard lock(mutex_);
  const auto found = events_.find(event_id);
  if (found != events_.end() && event_id < KFD_SIGNAL_EVENT_LIMIT) fire(found->second);
}

bool Events::empty_mailbox(uint32_t event_id) {
  if (event_id >= KFD_SIGNAL_EVENT_LIMIT) return false;
  const std::atomic_ref mailbox(reinterpret_cast<uint64_t*>(mailboxes_->bytes())[event_id]);
  return mailbox != kEmptyMailbox && mailbox.exchange(kEmptyMailbox) != kEmptyMailbox;
}

void Events::check_mailboxes(std::optional<uint32_t> event_id) {
  const std::lock_guard lock(mutex_);
  if (event_id && events_.contains(*event_id) && empty_mailbox(*event_id)) return fire(event(*event_id));
  for (auto& [id, candidate] : events_) {
    if (empty_mailbox(id)) fire(candidate);
  }
}

void Events::memory_fault(unsigned gpu, uint64_t page, bool read_only) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, candidate] : events_) {
    if (candidate.type != KFD_IOC_EVENT_MEMORY) continue;
    candidate.fault = {
        .failure = {.NotPresent = !read_only, .ReadOnly = read_only}, .va = page, .gpu_id = kFirstGpuId + gpu};
    fire(candidate);
  }
}

}  // namespace hsarr::emulator

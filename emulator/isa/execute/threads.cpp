#include "emulator/isa/execute/threads.h"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <system_error>

namespace hsarr::isa {
namespace {

// In a virtual machine, Linux may wake a thread on its waker's core though another is idle, and leave it there.
void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

class ThreadPool {
 public:
  void share(unsigned helpers, const std::function<void()>& work) {
    const std::unique_lock lock(in_use_, std::try_to_lock);
    if (!lock) return work();
    hire(helpers);
    work_ = &work;
    sharers_core_ = sched_getcpu();
    finished_ = 0;
    vacancies_ = helpers;
    vacancies_.notify_all();
    work();
    const unsigned joined = helpers - vacancies_.exchange(0);
    spin_until([&] { return finished_ == joined; });
  }

 private:
  void hire(unsigned helpers) {
    try {
      for (; hired_ < helpers; ++hired_) std::thread([this] { help(); }).detach();
    } catch (const std::system_error&) {
      return;  // Fewer threads give the same result.
    }
  }

  [[noreturn]] void help() {
    using Clock = std::chrono::steady_clock;
    for (;;) {
      // More work usually follows at once, and waking up takes long.
      const auto bedtime = Clock::now() + std::chrono::microseconds(100);
      spin_until([&] { return vacancies_ > 0 || Clock::now() > bedtime; });
      vacancies_.wait(0);
      leave_core(sharers_core_);
      if (unsigned open = vacancies_; open > 0 && vacancies_.compare_exchange_strong(open, open - 1)) {
        (*work_)();
        ++finished_;
      }
    }
  }

  std::mutex in_use_;
  unsigned hired_ = 0;
  const std::function<void()>* work_ = nullptr;
  std::atomic<int> sharers_core_ = -1;
  std::atomic<unsigned> vacancies_ = 0, finished_ = 0;
};

}  // namespace

void share_work(unsigned threads, const std::function<void()>& work) {
  static ThreadPool& pool = *new ThreadPool;  // Its threads last as long as the process.
  pool.share(threads - 1, work);
}

}  // namespace hsarr::isa

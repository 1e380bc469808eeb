// `random SEED` makes up a program of threads, shared queues, copies, host accesses and reused signals, and runs it.
//
// The steps have one order, in which the CPU works out what every buffer must hold. Each step waits only for the
// earlier steps that it conflicts with, so the program is free of races; and no step waits for a later one, so it
// cannot deadlock.
#include <atomic>
#include <random>
#include <set>
#include <thread>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

constexpr size_t kBufferWords = 192;  // Several buffers share a page.
constexpr size_t kStepsPerRound = 40;

enum class Action { kMix, kAsyncCopy, kBlockingCopy, kFill, kHostWrite, kHostRead, kCount };

struct Buffer {
  Words on_gpu;
  Words on_host;             // Empty for VRAM.
  Values contents;           // After the steps planned so far.
  std::set<size_t> writer;   // The last step of this round to write it, if any.
  std::set<size_t> readers;  // The steps that have read it since.

  hsa_agent_t owner() const { return on_host.empty() ? gpu().agent : host().agent; }
};

struct Step {
  Action action;
  unsigned thread;
  size_t lane;      // A queue, or one past them for the runtime's copy engines.
  size_t turn;      // Lanes run in order, so steps enter them in the planned order.
  bool host_waits;  // For the dependencies; otherwise the GPU does.
  bool polls;
  const Buffer* to;
  const Buffer* from;
  uint32_t salt;
  Values values;  // What the host writes, or must read.
  std::set<size_t> after;
};

class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed), threads_(1 + below(4)), queues_(1 + below(3)) {
    const Words shared = pinned(3 * kBufferWords);
    for (size_t i = 0; i < 3; ++i) add_pinned(shared.subspan(i * kBufferWords, kBufferWords));
    add_pinned(allocate(host().coarse, kBufferWords));
    const Words own = anonymous_pages(2).subspan(below(kWords), kBufferWords);
    buffers_.push_back({lock(own), own});
    for (size_t i = 1 + below(4); i > 0; --i) buffers_.push_back({vram(kBufferWords)});

    for (Buffer& buffer : buffers_) {
      buffer.contents = pattern(random_(), kBufferWords);
      buffer.on_host.empty() ? upload(buffer.on_gpu, buffer.contents) : store(buffer.on_host, buffer.contents);
    }
    for (size_t i = 0; i < kStepsPerRound; ++i) done_.push_back(make_signal());
  }

  void run() {
    for (size_t rounds = 1 + below(3); rounds > 0; --rounds) run_round();
    for (const Buffer& buffer : buffers_) {
      buffer.on_host.empty() ? expect_words(download(buffer.on_gpu), buffer.contents)
                             : expect_words(buffer.on_host, buffer.contents);
    }
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  void add_pinned(Words words) { buffers_.push_back({words, words}); }

  void run_round() {
    std::vector<size_t> turns_planned(queues_.size() + 1);
    std::vector<Step> steps;
    for (size_t index = 0; index < kStepsPerRound; ++index) {
      Step& step = steps.emplace_back(plan(index));
      if (!on_host(step.action)) step.turn = turns_planned[step.lane]++;
    }

    std::vector<std::atomic<size_t>> turns(turns_planned.size());
    in_threads(threads_, [&](unsigned thread) {
      for (size_t index = 0; index < steps.size(); ++index) {
        if (steps[index].thread == thread) take(steps[index], done_[index], turns[steps[index].lane]);
      }
    });

    for (const hsa_signal_t signal : done_) wait(signal);
    for (const hsa_signal_t signal : done_) hsa_signal_silent_store_relaxed(signal, 1);
    for (Buffer& buffer : buffers_) buffer.writer = buffer.readers = {};
  }

  static bool on_host(Action action) { return action == Action::kHostWrite || action == Action::kHostRead; }

  Buffer& pick(const std::function<bool(const Buffer&)>& suits) {
    while (true) {
      Buffer& buffer = buffers_[below(buffers_.size())];
      if (suits(buffer)) return buffer;
    }
  }

  Step plan(size_t index) {
    const Action action =
        below(3) == 0 ? Action::kMix : static_cast<Action>(below(static_cast<size_t>(Action::kCount)));
    // The blocking calls want pointers that the runtime allocated; the host needs memory that it can reach.
    const auto usable = [&](const Buffer& buffer) {
      if (on_host(action)) return !buffer.on_host.empty();
      if (action == Action::kFill || action == Action::kBlockingCopy) return &buffer != &buffers_[kLockedBuffer];
      return true;
    };
    Buffer& to = pick(usable);
    Buffer& from = pick([&](const Buffer& buffer) { return usable(buffer) && &buffer != &to; });
    Step step = {.action = action,
                 .thread = static_cast<unsigned>(below(threads_)),
                 .lane = action == Action::kMix ? below(queues_.size()) : queues_.size(),
                 .host_waits = (action != Action::kMix && action != Action::kAsyncCopy) || below(4) == 0,
                 .polls = below(4) == 0,
                 .to = &to,
                 .from = &from,
                 .salt = static_cast<uint32_t>(random_())};

    if (action != Action::kFill && action != Action::kHostWrite) {
      step.after = from.writer;
      step.values = from.contents;
      from.readers.insert(index);
    }
    if (action == Action::kMix) step.values = mixed(step.values, step.salt);
    if (action == Action::kFill) step.values.assign(kBufferWords, step.salt);
    if (action == Action::kHostWrite) step.values = pattern(step.salt % 4, kBufferWords);  // Contents recur.
    if (action != Action::kHostRead) {
      step.after.merge(to.writer);
      step.after.merge(to.readers);
      to = {to.on_gpu, to.on_host, step.values, {index}, {}};
    }
    return step;
  }

  void take(const Step& step, hsa_signal_t done, std::atomic<size_t>& turn) const {
    std::vector<hsa_signal_t> pending;
    for (const size_t earlier : step.after) {
      if (!step.host_waits) {
        pending.push_back(done_[earlier]);
      } else if (step.polls) {
        while (hsa_signal_load_scacquire(done_[earlier]) != 0) std::this_thread::yield();
      } else {
        wait(done_[earlier]);
      }
    }
    if (on_host(step.action)) return perform(step, pending, done);
    for (size_t now = turn; now != step.turn; now = turn) turn.wait(now);
    perform(step, pending, done);
    ++turn;
    turn.notify_all();
  }

  void perform(const Step& step, const std::vector<hsa_signal_t>& pending, hsa_signal_t done) const {
    const Words to = step.to->on_gpu, from = step.from->on_gpu;
    switch (step.action) {
      case Action::kMix:
        for (const hsa_signal_t signal : pending) queues_[step.lane].submit(barrier({signal}));
        queues_[step.lane].submit(mix(to, from, step.salt), done);
        return;
      case Action::kAsyncCopy:
        // With the CPU on both sides a host thread would copy, and it cannot use the GPU's address of locked memory.
        copy_async(to, step.from->on_host.empty() ? step.to->owner() : gpu().agent, from, step.from->owner(), pending,
                   done);
        return;
      case Action::kBlockingCopy:
        check(hsa_memory_copy(to.data(), from.data(), to.size_bytes()));
        break;
      case Action::kFill:
        check(hsa_amd_memory_fill(to.data(), step.salt, to.size()));
        break;
      case Action::kHostWrite:
        store(step.to->on_host, step.values);
        break;
      default:
        expect_words(step.from->on_host, step.values);
    }
    hsa_signal_store_screlease(done, 0);
  }

  static constexpr size_t kLockedBuffer = 4;

  std::mt19937 random_;
  unsigned threads_;
  std::vector<Queue> queues_;
  std::vector<Buffer> buffers_;
  std::vector<hsa_signal_t> done_;  // One per step, reused in every round.
};

SCENARIO(random) { RandomProgram(number_argument(1)).run(); }

}  // namespace
}  // namespace hsarr::programs

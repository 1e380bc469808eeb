// hsarr-replayer SOCKET: replays one trace, as the engine tells it over that descriptor. The engine starts it, with the
// device and the runtime set up.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "base/debug_log.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"
#include "replay/memory/placement.h"
#include "replay/session/session.h"

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxAttempts = 32;

// The runtime's exit handlers would wait for a GPU that may be stuck.
[[noreturn]] void finish(const ReplayerEnd& engine, const Result& result) noexcept {
  try {
    engine.send(result);
  } catch (const std::exception&) {
    _exit(1);  // The engine reports a replayer that ended with no result.
  }
  _exit(0);
}

// Starts this program again, so that its own mappings land elsewhere. They move with the limit on the stack's size,
// even where the system does not randomise them.
void start_again(char** argv, int attempt, rlimit stack) {
  if (attempt >= kMaxAttempts)
    throw unsupported("the trace's addresses cannot be had in this process; is `ulimit -v` set?");
  debug_log("replay: the trace's addresses are taken; starting again");
  const std::string next = std::to_string(attempt + 1);
  const std::string usual_stack = std::to_string(stack.rlim_cur);
  stack.rlim_cur = std::min(stack.rlim_max, static_cast<rlim_t>(attempt + 1) << 40);
  setrlimit(RLIMIT_STACK, &stack);
  execl("/proc/self/exe", argv[0], argv[1], next.c_str(), usual_stack.c_str(), nullptr);
  throw_errno("cannot start the replayer again");
}

void reserve_or_start_again(const Survey& survey, int argc, char** argv) {
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  if (argc == 4) {
    stack.rlim_cur = std::stoull(argv[3]);
    setrlimit(RLIMIT_STACK, &stack);
    // The C library has already taken the raised limit for the size of a thread's stack.
    pthread_attr_t threads;
    pthread_attr_init(&threads);
    pthread_attr_setstacksize(&threads, 8 * kMiB);
    pthread_setattr_default_np(&threads);
  }
  if (!reserve_addresses(survey.addresses)) start_again(argv, argc == 4 ? std::stoi(argv[2]) : 0, stack);
}

// Only settings that are plain numbers, and that change how work runs, carry over. The user's own win.
void set_runtime_variables(const Survey& survey) {
  for (const char* name :
       {"HSA_ENABLE_SDMA", "HSA_ENABLE_PEER_SDMA", "HSA_FORCE_FINE_GRAIN_PCIE", "HSA_XNACK", "HSA_NO_SCRATCH_RECLAIM",
        "HSA_NO_SCRATCH_THREAD_LIMITER", "HSA_SCRATCH_MEM", "HSA_SCRATCH_SINGLE_LIMIT"}) {
    const auto found = survey.environment.find(name);
    if (found != survey.environment.end() && found->second.find_first_not_of("0123456789") == std::string::npos) {
      setenv(name, found->second.c_str(), 0);
    }
  }
  setenv("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1", 1);  // VramBlocks does its job.
}

// Bounds the calls that block: after a fault, or with a broken driver, a copy never returns.
void watch_calls(Session& session, Seconds timeout, const ReplayerEnd& engine) {
  constexpr auto kPause = 50ms;
  Runtime& runtime = session.runtime();
  uint64_t number = 0;
  for (Seconds taken{}, since_error{};;) {
    std::this_thread::sleep_for(kPause);
    const std::scoped_lock lock(runtime.lock());
    const auto call = runtime.call_in_progress();
    if (!call) continue;
    if (std::exchange(number, call->number) != call->number) {
      taken = since_error = {};
      continue;
    }
    taken += session.lookout().look_during_call(call->function);
    if (runtime.error()) since_error += kPause;
    if (since_error > 200ms || taken > std::max<Seconds>(timeout, 5s)) {
      finish(engine, session.abandon(call->function));
    }
  }
}

Command next_command(const ReplayerEnd& engine) {
  std::optional<Command> command = engine.receive();
  if (!command) _exit(0);  // Nobody is left to answer.
  return std::move(*command);
}

Answer carry_out(Session& session, Command command) {
  if (std::holds_alternative<Finish>(command)) return session.finish();
  if (std::holds_alternative<Save>(command)) {
    if (std::optional<Saved> saved = session.save()) return std::move(*saved);
  }
  if (const auto* step = std::get_if<StepTo>(&command)) session.step_to(step->operation);
  if (const auto* read = std::get_if<Read>(&command)) session.send_memory(read->range);
  if (auto* saved = std::get_if<Saved>(&command)) session.restore(std::move(*saved));
  if (const auto* piece = std::get_if<Piece>(&command)) session.restore(*piece);
  return Paused{session.position()};
}

[[noreturn]] void replay(const ReplayerEnd& engine, int argc, char** argv) {
  engine.send(Hello{});
  const Request request = std::get<Request>(next_command(engine));
  show_full_names(request.full_names);
  TraceReader trace(request.trace);
  const Survey survey(trace);
  // A rank's own fault is worth a try, since it may not need its peers.
  if (const Membership job = membership_of(request, survey); !job.missing.empty() && !job.has_fault)
    throw unsupported(job.missing);
  reserve_or_start_again(survey, argc, argv);
  set_runtime_variables(survey);
  auto& session = *new Session(request, trace, survey, engine);
  std::thread(watch_calls, std::ref(session), Seconds(request.timeout), std::cref(engine)).detach();
  try {
    for (Answer answer = Paused{session.position()};; answer = carry_out(session, next_command(engine))) {
      if (const auto* result = std::get_if<Result>(&answer)) finish(engine, *result);
      engine.send(answer);
    }
  } catch (const Stop& stop) {
    finish(engine, session.stopped_by(stop));
  }
}

}  // namespace
}  // namespace hsarr::replay

int main(int argc, char** argv) {
  using namespace hsarr::replay;
  if (argc != 2 && argc != 4) {
    std::fputs("This program is part of hsarr; run `hsarr replay` instead.\n", stderr);
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGXFSZ, SIG_IGN);  // Under `ulimit -f`, an error says more.
  // ROCr would write a core file of the GPU at each trap, and `minimize` brings on hundreds.
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  const ReplayerEnd engine(static_cast<int>(std::strtol(argv[1], nullptr, 10)));
  try {
    replay(engine, argc, argv);
  } catch (const Stop& stop) {
    finish(engine, {.outcome = stop.outcome, .failure = stop.failure, .runtime_lacking = stop.runtime_lacking});
  } catch (const std::bad_alloc&) {
    finish(engine,
           {.error = "the replay ran out of memory; if you trust the trace, raise the limit or use a larger machine"});
  } catch (const std::exception& error) {
    finish(engine, {.error = error.what()});
  }
}

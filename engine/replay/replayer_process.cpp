#include "engine/replay/replayer_process.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>

#include "analysis/wording.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

// The replayer's descriptors. The last two join it to its own emulator, so that it can ask whether work waits.
enum SharedFile { kFromEngine = kFirstSharedFile, kEmulatorFromEngine, kAsker, kMonitor };

std::array<File, 2> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a socket");
  return {File(ends[0]), File(ends[1])};
}

std::vector<Range> as_ranges(const std::vector<isa::AddressRange>& spans) {
  std::vector<Range> ranges;
  ranges.reserve(spans.size());
  for (const auto [address, size] : spans) ranges.push_back(Range::of(address, size));
  return ranges;
}

// The runtime aborts on some errors, and a hostile trace can crash it.
replay::Result result_of_crash(const Exit& exit) {
  const std::string how = exit.signal != 0 ? strsignal(exit.signal) : fmt::format("status {}", exit.status);
  const std::string words = analysis::last_line(exit.errors);
  if (rlimit addresses{}; getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) {
    return refusal(FindingKind::unsupported,
                   fmt::format("ROCr failed ({}), probably since it reserves more addresses than "
                               "`ulimit -v` allows; bound memory with `ulimit -d` instead",
                               how));
  }
  return refusal(FindingKind::crash,
                 fmt::format("the replayer ended inside the runtime ({}){}{}", how, words.empty() ? "" : ": ", words));
}

}  // namespace

replay::Result refusal(FindingKind kind, std::string message) {
  return {.outcome = replay::Outcome::unsupported, .failure = Finding{kind, std::move(message)}};
}

ReplayerProcess::ReplayerProcess(const ReplaySetup& setup)
    : request_(setup.request),
      settings_(setup.settings),
      device_(setup.device),
      tapes_(setup.tapes),
      conductor_(setup.conductor),
      place_(setup.place),
      logs_accesses_(setup.logs_accesses) {
  settings_.tapes = tapes_ != nullptr;
  if (tapes_) tapes_->start_over();
  request_.tells_headway = device_.on_headway && place_ == 0;
  request_.stale_vram = setup.device.stale_vram();
  request_.full_names = shows_full_names();
  auto replayer = socket_pair(), emulator = socket_pair(), motion = socket_pair();
  Command command{.arguments = {setup.device.library("hsarr-replayer"), std::to_string(kFromEngine)},
                  .environment = setup.environment,
                  .capture_output = true,
                  .shared_files = {replayer[1].descriptor()}};
  to_replayer_ = std::move(replayer[0]);
  if (setup.device.kind() == DeviceKind::emulator) {
    for (const File* file : {&emulator[1], &motion[0], &motion[1]}) command.shared_files.push_back(file->descriptor());
    command.environment.set(emulator::kConnectionVariable, std::to_string(kEmulatorFromEngine));
    request_.monitor = kAsker;
    settings_.monitor = kMonitor;
    to_emulator_ = std::move(emulator[0]);
  }
  if (conductor_) {
    request_.host_files = kFirstSharedFile + command.shared_files.size();
    command.shared_files.push_back(conductor_->host_files().descriptor());
  }
  process_.emplace(command);
}

replay::Answer ReplayerProcess::next_answer() {
  for (;;) {
    wait_for_replayer();
    std::optional<replay::Answer> answer = replayer().receive();
    if (!answer) return end(std::nullopt);
    if (auto* result = std::get_if<replay::Result>(&*answer)) return end(std::move(*result));
    if (const auto* made = std::get_if<replay::Headway>(&*answer)) {
      const auto left = static_cast<double>(made->dispatches - std::min(made->dispatches, made->finished));
      device_.on_headway(made->finished, made->dispatches,
                         made->seconds * left / static_cast<double>(made->finished - 1));
      continue;
    }
    if (serve_rank(*answer)) continue;
    if (!std::holds_alternative<Hello>(*answer)) return std::move(*answer);
    send(request_);  // It asks again if it must start again.
  }
}

// False if it is not for the conductor.
bool ReplayerProcess::serve_rank(const replay::Answer& answer) {
  if (const auto* standing = std::get_if<replay::Yield>(&answer)) {
    send(conductor_->yield(place_, *standing));
  } else if (const auto* offer = std::get_if<replay::Offer>(&answer)) {
    conductor_->offer(*offer, receive_file_of(*offer, replayer()));
  } else if (const auto* take = std::get_if<replay::Take>(&answer)) {
    conductor_->answer(*take, replayer());
  } else {
    return false;
  }
  return true;
}

void ReplayerProcess::wait_for_replayer() {
  for (;;) {
    std::array<pollfd, 2> waits{{{to_replayer_.descriptor(), POLLIN}, {to_emulator_.descriptor(), POLLIN}}};
    if (poll(waits.data(), waits.size(), -1) < 0 && errno != EINTR) throw_errno("cannot wait for the replayer");
    if (waits[1].revents != 0) serve_emulator();
    if (waits[0].revents != 0) return;
  }
}

void ReplayerProcess::serve_emulator() {
  const emulator::EngineEnd emulator(to_emulator_.descriptor());
  std::optional<emulator::Record> record = emulator.receive();
  if (!record) {
    to_emulator_ = {};
  } else if (std::holds_alternative<Hello>(*record)) {
    emulator.send(settings_);
  } else if (auto* part = std::get_if<isa::TapePart>(&*record)) {
    tapes_->take(std::move(*part));
  } else if (const auto* seen = std::get_if<emulator::AccessRecord>(&*record); seen && logs_accesses_) {
    const auto& [reads, writes, atomic_reads, atomic_writes, fenced, inexact] = seen->accesses;
    if (seen->work.correlation == 0) return;  // The runtime's own kernels, which do its copies.
    accesses_.add(seen->work.correlation, {as_ranges(reads), as_ranges(writes), as_ranges(atomic_reads),
                                           as_ranges(atomic_writes), fenced, seen->time});
  } else {
    records_.push_back(std::move(*record));
  }
}

// The exit status says only how a crash came about, since a host that ignores SIGCHLD never learns it.
replay::Result ReplayerProcess::end(std::optional<replay::Result> sent) {
  const Exit exit = process_->wait();
  throw_if_interrupted();
  shutdown(to_emulator_.descriptor(), SHUT_RD);  // A child of the host's may hold the other end too.
  while (to_emulator_) serve_emulator();
  if (!sent) return result_of_crash(exit);
  if (!sent->error.empty()) throw Error(sent->error);
  return std::move(*sent);
}

}  // namespace hsarr::engine

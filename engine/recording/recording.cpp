#include "engine/recording/recording.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "base/debug_log.h"
#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;
using How = schema::End::How;

File listen_at(const fs::path& path) {
  File listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path)
    throw Error("TMPDIR is too long for a socket; set a shorter one");
  std::ranges::copy(path.native(), address.sun_path);
  if (bind(listener.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.descriptor(), SOMAXCONN) != 0) {
    throw_errno(fmt::format("cannot listen at {}", path.string()));
  }
  return listener;
}

}  // namespace

Recording::Recording(const Device& device, std::string pattern, session::Settings settings, Replacing replacing)
    : device_(device), names_(std::move(pattern), replacing), settings_(settings), wake_(eventfd(0, EFD_CLOEXEC)) {
  std::random_device random;
  settings_.run = uint64_t{random()} << 32 | random();
  socket_path_ = device.directory() / fmt::format("{:08x}", settings_.run >> 32);
  listener_ = listen_at(socket_path_);
  server_ = std::thread(&Recording::serve, this);
}

Recording::~Recording() {
  if (server_.joinable()) stop_serving({.signal = SIGKILL});
}

Environment Recording::prepare(Environment environment) const {
  environment.set(session::kSocketVariable, socket_path_);
  environment.prepend("LD_PRELOAD", device_.library(session::kPreloadLibrary));
  environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  // Last, and so outermost: the trace then holds the program's calls, and not another tool's.
  const std::string others = std::getenv("HSA_TOOLS_LIB") ? std::getenv("HSA_TOOLS_LIB") : "";
  environment.set("HSA_TOOLS_LIB", device_.library(session::kCaptureLibrary));
  if (!others.empty()) environment.prepend("HSA_TOOLS_LIB", others, ' ');
  // From ROCr 6.1, rocprofiler-register would otherwise take the tables and leave HSA_TOOLS_LIB unread.
  environment.set("HSA_TOOLS_DISABLE_REGISTER", "1");
  environment.set("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
  return environment;
}

void Recording::stop_serving(const Exit& exit) {
  exit_ = exit;
  ending_ = true;
  eventfd_write(wake_.descriptor(), 1);
  server_.join();
}

Recording::Outcome Recording::finish(const Exit& exit) {
  stop_serving(exit);
  outcome_.remarks = names_.settle(exit.status != 0);
  for (const TraceNames::Entry& entry : names_.entries()) outcome_.traces.push_back(entry.path);
  for (const auto& [about, text] : warnings_) {
    outcome_.warnings.push_back(fmt::format("{}: {}", about->path.string(), text));
  }
  for (const auto& [about, cause] : stop_causes_) {
    outcome_.problems.push_back(
        fmt::format("recording stopped early: {}; {} is valid up to there", cause, about->path.string()));
  }
  for (const std::string& problem : outcome_.problems) debug_log("record: {}", problem);
  return outcome_;
}

void Recording::admit() {
  File connection(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
  session::Hello hello;
  if (recv(connection.descriptor(), &hello, sizeof hello, MSG_WAITALL) != sizeof hello) return;
  const auto pid = static_cast<pid_t>(hello.pid);
  for (Client& earlier : clients_) {
    if (earlier.pid == pid && !earlier.connection) conclude(earlier, How::GONE);
  }
  try {
    auto [name, trace, replaced] = names_.start(hello, settings_.sync);
    debug_log("record: process {} writes to {}", pid, trace->path().string());
    send_with_file(connection.descriptor(), bytes_of(settings_), trace->file());
    Client& client = clients_.emplace_back(std::move(connection), pid, name, std::move(trace));
    if (settings_.window != 0) client.window.emplace(client.trace, settings_.sync);
  } catch (const std::exception& error) {
    outcome_.problems.emplace_back(error.what());
  }
}

void Recording::listen_to(Client& client) {
  std::array<char, session::kMaxMessageSize> message{};
  bool awaits_journal = false;
  ssize_t size = 0;
  while ((size = recv(client.connection.descriptor(), message.data(), message.size(), MSG_DONTWAIT)) > 0) {
    const auto request = static_cast<session::Request>(message[0]);
    awaits_journal |= request == session::Request::switch_journal;
    if (request == session::Request::warn || request == session::Request::warn_unreplayable) {
      take_warning(client, request, std::string_view(message.data(), size).substr(1));
    }
    if (request == session::Request::describe_frame)
      describe_frame(client, std::string_view(message.data(), size).substr(1));
    if (request == session::Request::share) take_share(client, value_at<uint64_t>(bytes_of(message), 1));
    if (request == session::Request::exit) client.status = message[1];
  }
  if (size == 0 || errno != EAGAIN) client.connection = {};
  if (!client.window) return client.trace->drain();
  client.window->drain();
  if (!awaits_journal) return;
  if (const File* file = client.window->switch_journal())
    return send_with_file(client.connection.descriptor(), bytes_of(settings_), *file);
  send(client.connection.descriptor(), "", 1, MSG_NOSIGNAL);
}

void Recording::describe_frame(const Client& client, std::string_view request) {
  uint64_t offset = 0;
  request.remove_prefix(request.copy(reinterpret_cast<char*>(&offset), sizeof offset));
  const std::string answer = " " + printable(frames_.describe(std::string(request), offset));
  send(client.connection.descriptor(), answer.data(), std::min(answer.size(), session::kMaxMessageSize), MSG_NOSIGNAL);
}

void Recording::take_warning(Client& client, session::Request request, std::string_view text) {
  constexpr size_t kMaxWarnings = 16;
  // What ends a replay is never left out.
  if (request == session::Request::warn && ++client.warnings > kMaxWarnings) {
    if (client.warnings > kMaxWarnings + 1) return;
    text = "`hsarr info` shows more notes";
  }
  warnings_.push_back({client.name, printable(text)});
}

void Recording::take_share(Client& client, uint64_t object) {
  if (client.shared.empty()) {
    warnings_.push_back(
        {client.name,
         "It can share memory or signals with other processes. If it did, a replay needs their traces too."});
  }
  client.shared.insert(object);
  for (Client& other : clients_) {
    if (other.pid == client.pid || !other.connection || !other.shared.contains(object)) continue;
    other.peers.insert(client.pid);
    client.peers.insert(other.pid);
  }
}

void Recording::conclude(Client& client, How how, uint32_t code) {
  client.window.reset();
  std::unique_ptr<LiveTrace> trace = std::move(client.trace);
  if (!trace) return;
  if (trace->finish(how, code, {client.peers.begin(), client.peers.end()}) != 0)
    stop_causes_.push_back({client.name, trace->stop_cause()});
  trace.reset();
  names_.end(*client.name);
}

void Recording::serve() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // SIGXFSZ too: a write past `ulimit -f` then just fails.
  // When the program wakes this thread, it must not take the program's core, but wait for one that is free.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);

  for (bool ending = false;;) {
    std::vector<pollfd> waits{{listener_.descriptor(), POLLIN}, {ending ? -1 : wake_.descriptor(), POLLIN}};
    for (const Client& client : clients_) waits.push_back({client.connection.descriptor(), POLLIN});
    // After a kill, whatever still runs gets a moment to die of it.
    constexpr int kLastMomentMs = 1000;
    const int ready = poll(waits.data(), waits.size(), ending && exit_.signal != 0 ? kLastMomentMs : -1);
    ending = ending_;

    auto wait = waits.begin() + 2;
    for (Client& client : clients_) {
      if ((wait++)->revents != 0) listen_to(client);
    }
    for (Client& client : clients_) {
      const bool is_command = expected_ == 0 || client.pid == expected_;
      if (client.connection || (is_command && !ending)) continue;
      if (ending && exit_.timed_out) conclude(client, How::TIMED_OUT);
      if (!is_command) conclude(client, client.status ? How::EXITED : How::GONE, client.status.value_or(0));
      conclude(client, exit_.signal != 0 ? How::SIGNALLED : How::EXITED,
               exit_.signal != 0 ? exit_.signal : exit_.status);
    }
    if (waits[0].revents != 0) admit();  // Last, so that it can have the name of a process that has just gone.
    std::erase_if(clients_, [](const Client& client) { return !client.trace; });
    if (ending && (clients_.empty() || ready == 0)) return;
  }
}

}  // namespace hsarr::engine

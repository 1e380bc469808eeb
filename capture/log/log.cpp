#include "capture/log/log.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <bit>

#include "base/debug_log.h"
#include "base/text.h"
#include "capture/hooks/launcher.h"
#include "capture/log/backtrace.h"
#include "capture/preload/preload.h"
#include "format/layout.h"
#include "hsarr/error.h"

namespace hsarr::capture {
namespace {

// Past the budget, a checkpoint of more than a page keeps only a hash. What the program itself reads is always kept,
// since a tolerance can be applied only to the bytes.
constexpr uint64_t kCheckpointBudget = 512 * kMiB;
constexpr uint64_t kCheapSnapshot = 64 * kMiB;

struct Poll {
  uint64_t fingerprint = 0;
  uint64_t changes = 0;
  uint64_t repeats = 0;  // Not yet in the trace.
  uint64_t total = 0;
  FunctionId function{};
  uint32_t status = 0;
};

// A loop may poll a few things in turn.
thread_local std::array<Poll, 8> recent_polls;
thread_local size_t next_poll = 0;

File connect_to(const char* path) {
  File connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
  const session::Hello hello{static_cast<uint32_t>(getpid()), launcher_of_process().rank.value_or(0)};
  if (TEMP_FAILURE_RETRY(connect(connection.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address)) ||
      send(connection.descriptor(), &hello, sizeof hello, MSG_NOSIGNAL) != sizeof hello) {
    throw_errno("cannot reach `hsarr record`");
  }
  return connection;
}

MappedMemory receive_journal(const File& connection, session::Settings& settings) {
  const File trace = receive_with_file(connection.descriptor(), room_of(settings));
  if (!trace) throw Error("`hsarr record` could not make a trace file");
  layout::FileHeader header;
  trace.read_at(0, room_of(header));
  MappedMemory mapping(trace, 0, kPageSize + header.journal_size);
  madvise(mapping.data(), mapping.size(), MADV_DONTFORK);
  return mapping;
}

}  // namespace

Log::Log(const char* socket_path)
    : connection_(connect_to(socket_path)),
      mapping_(receive_journal(connection_, settings_)),
      journal_({mapping_.data(), mapping_.size()}),
      checkpoint_budget_(kCheckpointBudget) {}

void Log::stop(int error, std::string_view cause) {
  if (stopped_.exchange(true)) return;
  journal_.stop(error, cause);
  debug_log("capture: recording stops, and the program goes on: {}", cause);
}

void Log::announce_exit(int status) {
  const char message[] = {static_cast<char>(session::Request::exit), static_cast<char>(status)};
  TEMP_FAILURE_RETRY(send(connection_.descriptor(), message, sizeof message, MSG_NOSIGNAL));
}

void Log::announce_share(uint64_t object) {
  Bytes message{static_cast<uint8_t>(session::Request::share)};
  hsarr::append(message, bytes_of(object));
  TEMP_FAILURE_RETRY(send(connection_.descriptor(), message.data(), message.size(), MSG_NOSIGNAL));
}

void Log::add_heard() {
  const uint64_t heard = hsarr_last_heard();
  if (std::exchange(last_heard_, heard) == heard) return;
  add([&](schema::Event::Builder event) { event.setHeard(heard - stopwatch_.started()); });
}

uint32_t Log::thread_number() {
  uint32_t& number = hsarr_thread.number;
  if (number == 0) number = ++threads_;
  return number;
}

schema::Event::Builder Log::start(uint32_t thread) {
  auto event = builder_.start();
  event.setThread(thread);
  event.setTime(stopwatch_.now());
  return event;
}

void Log::begin_call(const Call& call) {
  if (hsarr_thread.has_repeats) add_repeats();
  if (is_poll(call.function())) return;
  changes_.store(changes_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  hsarr_thread.index_reads = 0;
}

schema::Event::Builder Log::start_call(const Call& call, Phase phase) {
  begin_call(call);
  auto event = start(thread_number());
  auto described = event.initCall();
  call.describe(described, described.initArguments(call.function().parameters.size()), phase);
  return event;
}

void Log::add(const Call& call, Phase phase) {
  if (call.has_data()) return add(call, phase, [](schema::Event::Builder) {});
  begin_call(call);
  std::unique_ptr<CallForm>& form = call_forms_[static_cast<size_t>(call.function().id)];
  if (!form) form = std::make_unique<CallForm>(call.function());
  form->event.setThread(thread_number());
  // A launch has several of these, and one exact time is enough for it: the doorbell's.
  const bool on_index = call.function().action == Action::read_index || call.function().action == Action::index_change;
  form->event.setTime(on_index ? stopwatch_.roughly_now() : stopwatch_.now());
  call.describe(form->call, form->arguments, phase);
  append(form->encoded);
}

void Log::add_packet(const WatchedOperation& operation, const Packet& packet, ByteView kernargs, ByteView stack) {
  const auto describe = [&](schema::Packet::Builder recorded) {
    recorded.setOperation(operation.number);
    recorded.setQueue(operation.queue);
    recorded.setIndex(operation.index);
  };
  if (!stack.empty() || !operation.uncompared.empty() || kernargs.size() > PacketForm::kMaxKernargs) {
    return add_by_thread([&](schema::Event::Builder event) {
      auto recorded = event.initPacket();
      describe(recorded);
      recorded.setBytes(as_data(packet.bytes()));
      recorded.setKernargs(as_data(kernargs));
      store(recorded.initStack(), stack);
      if (operation.uncompared.empty()) return;
      auto spans = recorded.initUncompared(operation.uncompared.size());
      for (size_t i = 0; i < spans.size(); ++i) {
        spans[i].setAddress(operation.uncompared[i].begin);
        spans[i].setSize(operation.uncompared[i].size());
      }
    });
  }
  std::unique_ptr<PacketForm>& made = packet_forms_[kernargs.size()];
  if (!made) made = std::make_unique<PacketForm>(kernargs.size());
  PacketForm& form = *made;
  form.event.setThread(thread_number());
  form.event.setTime(stopwatch_.roughly_now());
  describe(form.packet);
  copy_bytes(packet.bytes(), form.bytes.begin());
  copy_bytes(kernargs, form.kernargs.begin());
  append(form.encoded);
}

bool Log::fold(const Call& call, Phase phase) {
  // HIP reads a queue's index twice for each launch, and that is no loop yet.
  if (call.function().action == Action::read_index && ++hsarr_thread.index_reads <= 2) return false;
  const uint64_t fingerprint = call.fingerprint(phase);
  const uint64_t changes = changes_.load(std::memory_order_relaxed);
  auto poll = std::ranges::find(recent_polls, fingerprint, &Poll::fingerprint);
  if (poll != recent_polls.end() && poll->changes == changes) {
    // A long loop shows up again now and then, since the program may be killed in it.
    if (++poll->total < 64 || !std::has_single_bit(poll->total)) {
      if (phase != Phase::ENTERED) ++poll->repeats;
      hsarr_thread.has_repeats = true;
      return true;
    }
  } else {
    if (poll == recent_polls.end()) poll = recent_polls.begin() + next_poll++ % recent_polls.size();
    if (poll->repeats != 0) return false;  // Its count goes out with this call; the next one takes the slot.
    *poll = {.fingerprint = fingerprint, .changes = changes, .function = call.function().id};
    if (call.function().returns_status()) poll->status = call.result();
  }
  return false;
}

void Log::add_repeats() {
  hsarr_thread.has_repeats = false;
  for (Poll& poll : recent_polls) {
    if (poll.repeats == 0) continue;
    auto call = start(thread_number()).initCall();
    call.setFunction(static_cast<uint16_t>(poll.function));
    call.setResult(poll.status);
    call.setRepeats(std::exchange(poll.repeats, 0));
    commit();
  }
}

void Log::add_unknown_call(uint16_t id, std::span<const uint64_t> arguments) {
  add_by_thread([&](schema::Event::Builder event) {
    event.initCall().setFunction(id);
    event.getCall().setArguments({arguments.data(), arguments.size()});
  });
}

void Log::note(schema::Note::Kind kind, const std::string& text) {
  if (!notes_.insert(text).second) return;
  const bool fatal = kind == schema::Note::Kind::UNREPLAYABLE;
  unreplayable_ |= fatal;
  const std::string warning = (fatal ? "cannot be replayed: " : "") + text;
  const std::string message =
      static_cast<char>(fatal ? session::Request::warn_unreplayable : session::Request::warn) + warning;
  TEMP_FAILURE_RETRY(
      send(connection_.descriptor(), message.data(), std::min(message.size(), session::kMaxMessageSize), MSG_NOSIGNAL));
  add_note(kind, text);
}

void Log::add_note(schema::Note::Kind kind, const std::string& text) {
  debug_log("capture: {}", printable(text));
  add([&](schema::Event::Builder event) {
    event.initNote().setKind(kind);
    event.getNote().setText(text);
  });
}

void Log::write(uint64_t address, ByteView bytes, ByteView mask, Origin origin) {
  add([&](schema::Event::Builder event) {
    auto write = event.initWrite();
    write.setAddress(address);
    write.setWriter(origin.writer);
    write.setSameLook(origin.same_look);
    write.setUnreached(origin.unreached);
    store(write.initData(), bytes);
    if (!mask.empty()) store(write.initMask(), mask);
  });
}

Hash Log::check(uint64_t address, ByteView bytes, uint64_t operation, uint64_t origin, Occasion occasion) {
  const bool early = occasion == Occasion::early || occasion == Occasion::unchanged;
  checks_ += !early;
  if (on_check) on_check(origin != 0 ? origin : address, bytes);
  std::optional<Hash> hash;
  add([&](schema::Event::Builder event) {
    auto check = event.initCheck();
    check.setAddress(address);
    check.setOrigin(origin);
    check.setOperation(operation);
    check.setCheckpoint(occasion == Occasion::checkpoint);
    check.setEarly(early);
    hash = describe_blob(check.initExpected(), bytes);
    if (!hash || stored_.contains(*hash) || occasion == Occasion::unchanged) return;
    const bool checkpoint = occasion == Occasion::checkpoint;
    if (checkpoint && bytes.size() > std::max(kPageSize, checkpoint_budget_)) return;
    if (checkpoint) checkpoint_budget_ -= std::min(checkpoint_budget_, bytes.size());
    add_content(*hash, bytes);
  });
  return hash ? *hash : hash_of(bytes);
}

bool Log::add_withheld(uint64_t address, ByteView bytes) {
  bool withheld = false;
  add([&](schema::Event::Builder event) {
    auto write = event.initWrite();
    write.setAddress(address);
    write.setWriter(schema::Write::Writer::SNAPSHOT);
    withheld = describe_blob(write.initData(), bytes).has_value();
    write.getData().setWithheld(withheld);
  });
  return withheld;
}

void Log::release(ByteView bytes) { add_content(hash_of(bytes), bytes); }

void Log::store(schema::Blob::Builder blob, ByteView bytes) {
  if (const auto hash = describe_blob(blob, bytes)) add_content(*hash, bytes);
}

void Log::add_content(Hash hash, ByteView bytes) {
  if (!stored_.insert(hash).second) return;
  while (!journal_.try_append_content(hash, bytes)) wait_for_room();
}

void Log::append(ByteView encoded) {
  while (!journal_.try_append_event(encoded)) wait_for_room();
  if (journal_.head() - asked_at_ >= journal_.capacity() / 4) ask(session::Request::drain);
}

void Log::ask(session::Request request) {
  if (journal_.stopped() != 0) throw Error("the trace cannot grow");
  asked_at_ = journal_.head();
  const int patience = request == session::Request::drain ? MSG_DONTWAIT : 0;
  TEMP_FAILURE_RETRY(send(connection_.descriptor(), &request, sizeof request, MSG_NOSIGNAL | patience));
}

ByteView Log::host_stack() {
  return backtrace([this](const std::string& path, uint64_t offset) {
    std::string message(1, static_cast<char>(session::Request::describe_frame));
    message.append(reinterpret_cast<const char*>(&offset), sizeof offset).append(path);
    const int socket = connection_.descriptor();
    if (TEMP_FAILURE_RETRY(send(socket, message.data(), message.size(), MSG_NOSIGNAL)) < 0) return std::string();
    message.resize(session::kMaxMessageSize);
    message.resize(std::max<ssize_t>(TEMP_FAILURE_RETRY(recv(socket, message.data(), message.size(), 0)), 0));
    return message;
  });
}

void Log::wait_for_room() {
  ask(session::Request::drain);
  pollfd recorder{.fd = connection_.descriptor(), .events = POLLRDHUP};
  const timespec pause{.tv_nsec = 200'000};
  if (ppoll(&recorder, 1, &pause, nullptr) > 0) throw Error("`hsarr record` has gone");
}

void Log::switch_journal() {
  ask(session::Request::switch_journal);
  session::Settings unchanged;
  mapping_ = receive_journal(connection_, unchanged);
  journal_ = Journal({mapping_.data(), mapping_.size()});
  asked_at_ = journal_.head();
  checkpoint_budget_ = kCheckpointBudget;
  stored_.clear();
}

void Log::begin_snapshot() {
  switch_journal();
  snapshot_began_at_ = journal_.head();
}

// A large snapshot that lets less go than it adds would only wear out the disk.
void Log::end_snapshot() {
  const uint64_t size = journal_.head() - snapshot_began_at_;
  switch_journal();
  snapshot_due_at_ = journal_.head() + std::max(settings_.window / 2, size - std::min(size, kCheapSnapshot));
}

void Log::sync() {
  if (settings_.sync && msync(mapping_.data(), mapping_.size(), MS_SYNC) != 0) throw_errno("cannot sync the trace");
}

}  // namespace hsarr::capture

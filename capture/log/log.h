#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <unordered_set>

#include "base/file.h"
#include "capture/log/event_forms.h"
#include "capture/log/memory_log.h"
#include "capture/log/stopwatch.h"
#include "capture/queues/work.h"
#include "format/journal.h"

namespace hsarr::capture {

// The program's end of the trace.
// A failure throws; after stop(), nothing more may be added.
class Log final : public MemoryLog {
 public:
  explicit Log(const char* socket_path);
  ~Log() noexcept override = default;  // As its base must, whatever Cap'n Proto declares.

  const session::Settings& settings() const override { return settings_; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }
  void stop(int error, std::string_view cause);
  void disconnect() { connection_ = {}; }  // For a forked child, so that the parent's exit is seen.
  void announce_exit(int status);          // Needs no lock.
  void announce_share(uint64_t object);
  uint64_t clock_at_start() const { return stopwatch_.started(); }
  void add_heard();  // If a message has come from another process since the last call.

  // Adds the event that fill(schema::Event::Builder) makes.
  template <typename Fill>
  void add(Fill fill) {
    fill(start(0));
    commit();
  }
  template <typename Fill>
  void add(const Call& call, Phase phase, Fill fill) {
    auto event = start_call(call, phase);
    fill(event);
    commit();
  }
  void add(const Call& call, Phase phase = Phase::WHOLE);
  void add_packet(const WatchedOperation& operation, const Packet& packet, ByteView kernargs, ByteView stack);
  // As the calling thread's own doing, though it is no call.
  template <typename Fill>
  void add_by_thread(Fill fill) {
    fill(start(thread_number()));
    commit();
  }

  // For a function that has no row: its id, and the registers that may hold its arguments.
  void add_unknown_call(uint16_t id, std::span<const uint64_t> arguments);

  // Once for each text, which `hsarr record` shows too.
  void note(schema::Note::Kind kind, const std::string& text);
  void add_note(schema::Note::Kind kind, const std::string& text) override;
  bool is_unreplayable() const { return unreplayable_; }

  void write(uint64_t address, ByteView bytes, ByteView mask, Origin origin) override;
  Hash check(uint64_t address, ByteView bytes, uint64_t operation, uint64_t origin = 0,
             Occasion occasion = Occasion::result) override;
  void add_hostcall_buffer(uint64_t address) override {
    add([&](schema::Event::Builder event) { event.setHostcallBuffer(address); });
  }

  uint64_t checks() const { return checks_; }
  // Is shown the bytes of each check, with the address that they came from.
  std::function<void(uint64_t, ByteView)> on_check;

  // A write that names its bytes, which are in the trace only after release(). False if they are so few that the write
  // itself holds them.
  bool add_withheld(uint64_t address, ByteView bytes);
  void release(ByteView bytes);

  ByteView host_stack();  // Of the calling thread; see backtrace.h.

  // For use within `fill`.
  void store(schema::Blob::Builder blob, ByteView bytes);

  // Whether a polling call says what it said before, with nothing done in between by any thread. If so, it is
  // counted and need not be added. Needs no lock.
  bool fold(const Call& call, Phase phase);

  bool is_snapshot_due() const { return settings_.window != 0 && journal_.head() >= snapshot_due_at_; }
  void postpone_snapshot() { snapshot_due_at_ = journal_.head() + settings_.window / 16; }
  // What is added after either refers to no contents from before.
  void begin_snapshot();
  void end_snapshot();

  void show_alive() { journal_.set_alive_time(stopwatch_.now()); }
  void sync();  // Puts the journal on the disk, if that was asked for.

 private:
  uint32_t thread_number();
  schema::Event::Builder start(uint32_t thread);
  schema::Event::Builder start_call(const Call& call, Phase phase);
  void add_repeats();
  void ask(session::Request request);
  void begin_call(const Call& call);
  void commit() { append(builder_.encode()); }
  void append(ByteView encoded);
  void wait_for_room();
  void switch_journal();
  void add_content(Hash hash, ByteView bytes);

  File connection_;
  session::Settings settings_;
  MappedMemory mapping_;
  Journal journal_;
  Stopwatch stopwatch_;
  std::atomic<bool> stopped_ = false;
  std::atomic<uint64_t> changes_ = 0;  // Events that may change what a poll means.
  uint32_t threads_ = 0;
  uint64_t asked_at_ = 0;
  uint64_t checks_ = 0;
  uint64_t last_heard_ = 0;
  uint64_t snapshot_began_at_ = 0, snapshot_due_at_ = settings_.window / 2;
  uint64_t checkpoint_budget_;
  EventBuilder builder_;
  std::array<std::unique_ptr<CallForm>, kFunctionIds> call_forms_;
  std::array<std::unique_ptr<PacketForm>, PacketForm::kMaxKernargs + 1> packet_forms_;  // By size of kernargs.
  std::unordered_set<Hash> stored_;
  std::set<std::string> notes_;
  bool unreplayable_ = false;
};

}  // namespace hsarr::capture

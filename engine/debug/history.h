#pragma once

// One replay on the emulator, kept so that any of its dispatches can be run again. Looking at it cannot change its
// outcome, since that is settled before anyone looks. Of a job, it has one rank's dispatches.

#include <list>

#include "analysis/decode/code_files.h"
#include "analysis/variables/value.h"
#include "emulator/playback/player.h"
#include "engine/debug/loaded_code.h"
#include "engine/debug/peer_writes.h"
#include "engine/debug/tape_shelf.h"
#include "engine/debug/writers.h"
#include "engine/replay/investigation.h"

namespace hsarr::engine {

struct HistoryOptions {
  DeviceOptions device;
  replay::Request request;
  Checks checks;
  uint64_t history_mib = kDefaultHistoryMib;
  // Called often during long work, with what is being done. It may throw Interrupted, which loses nothing.
  std::function<void(std::string_view)> heartbeat = [](std::string_view) {};
  JobOptions job;  // With no rank, it is of the one that fails.
};

// A dispatch in which some instruction ran.
struct Launched {
  uint64_t number = 0, operation = 0, event = 0;
  std::string name;
  hsa_kernel_dispatch_packet_t packet{};
  Bytes kernargs;
  std::shared_ptr<const CodeObject> object;
  const Kernel* kernel = nullptr;  // This and the file are null if the trace has no code for it.
  const analysis::CodeFile* file = nullptr;
  uint64_t load_base = 0;

  Range kernarg_range() const { return Range::of(reinterpret_cast<uint64_t>(packet.kernarg_address), kernargs.size()); }
};

struct Argument {
  std::string name;   // The source's, if that is known.
  std::string label;  // What reports call it, as in arg0.
  bool is_hidden = false;
  analysis::Value value;  // In the kernargs.
};

struct Focus {
  uint64_t workgroup = 0;
  uint32_t thread = 0;
  bool operator==(const Focus&) const = default;
};

struct Position {
  size_t dispatch = 0;  // Among the history's.
  isa::Moment moment;
  auto operator<=>(const Position&) const = default;
};

struct Whereabouts {
  Position position;
  Focus focus;
};

class History {
 public:
  explicit History(HistoryOptions options);  // Throws Error if the trace is unreadable, and Unsupported.
  History(const History&) = delete;

  const replay::Result& result() const { return result_; }
  void beat(std::string_view activity) const { options_.heartbeat(activity); }

  // In the order in which they ended.
  const std::vector<Launched>& dispatches() const { return dispatches_; }
  std::optional<size_t> find_operation(uint64_t operation) const;
  size_t find_number(uint64_t number) const;  // Throws Error.
  const TapeShelf::Label& label(size_t dispatch) const { return shelf_.labels()[dispatch]; }
  const Writers& writers() const { return *writers_; }

  std::shared_ptr<isa::Player> player(size_t dispatch, Direction direction = Direction::backward);
  bool has_tape(size_t dispatch) const { return shelf_.has(dispatch); }  // Else its player takes another replay.
  LoadedCode& code(size_t dispatch);                                     // Throws Error if the trace lacks it.
  void load_latest_code();  // So that no step back into another kernel has to wait for it.
  std::vector<Argument> arguments(size_t dispatch);
  Site site_of(size_t dispatch, const isa::Place& place);

  // As the dispatch's player stands. What the dispatch never touches takes another replay. Throws Error if it is in no
  // buffer.
  void read(size_t dispatch, uint64_t address, std::span<uint8_t> bytes);

  // The latest that had held the address by then. It may have been freed.
  const Buffer* buffer_at(uint64_t address, uint64_t event) const;
  std::string describe(uint64_t address, uint64_t event) const;

  // See peer_writes.h. Another rank's history takes another replay.
  std::optional<PeerWrite> peer_write(uint64_t address, uint64_t event, uint64_t operation) const;
  uint32_t number_of_rank(size_t place) const { return touches_->job().ranks()[place].number; }
  History& of_rank(size_t place);

  // Nothing unless a wave faulted, trapped or hung.
  std::optional<size_t> failing_dispatch() const;
  std::optional<Whereabouts> place_of_failure();

 private:
  void survey();
  void note_life(Event event, const TraceState& state);
  const Bytes& untouched_block(const Launched& dispatch, Range block);

  const HistoryOptions options_;
  replay::Request request_;
  const ReplayRunner runner_;
  std::optional<Touches> touches_;
  std::map<size_t, std::unique_ptr<History>> peers_;
  TapeShelf shelf_;
  replay::Result result_;

  TraceReader trace_;
  analysis::CodeFiles files_;
  std::vector<Launched> dispatches_;
  std::unordered_map<uint64_t, size_t> by_operation_;
  uint64_t submitted_ = 0;
  std::optional<Writers> writers_;
  std::vector<Buffer> buffers_;  // In the order in which they were made.
  std::map<uint64_t, size_t> live_buffers_;

  std::map<const analysis::CodeFile*, LoadedCode> code_;
  std::list<std::pair<size_t, std::shared_ptr<isa::Player>>> players_;  // The latest first.
  std::map<std::pair<uint64_t, uint64_t>, Bytes> untouched_;            // By operation and address.
};

uint64_t flat_index(const std::array<uint32_t, 3>& id, const std::array<uint32_t, 3>& size);
std::array<uint32_t, 3> id_of(uint64_t index, const std::array<uint32_t, 3>& size);
std::array<uint32_t, 3> size_of_workgroup(const isa::Player& player, uint64_t workgroup);  // The last may be smaller.

}  // namespace hsarr::engine

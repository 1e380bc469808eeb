#pragma once

// The search behind `why`. It goes back in time once, with all the values that are still to be explained.

#include <set>

#include "emulator/playback/lineage.h"
#include "engine/debug/history.h"
#include "model/origin.h"

namespace hsarr::engine {

inline Bytes value_in(const isa::Spot& spot) {
  return spot.value ? Bytes(bytes_of(*spot.value).begin(), bytes_of(*spot.value).begin() + spot.size) : Bytes();
}

class Tracker {
 public:
  Tracker(History& history, uint64_t effort) : history_(history), effort_left_(effort) {}

  isa::Lineage& lineage_of(size_t dispatch);  // Until it is asked for another's.
  bool has_writer(Range bytes, size_t before_writer) const;
  std::string place_text(size_t dispatch, isa::Space space, uint64_t address) const;

  // Where to start.
  void follow_from_outside(const isa::Spot& spot, size_t before_writer, uint64_t event);
  void follow_within(size_t dispatch, const isa::Spot& spot, isa::Cursor before);
  void follow_making(size_t dispatch, const isa::Making& making);
  void follow_inputs(size_t dispatch, const isa::Making& access, std::string message);

  void note(const std::string& text);
  Origins finish(std::string subject);  // It goes on in the other ranks of a job.

 private:
  static constexpr std::string_view kValue = "\x01";  // Text from a trace is printable, so it has no such character.

  // A value that is still to be explained.
  struct Lead {
    isa::Spot spot;
    double weight = 1;  // Its share in the value that was asked about.
    // Within a dispatch.
    std::shared_ptr<const isa::Making> user;  // The last step that did more than move it.
    std::string shown_line;                   // Of the last step that is listed.
    bool is_unchanged = true;                 // Since that step.
    bool has_come_in = false;                 // From a later dispatch, and so is no input of this one.
    // Outside.
    bool is_doubted = false;          // Not every writer that covers it is the one that was seen.
    size_t listed_before = SIZE_MAX;  // A place among the writers. Its steps come after those of its user.
    isa::Type type = isa::Type::none;
    bool was_seen_by_peer = false;  // Which may have been before the last store.
  };

  // A value that another rank wrote.
  struct Crossing {
    PeerWrite write;
    Lead lead;
  };

  // How often a load or an atomic has been met in this dispatch.
  struct Tally {
    size_t followed = 0;
    std::set<std::pair<isa::Cursor, uint32_t>> passed_over;
    std::set<uint64_t> addresses;
    double heaviest = 0;
  };

  using Time = std::pair<size_t, isa::Cursor>;  // The first is a place among the writers.

  Origins finish_in_rank();
  bool crosses(const Lead& lead, uint64_t event, uint64_t operation, Time time);
  void take_over(const Crossing& crossing);
  void search_writers(Lead lead, size_t before_writer, std::optional<uint64_t> except_operation = std::nullopt);
  void take_effect(const Lead& lead, size_t writer, const Writers::Effect& effect);
  void enter(size_t writer, std::vector<Lead> leads);
  void start_visit(size_t dispatch);
  void run_visit();
  void queue(Lead lead, isa::Cursor before);
  void take(const Lead& lead, const isa::Making& making);
  Lead list_making(const Lead& lead, const isa::Making& making);
  bool is_plain_move(const isa::Making& making) const;
  bool admits(const isa::Making& making, double weight);
  void reach_start(Lead lead);
  bool ends_in_launch(const Lead& lead);

  // A message has kValue where the value belongs. Whether that is a float may show only later.
  void list_in_dispatch(OriginStep::Kind kind, const isa::Making* making, std::string message, Bytes value = {});
  void list(Time time, OriginStep step, Bytes value, const std::string& identity);
  std::string line_of(const isa::Making& making);
  void learn_type(const Bytes& value, isa::Type type);
  std::string number_text(const Bytes& value) const;
  const Launched& launched() const { return history_.dispatches()[visited_]; }
  bool is_copying() const;

  History& history_;
  uint64_t effort_left_;
  std::map<size_t, std::vector<Lead>, std::greater<>> waiting_;  // By the writer that is their dispatch.

  size_t visited_ = SIZE_MAX, time_of_visit_ = 0;
  std::shared_ptr<isa::Player> player_;
  std::optional<isa::Lineage> lineage_;
  std::multimap<isa::Cursor, Lead, std::greater<>> leads_;
  std::map<uint64_t, Tally> tallies_;  // By pc.
  std::set<std::tuple<size_t, isa::Cursor, uint64_t, uint32_t, uint8_t>> taken_;

  std::multimap<Time, std::pair<OriginStep, Bytes>, std::greater<>> steps_;
  std::map<Bytes, isa::Type> types_;  // By value, as some instruction took it.
  std::set<std::string> listed_;
  std::vector<std::string> notes_;
  std::vector<Crossing> crossings_;
  uint64_t passed_over_ = 0, dropped_ = 0;
};

}  // namespace hsarr::engine

#pragma once

// What all checks inside kernels have in common.

#include <map>

#include "emulator/isa/execute/workgroup.h"
#include "emulator/observers/flaw.h"

namespace hsarr::isa {

// Keeps the first flaw of each kind for each pair of instructions, and counts the repeats.
class FlawLog {
 public:
  struct Key {
    Flaw::Kind kind;
    u64 site = 0, other_site = 0;
    auto operator<=>(const Key&) const = default;
  };

  // `describe` fills in the flaw, unless this is a repeat. Waiting for earlier turns makes the first the same in each
  // run.
  void add(Turn& turn, Key key, u64 count, auto describe) {
    turn.wait_for_earlier_turns();
    add(key, count, describe);
  }

  // For when no other thread can be adding.
  void add(Key key, u64 count, auto describe) {
    const auto [entry, is_new] = index_.try_emplace(key, flaws_.size());
    if (is_new) describe(flaws_.emplace_back(Flaw{.kind = key.kind, .count = 0}));
    flaws_[entry->second].count += count;
  }

  std::vector<Flaw> take() {
    index_.clear();
    return std::exchange(flaws_, {});
  }

 private:
  std::map<Key, size_t> index_;
  std::vector<Flaw> flaws_;
};

// The dispatch that is being checked.
struct Subject {
  u64 correlation = 0;
  u64 kernel_object = 0;

  Party party(Place place, Deed deed = Deed::none) const {
    return {correlation, kernel_object, std::move(place), deed};
  }
};

inline Deed deed_of(const AccessKind& access) {
  return !access.writes ? Deed::reads : access.reads ? Deed::updates : Deed::writes;
}

// One check of one dispatch.
class Search {
 public:
  explicit Search(Subject subject) : subject(subject) {}
  virtual ~Search() = default;

  virtual std::unique_ptr<Observer> observe(const Workgroup& group) = 0;
  virtual Observation::Detail detail() const { return Observation::Detail::everything; }
  // Whether its observers share more than the log, so that one thread must run them all.
  virtual bool needs_one_thread() const { return false; }
  // What it has found since the last call. The dispatch must not be running.
  virtual std::vector<Flaw> take_flaws() { return log.take(); }

  Observation observation() {
    return {detail(), [this](const Workgroup& group) { return observe(group); }};
  }

  const Subject subject;
  FlawLog log;
};

// A search whose workgroups have nothing to do with each other.
template <typename WorkgroupObserver>
class LocalSearch final : public Search {
 public:
  using Search::Search;
  std::unique_ptr<Observer> observe(const Workgroup& group) override {
    return std::make_unique<WorkgroupObserver>(*this, group);
  }
};

}  // namespace hsarr::isa

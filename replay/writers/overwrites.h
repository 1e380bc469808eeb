#pragma once

// Output that the host overwrote before any call had shown that its kernel was over.
//
// A host that polls a flag, or sleeps long enough, may read a kernel's output and then store over it. The recorder
// sees only the last value, or no change at all if that is the old one. A replay that diverged can be repeated on that
// assumption: before each submission and each check, words that dispatches changed get what the recording had there.
// A wrong result looks much the same, so each word needs some sign of the host, and every one is a doubt; see audit.h.
//
// A word that still has its old value may also belong to a kernel that had not run yet. Only later does it show that
// the host set it back, so one replay lists such words, and the next is given them as Mendings::resets.

#include "replay/memory/rebuilt_memory.h"
#include "replay/writers/contested.h"

namespace hsarr::replay {

class Overwrites {
 public:
  Overwrites(Context& context, RebuiltMemory& memory, Scheduler& scheduler, Contested& contested, Audit& audit);

  bool is_assumed() const { return context_.request.mendings.resets.has_value(); }

  void before(Event event);
  void after(Event event);
  void forget(Range buffer);
  void starts(const ScheduledOperation& operation);
  void finished(const ScheduledOperation& operation);
  void conclude() { rest(); }

  void serialize(auto& archive) {
    archive(watched_, pages_, listed_, likely_, possible_, rest_event_, dispatches_, last_awaited_);
  }

 private:
  struct Word {
    uint64_t writer = 0;  // The dispatch that last changed it, unless something else has since.
    uint32_t value = 0;
    uint32_t prior = 0;       // Before that change.
    uint32_t original = 0;    // Before any dispatch changed it.
    uint32_t recorded = 0;    // What the recorder last saw.
    bool is_logged = false;   // The recorder saw `recorded` after the change, while the host ran.
    bool was_seen = false;    // The recorder has seen the dispatch's value.
    bool is_undone = false;   // It was set back, and `prior` is the dispatch's value.
    bool was_stored = false;  // The host has overwritten it since the GPU last came to rest.

    bool differs() const { return writer != 0 && value != recorded; }
    bool has_new_value() const { return is_logged && (was_seen || recorded != prior); }
  };
  friend HSARR_FIELDS(Word, writer, value, prior, original, recorded, is_logged, was_seen, is_undone, was_stored);
  using Page = std::array<Word, kPageSize / sizeof(uint32_t)>;
  struct Watched {
    Range range;
    Bytes known;
  };
  friend HSARR_FIELDS(Watched, range, known);
  // What the words of one dispatch tell.
  struct Signs {
    uint64_t words = 0;
    bool counts_up = false;     // It has a flag, which it raised by 1.
    bool was_cleared = false;   // The host has set a flag of it back.
    bool differs_much = false;  // More than rounding would explain.
  };
  enum class Moment { submission, check };

  template <typename Visit>
  void for_each_word_in(Range range, Visit visit);
  const Word& word_at(uint64_t address) const;
  bool looks_like_flag(uint64_t address) const;
  bool counts_up(uint64_t address) const;
  bool looks_rounded(uint64_t address) const;
  bool is_reset(uint64_t address, Moment moment) const;

  void watch(Range buffer);
  Watched& holder_of(uint64_t word);
  void attribute(uint64_t dispatch);
  void take_write(schema::Write::Reader write);
  void take_check(schema::Check::Reader check);
  void store(uint64_t address, Word& word, uint32_t value);
  void write_stores();
  void overwrite(Range range, Moment moment);
  void list(uint64_t address, const Word& word, uint32_t expected);
  void rest();

  Context& context_;
  RebuiltMemory& memory_;
  Scheduler& scheduler_;
  Contested& contested_;
  Audit& audit_;
  std::map<uint64_t, Watched> watched_;
  std::map<const Watched*, RangeSet> unwritten_;  // What store() has put in `known` alone.
  std::map<uint64_t, Page> pages_;                // That dispatches have changed since the GPU last came to rest.
  std::map<uint64_t, RangeSet> resets_;           // By the event at which the GPU came to rest.
  RangeSet listed_;                               // Those of `resets_` up to this event.
  RangeSet likely_, possible_;
  uint64_t rest_event_ = 0;
  std::vector<uint64_t> dispatches_;  // Since the GPU last came to rest.
  uint64_t last_awaited_ = 0;         // The last of those before a wait.
};

}  // namespace hsarr::replay

#pragma once

// Host memory that is mapped more than once: by several ranks, or at two addresses of one.
//
// Each recorder logs every change that it finds there, whoever made it. So a write in a trace only states what the
// memory held, and the replayers keep one ledger of those statements. One that says nothing new is dropped. One from a
// time when no rank had work in flight is the host's. Of any other, words that kernels have changed here stay as they
// were computed, and the rest is supplied, as a doubt; see audit.h.

#include "replay/job/shared_objects.h"
#include "replay/writers/audit.h"

namespace hsarr::replay {

class SharedPages {
 public:
  SharedPages(Context& context, const Shares& shares, Peers& peers, RebuiltMemory& memory, Scheduler& scheduler,
              Audit& audit)
      : context_(context), shares_(shares), peers_(peers), memory_(memory), scheduler_(scheduler), audit_(audit) {}

  void map(const Share& share);  // Before it is allocated.
  void forget(Range allocation) {
    mappings_.erase(mappings_.lower_bound(allocation.begin), mappings_.lower_bound(allocation.end));
  }
  bool hold(Range range) const;
  bool are_in_use() const { return static_cast<bool>(file_); }

  RangeSet state(schema::Write::Reader write);  // Gives the bytes that it stored.
  bool has_supplied(Range range) const { return supplied_.overlaps(range); }

 private:
  struct Mapping {
    Range range;
    uint64_t offset = 0;  // In the file.
  };
  struct Entry {
    std::array<uint8_t, 4> stated{};
    std::array<uint8_t, 4> agreed{};  // The last bytes that a statement and memory both had.
    uint64_t confirmed_at = 0;        // When a statement last agreed with what a kernel had changed.
  };
  // The words that some bytes lie in.
  struct Ledger {
    Range words;
    uint64_t offset = 0;
    std::vector<Entry> entries;

    Entry& at(uint64_t address) { return entries[(address - words.begin) / 4]; }
  };
  struct Statement {
    Range range;
    Bytes bytes, mask;
    bool is_hosts = false;

    bool has(uint64_t address) const {
      return range.contains(address) && (mask.empty() || mask_has(mask, address - range.begin));
    }
    uint8_t at(uint64_t address) const { return bytes[address - range.begin]; }
  };

  Ledger read_ledger(Range range) const;
  void write_ledger(const Ledger& ledger) const;
  static bool has_news(const Statement& statement, Ledger& ledger);
  RangeSet enter(const Statement& statement, Ledger& ledger);
  void let_kernels_catch_up(const Statement& statement, const Ledger& ledger);

  Context& context_;
  const Shares& shares_;
  Peers& peers_;
  RebuiltMemory& memory_;
  Scheduler& scheduler_;
  Audit& audit_;
  File file_;  // The pages, then the ledger, then whether any rank has supplied anything.
  std::map<uint64_t, Mapping> mappings_;
  RangeSet supplied_;
  uint64_t last_waited_look_ = UINT64_MAX;
};

}  // namespace hsarr::replay

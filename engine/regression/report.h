#pragma once

// The results of `hsarr test`, as a table, as JUnit XML, and as the JSON that is also a baseline.

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "engine/launch/device.h"
#include "engine/regression/corpus.h"
#include "engine/regression/measurement.h"

namespace hsarr::engine {

struct Verdict {
  CorpusEntry trace;
  std::string id;
  std::string expected;
  replay::Result result;  // Of the last replay. With an `error`, there was none.
  Measurement measurement;
  std::vector<std::string> problems;
  double seconds = 0;

  bool passed() const { return problems.empty(); }
  bool ran() const { return result.error.empty() && result.outcome != replay::Outcome::unsupported; }
  std::string outcome() const { return result.error.empty() ? name(result.outcome) : "error"; }
};

// What the replays really ran on.
struct Stack {
  std::string device;
  std::string runtime;
  std::string runtime_version;
  std::string driver;

  std::string describe() const;
};

struct TestReport {
  DeviceKind device = DeviceKind::gpu;
  std::string driver;
  std::vector<Verdict> verdicts;

  Stack stack() const;
  size_t failed() const { return verdicts.size() - std::ranges::count_if(verdicts, &Verdict::passed); }
  bool nothing_ran() const { return std::ranges::none_of(verdicts, &Verdict::ran); }

  std::string json() const;
  std::string junit() const;
  std::string summary() const;
};

std::string table_header();
std::string table_row(const Verdict& verdict);

// Earlier reports, read back from their JSON.
class Baseline {
 public:
  struct Entry {
    std::string id;
    std::string name;
    std::string device;
    Measurement measurement;
    bool was_in_doubt = false;  // It was `unverified` for want of a baseline.
  };

  explicit Baseline(const std::vector<std::string>& files);  // Throws Error.

  // The entry for the same file under any name, or else for another file of this name, or null.
  const Entry* find(const CorpusEntry& trace, const std::string& id) const;

  const std::vector<Entry>& entries() const { return entries_; }
  const std::set<std::string>& stacks() const { return stacks_; }

 private:
  std::vector<Entry> entries_;
  std::set<std::string> stacks_;
};

}  // namespace hsarr::engine

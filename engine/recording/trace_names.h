#pragma once

// Which name each trace of a recording gets, and what becomes of the file that had it.
//
// The name that the pattern gives is the plain one. A trace that cannot have it gets its process's number before the
// extension. A recorder holds a name by locking the file there, so two recorders never take the same one.

#include <deque>
#include <future>
#include <map>
#include <set>

#include "capture/session.h"
#include "format/live_trace.h"

namespace hsarr::engine {

enum class Replacing {
  any_file,
  healthy_traces,  // The trace of a run that failed is kept as NAME.~N~, and other files stay where they are.
};

class TraceNames {
 public:
  struct Entry {
    std::filesystem::path plain, path;
    uint32_t pid = 0;
    bool ended = false;
    File lock;  // On the plain name, once its trace has ended.
  };
  struct Started {
    Entry* entry;
    std::unique_ptr<LiveTrace> trace;
    File replaced;  // Freeing a large file takes long. While this is open, that is put off.
  };

  // Throws Error if the pattern's folder cannot be written to, or it names a file that must stay.
  TraceNames(std::string pattern, Replacing replacing);

  // Makes and publishes a process's trace. Throws Error.
  Started start(const session::Hello& hello, bool sync);
  void end(Entry& entry);

  // Once all have ended, gives each plain name to the trace that matters most. Returns what the user should be told.
  std::vector<std::string> settle(bool command_failed);

  const std::deque<Entry>& entries() const { return entries_; }

 private:
  struct Claim {
    std::filesystem::path name;
    File lock;
  };

  std::optional<Claim> claim(const std::filesystem::path& name);
  Claim claim_numbered(const Entry& entry);
  Claim claim_for(const Entry& entry);
  void back_up(const std::filesystem::path& trace);
  void move_aside(Entry& holder);
  void give_plain_name(const std::vector<Entry*>& rivals, bool command_failed);

  std::string pattern_;
  Replacing replacing_;
  std::filesystem::file_time_type started_ = std::filesystem::file_time_type::clock::now();
  std::deque<Entry> entries_;
  std::map<std::filesystem::path, std::vector<Entry*>> rivals_;  // By the plain name that they want.
  std::set<std::filesystem::path> claimed_;
  std::vector<std::future<std::optional<std::string>>> backups_;  // Each gives a remark if it stays.
};

}  // namespace hsarr::engine

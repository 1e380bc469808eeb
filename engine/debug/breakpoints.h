#pragma once

// Where the user wants to stop, and what that comes to in each dispatch.

#include "engine/debug/thread_view.h"

namespace hsarr::engine {

// A flat index, or an id with up to three coordinates.
struct Coordinates {
  std::array<uint32_t, 3> id{};
  std::optional<uint64_t> index;

  // Nothing if it lies outside.
  std::optional<uint64_t> within(const std::array<uint32_t, 3>& size) const;
};

struct Conditions {
  std::optional<uint64_t> dispatch;  // Its number.
  std::optional<Coordinates> workgroup, thread;
  analysis::Expression expression;
  std::string text;  // Of that.

  bool hold_for_all_threads() const { return !workgroup && !thread && !expression; }
};

struct Breakpoint {
  enum class Kind : uint8_t { line, function, address, dispatch, watch };

  Kind kind = Kind::line;
  std::string text;  // As it is listed.
  std::string name;  // Of the file or the function.
  uint64_t line = 0;
  std::optional<uint64_t> address;  // With a function, an offset from its start.
  analysis::Value watched;
  Conditions conditions;
  bool is_enabled = true, is_temporary = false;
  uint64_t hits = 0;
};

struct Hit {
  unsigned breakpoint = 0;
  Focus focus;
  std::string trouble;  // With its condition.
  std::optional<isa::Change> change;
};

class Breakpoints {
 public:
  explicit Breakpoints(History& history) : history_(history) {}

  // Gives its number. A line with no code becomes the next that has some. Throws Error if it is nowhere.
  unsigned add(Breakpoint breakpoint);
  Breakpoint& at(unsigned number);  // Throws Error.
  void remove(unsigned number);
  const std::map<unsigned, Breakpoint>& all() const { return all_; }

  std::pair<std::string, uint64_t> source_of(const Breakpoint& breakpoint);  // A file and a line. Throws Error.
  // The file of the kernels' whose path ends most like this one. It is `path` itself if none has its name.
  std::string recorded_path(const std::string& path);

  // Those that stop once, as a dispatch starts, and where in its code.
  std::vector<std::pair<unsigned, std::optional<uint64_t>>> at_start_of(size_t dispatch);

  // For the others. It is empty if none can be hit in the dispatch. `hit` gets each that a search meets. `preferred` is
  // taken among the threads of a wave, and with `is_alone` no other counts.
  std::optional<isa::Lookout> lookout(size_t dispatch, Direction direction, Focus preferred, bool is_alone, Hit& hit);

 private:
  const std::set<uint64_t>& addresses_of(unsigned number, size_t dispatch);
  std::set<uint64_t> resolve(const Breakpoint& breakpoint, size_t dispatch);
  bool stops_once(unsigned number, size_t dispatch);
  bool accepts(unsigned number, size_t dispatch, const isa::Pass& pass, uint32_t thread, Hit& hit);
  std::vector<size_t> one_dispatch_of_each_kernel() const;

  History& history_;
  std::map<unsigned, Breakpoint> all_;
  unsigned last_number_ = 0;
  std::map<std::pair<unsigned, const Kernel*>, std::set<uint64_t>> addresses_;  // Offsets in the code object.
};

// Whether a user may mean that function by the name.
bool goes_by(const std::string& symbol, const std::string& name);

std::optional<isa::Watched> watched_bytes_of(const Breakpoint& breakpoint);

}  // namespace hsarr::engine

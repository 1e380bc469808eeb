#pragma once

// A dispatch or a copy in terms that hold in any run of the program: no addresses, handles or timing.

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/decode/code_files.h"
#include "model/trace_state.h"

namespace hsarr::analysis {

struct Facet {
  std::string name;
  std::string value;

  // Part of a structure that is passed by value, or of arguments that have no metadata. Nothing tells its members
  // from its padding, which holds whatever was on the stack.
  bool may_be_padding = false;
  bool is_like_padding = false;  // It holds part of an address, as much of a stack does, or may be an empty class.
};

bool may_be_upper_half_of_address(uint64_t half);

struct FacetMismatch {
  const Facet* in_a;
  const Facet* in_b;
};

// The facets that differ between two operations, among those that may be padding or among the others.
std::vector<FacetMismatch> mismatches_of(const std::vector<Facet>& of_a, const std::vector<Facet>& of_b,
                                         bool in_padding);

// An allocation, or a variable of a code object.
struct Region {
  enum class Kind { device, host, variable };

  static constexpr uint64_t kVariableIds = uint64_t{1} << 63;  // And up. They are the same in any trace.

  uint64_t id = 0;
  Kind kind{};
  Range range;
};

// Memory that an operation names.
struct Use {
  Region region;
  Range bytes;  // For a kernel, all of the region.
  bool may_write = true;
};

struct WorkDescription {
  std::vector<Facet> facets;  // The first says what it is: the kernel's name, or the kind of copy.
  std::vector<Use> uses;
};

class WorkDescriber {
 public:
  WorkDescriber(TraceReader& trace, const TraceState& state) : trace_(trace), state_(state) {}

  // For every event, before `state` applies it.
  void apply(Event event);

  // Barriers and cache flushes are not work: how many there are depends on timing.
  static bool is_work(Event event);
  WorkDescription describe(Event work);

  std::optional<Region> region_at(uint64_t address) const;
  const CodeFiles& code_files() const { return files_; }

 private:
  struct KernelIdentity {
    std::string name;
    std::string code;
    std::set<uint32_t> classes;  // The offsets of the arguments that may be of a class.
  };

  void describe_copy(schema::Copy::Reader copy, WorkDescription& work) const;
  void describe_packet(schema::Packet::Reader recorded, WorkDescription& work);
  void describe_arguments(schema::Packet::Reader recorded, const Kernel* kernel, WorkDescription& work);
  std::string describe_place(uint64_t address) const;
  std::optional<std::string> describe_pointer(uint64_t word, const Buffer* kernargs, WorkDescription& work) const;
  bool is_handle_or_freed(uint64_t word) const;
  const KernelIdentity& identity_of(const Kernel& kernel, uint64_t kernel_object);

  TraceReader& trace_;
  const TraceState& state_;
  CodeFiles files_;
  std::map<std::pair<const CodeFile*, uint64_t>, KernelIdentity> identities_;  // By file and descriptor.
  std::pair<const CodeFile*, Bytes> last_read_;
  std::unordered_map<uint64_t, size_t> agent_numbers_;  // By the handle of the agent, or of a queue of its.
};

}  // namespace hsarr::analysis

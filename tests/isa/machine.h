#pragma once

// Runs assembly code through the instruction set's public interface, with no driver or runtime.

#include <array>
#include <iosfwd>
#include <list>
#include <span>
#include <string>
#include <vector>

#include "emulator/isa/execute/dispatch.h"
#include "emulator/observers/accesses.h"
#include "emulator/observers/checker.h"

namespace hsarr::test {

struct Target {
  Processor gpu = Processor::gfx90a;
  unsigned wave_size = 64;

  std::string name() const;  // Such as "gfx1030_wave32".
};

std::ostream& operator<<(std::ostream& stream, const Target& target);

// A GPU of every generation, in each wave size that it has.
const std::vector<Target>& all_targets();

using Code = std::vector<std::byte>;

void replace_all(std::string& text, const std::string& from, const std::string& to);

// Instructions are separated by newlines or semicolons, and BARRIER is the whole of one. Throws what llvm-mc says if it
// refuses them.
Code assemble(const Target& target, const std::string& text);
// Many snippets without labels, at the cost of one. Those that the target lacks come back empty.
std::vector<Code> assemble_each(const Target& target, const std::vector<std::string>& snippets);

// The fields of a kernel descriptor, which is at the start of a kernel's memory.
struct Descriptor {
  std::array<uint32_t, 4> sizes{};
  int64_t entry_offset = 256;
  std::array<uint32_t, 5> reserved{};
  uint32_t resources3 = 15;
  uint32_t resources1 = 0x00af030f;  // All scalar and at least 64 vector registers; IEEE mode with denormals.
  uint32_t resources2 = 0x1384;      // Two user registers, then the three workgroup ids; three thread ids.
  uint16_t properties = 8;           // s[0:1] is the kernarg address.
  uint16_t kernarg_preload = 0;
  uint32_t padding = 0;
};

class Machine : public isa::AddressSpace {
 public:
  // Gives the GPU address of the caller's bytes. Unmapped addresses lie between any two mappings.
  uint64_t map(std::span<std::byte> bytes, bool writable = true);
  template <typename T>
  uint64_t map(std::vector<T>& values) {
    return map(std::as_writable_bytes(std::span(values)));
  }
  void map_at(const isa::Mapping& mapping) { mappings_.push_back(mapping); }

  // A launch of one wave, for the caller to adjust.
  isa::Launch load(const Target& target, const Code& code, Descriptor descriptor = {});

  std::optional<isa::Mapping> find(uint64_t address) const override;

 private:
  std::vector<isa::Mapping> mappings_;
  std::list<Code> kernels_;
};

// Runs until the dispatch finishes or stops.
isa::Dispatch::State run_to_end(isa::Dispatch& dispatch);

// Puts checks on a launch, which becomes dispatch 1. Its kernargs are the first 16 bytes at their address.
class Checking {
 public:
  static isa::Checks all();

  Checking(isa::Launch& launch, const Machine& machine, isa::Checks checks, std::vector<isa::Allocation> buffers = {},
           std::vector<isa::Transfer> before = {}, const std::vector<isa::Transfer>& after = {});
  std::vector<isa::Flaw> end() { return checker_->end(1); }

 private:
  isa::CheckRequest request_;
  std::optional<isa::Checker> checker_;
};

// What a snippet starts with and leaves behind. It also finds the thread's number in v0, zero in v1, four times the
// thread's number in v4, the address of `global` in v[2:3] and s[2:3], and a buffer descriptor of it in s[4:7].
struct Snapshot {
  static constexpr unsigned kThreads = 128;
  static constexpr unsigned kFirstVector = 8, kFirstScalar = 16;
  using Row = std::array<uint32_t, kThreads>;

  std::array<Row, 24> vectors;
  std::array<Row, 24> scalars;  // As each thread sees them. They are loaded from the first thread of each wave.
  Row scc;
  Row lds;
  Row global;

  Row& v(unsigned number) { return vectors.at(number - kFirstVector); }
  Row& s(unsigned number) { return scalars.at(number - kFirstScalar); }
};

// Runs in a workgroup of Snapshot::kThreads, with `exec` in each wave. If `one_wave`, the others skip the snippet.
// Throws if the dispatch stops.
Snapshot run_snippet(const Target& target, const Code& code, Snapshot start, uint64_t exec = ~uint64_t{0},
                     bool one_wave = false);

}  // namespace hsarr::test

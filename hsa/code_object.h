#pragma once

// The kernels and variables of an AMD GPU code object. The bytes may be a stranger's.

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/range.h"

namespace hsarr {

struct KernelArgument {
  std::string name;  // Often empty.
  std::string kind;  // The metadata's value_kind: global_buffer, by_value, hidden_hostcall_buffer...
  uint32_t offset = 0;
  uint32_t size = 0;
};

// Addresses are offsets from where the code object is loaded.
struct Kernel {
  std::string symbol;  // Mangled, without ".kd".
  uint64_t descriptor = 0;
  uint64_t entry = 0;
  uint64_t code_size = 0;     // Its symbol's; or, where that has none, up to the next function.
  uint32_t kernarg_size = 0;  // The larger of the descriptor's and the metadata's, since Tensile leaves one at 0.
  uint32_t group_segment_size = 0;
  uint32_t private_segment_size = 0;
  uint32_t wave_size = 64;
  uint32_t scalar_registers = 0;
  uint32_t vector_registers = 0;
  uint32_t max_workgroup_size = 0;
  std::vector<KernelArgument> arguments;
  bool has_metadata = false;
  bool calls_host = false;  // It takes a hostcall buffer.
  // It lacks a size that a compiler always gives: its symbol's, or that of the arguments in its descriptor. Its
  // metadata was then written by hand too, and may list padding as an argument.
  bool hand_written = false;

  std::string name() const;  // Demangled and printable. hsa/kernel_names.h shortens it for people.
};

struct CodeSymbol {
  std::string name;
  uint64_t address = 0;
  uint64_t size = 0;
};

class CodeObject {
 public:
  explicit CodeObject(ByteView elf);  // Throws Error.

  const std::string& target() const { return target_; }  // As in amdgcn-amd-amdhsa--gfx90a; empty before version 4.
  unsigned version() const { return version_; }
  uint64_t read_only_size() const { return read_only_size_; }
  const std::map<uint64_t, Kernel>& kernels() const { return kernels_; }  // By descriptor.
  const Kernel* kernel_at(uint64_t descriptor) const;                     // Null if there is none.
  const std::vector<CodeSymbol>& variables() const { return variables_; }
  const std::vector<CodeSymbol>& functions() const { return functions_; }

  // The part of `elf` that is loaded at [address, address + size), or less where the file has less.
  ByteView loaded_bytes(ByteView elf, uint64_t address, uint64_t size) const;

 private:
  struct Segment {
    uint64_t address, offset, size;
  };

  void add_kernels(ByteView elf, const std::vector<CodeSymbol>& descriptors);
  void measure_unsized_code(ByteView elf, const std::vector<Range>& code_sections);
  void read_metadata(const std::vector<ByteView>& notes);

  std::string target_;
  unsigned version_ = 0;
  uint64_t read_only_size_ = 0;
  std::vector<Segment> segments_;
  std::map<uint64_t, Kernel> kernels_;
  std::vector<CodeSymbol> variables_;
  std::vector<CodeSymbol> functions_;
};

// "gfx90a" from "amdgcn-amd-amdhsa--gfx90a:xnack-".
std::string_view processor_of(std::string_view isa);

// The code objects for `isa` in a file: the file itself, or entries of the offload bundles that it is or holds.
std::vector<ByteView> code_objects_in(ByteView file, std::string_view isa);

}  // namespace hsarr

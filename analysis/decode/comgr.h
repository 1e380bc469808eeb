#pragma once

// Instructions as text, from ROCm's comgr library. It is loaded when first needed, so building hsarr needs none.

#include <filesystem>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace hsarr::analysis {

struct Instruction {
  std::string text;
  uint64_t size = 0;
};

// From now on, this folder's comgr is tried first. Call it before any thread is started.
void prefer_comgr_in(const std::filesystem::path& folder);

class InstructionDecoder {
 public:
  // Takes the first comgr that knows the processor: the preferred one, the one that the dynamic loader finds, or that
  // of $ROCM_PATH or of /opt/rocm. Throws Error, which says what to do, if there is none.
  explicit InstructionDecoder(std::string_view processor);
  InstructionDecoder(const InstructionDecoder&) = delete;
  ~InstructionDecoder();

  // The instruction that `code` starts with, if comgr knows it.
  std::optional<Instruction> decode(ByteView code, uint64_t address) const;

 private:
  struct Job;

  bool start(void* library, std::string_view processor);

  // comgr's functions return 0 for success.
  int (*disassemble_)(uint64_t info, uint64_t address, Job* job, uint64_t* size) = nullptr;
  int (*destroy_)(uint64_t info) = nullptr;
  uint64_t info_ = 0;
};

}  // namespace hsarr::analysis

#pragma once

// A tape's memory, as a dispatch that is played changes it. Saving and restoring cost only what has been touched.

#include "emulator/playback/tape.h"

namespace hsarr::isa {

class TapeMemory final : public AddressSpace {
 public:
  using State = std::vector<std::shared_ptr<const Sheet>>;

  explicit TapeMemory(const Tape& tape);

  // What it returns may be changed until the next call of any other function.
  std::optional<Mapping> find(uint64_t address) const override;

  void replace(const std::shared_ptr<const Sheet>& sheet);

  const State& save(uint64_t& new_bytes);  // Adds the bytes that it shares with no earlier state.
  void restore(const State& state);

 private:
  struct Copy {
    std::vector<uint64_t> words;
    bool is_loaded = false, is_touched = false;
  };

  std::vector<uint64_t> addresses_;
  State saved_;
  mutable std::vector<Copy> copies_;
  mutable std::vector<size_t> touched_;  // The copies that may differ from the saved sheets.
};

}  // namespace hsarr::isa

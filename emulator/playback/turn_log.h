#pragma once

// All that one turn did, instruction by instruction, so that it can be read backwards.

#include <deque>
#include <set>
#include <unordered_map>

#include "emulator/playback/step_counter.h"

namespace hsarr::isa {

class TurnLog final : public Observer {
 public:
  struct Code {
    Instruction in;
    Dataflow flow;
  };

  // One lane's part in an access.
  struct Reach {
    u64 address = 0;
    u16 size = 0;
    u8 lane = 0;
    Space space = Space::global;
    bool reads = false, writes = false, is_coherent = false;
    std::optional<u16> first_register;
  };

  // One wave's part in a step.
  struct Entry {
    const Code* code = nullptr;
    u32 step = 0, wave = 0;
    u64 active = 0;
    const std::vector<u64>* calls = nullptr;
    size_t sources = 0;             // Where their words start.
    std::optional<size_t> results;  // Nothing if it faulted.
    std::vector<Reach> reaches;
  };

  void clear();

  void before(const Step& step) override;
  void access(const Access& access) override;
  void after(const Step& step) override;

  const std::vector<Entry>& entries() const { return entries_; }

  // A register's value before the entry's step, or after it. Nothing unless the step reads it, or writes it.
  std::optional<u32> source(const Entry& entry, bool is_vector, unsigned index, unsigned lane) const {
    return word(entry.code->flow.reads, entry.sources, is_vector, index, lane);
  }
  std::optional<u32> result(const Entry& entry, bool is_vector, unsigned index, unsigned lane) const {
    return entry.results ? word(entry.code->flow.writes, *entry.results, is_vector, index, lane) : std::nullopt;
  }

 private:
  const Code& code_of(const Step& step);
  size_t keep(const RegisterList& list, const WaveView& wave);
  std::optional<u32> word(const RegisterList& list, size_t start, bool is_vector, unsigned index, unsigned lane) const;

  StepCounter counter_;
  unsigned wave_size_ = 64;
  std::vector<Entry> entries_;
  size_t first_of_step_ = 0;
  std::vector<u32> words_;
  std::deque<Code> codes_;
  std::unordered_map<const Instruction*, const Code*> code_by_step_;
  std::set<std::vector<u64>> call_stacks_;
};

}  // namespace hsarr::isa

#include "emulator/playback/turn_log.h"

namespace hsarr::isa {

void TurnLog::clear() {
  counter_ = {};
  entries_.clear();
  words_.clear();
  code_by_step_.clear();
  codes_.clear();
}

// A step whose registers M0 chooses is made anew each time, perhaps in the same place.
const TurnLog::Code& TurnLog::code_of(const Step& step) {
  const auto are_same = [](const RegisterList& a, const RegisterList& b) {
    return std::ranges::equal(a, b, {}, &Registers::first, &Registers::first);
  };
  const Code*& code = code_by_step_[&step.in];
  if (!code || code->in.pc != step.in.pc || !are_same(code->flow.reads, step.flow.reads) ||
      !are_same(code->flow.writes, step.flow.writes)) {
    code = &codes_.emplace_back(Code{step.in, step.flow});
  }
  return *code;
}

size_t TurnLog::keep(const RegisterList& list, const WaveView& wave) {
  const size_t start = words_.size();
  for (const Registers& registers : list) {
    for (unsigned index = registers.first; index < registers.end(); ++index) {
      if (registers.is_vector) {
        words_.insert(words_.end(), wave.row(index), wave.row(index) + wave_size_);
      } else {
        words_.push_back(index == kScc ? wave.state.scc : wave.state.scalars[index]);
      }
    }
  }
  return start;
}

std::optional<u32> TurnLog::word(const RegisterList& list, size_t start, bool is_vector, unsigned index,
                                 unsigned lane) const {
  for (const Registers& registers : list) {
    const size_t width = registers.is_vector ? wave_size_ : 1;
    if (registers.is_vector == is_vector && index - registers.first < registers.count)
      return words_[start + (index - registers.first) * width + (is_vector ? lane : 0)];
    start += registers.count * width;
  }
  return std::nullopt;
}

void TurnLog::before(const Step& step) {
  counter_.count(step);
  wave_size_ = step.gang.wave_size;
  first_of_step_ = entries_.size();
  if (step.flow.writes.empty() && step.flow.unit != Dataflow::Unit::memory) return;
  const Code& code = code_of(step);
  step.gang.for_each_wave([&](const WaveView& wave) {
    const std::vector<u64>& calls = step.gang.observers->call_stack(wave.number).pcs;
    entries_.push_back({&code, counter_.number(), wave.number, wave.active, &*call_stacks_.insert(calls).first,
                        keep(step.flow.reads, wave)});
  });
}

void TurnLog::access(const Access& access) {
  if (first_of_step_ == entries_.size()) return;
  Entry& entry = entries_[first_of_step_ + access.wave.number - entries_[first_of_step_].wave];
  for_each_lane(access.lanes, [&](unsigned lane) {
    entry.reaches.push_back({access.addresses[lane], static_cast<u16>(access.size), static_cast<u8>(lane), access.space,
                             access.reads, access.writes, access.is_coherent, access.first_register});
  });
}

void TurnLog::after(const Step& step) {
  size_t next = first_of_step_;
  if (next == entries_.size()) return;
  step.gang.for_each_wave([&](const WaveView& wave) { entries_[next++].results = keep(step.flow.writes, wave); });
}

}  // namespace hsarr::isa

// What a wave that polls is waiting for. The word that it loads is followed, through moves and sums, to a comparison.
// The wave stays in its loop, so it waits for the other answer.

#include "emulator/observers/search.h"
#include "emulator/observers/shared_accesses.h"

namespace hsarr::isa {
namespace {

constexpr u64 kLeastRepeats = 4;
constexpr u64 kRecentTurns = 4;

enum class Comparison { none, equality, below, above };  // Of the first operand to the second, or the opposite.

Comparison comparison_of(std::string_view name) {
  if (!name.starts_with("v_cmp") && !name.starts_with("s_cmp_")) return Comparison::none;
  if (name.find("_f") != name.npos) return Comparison::none;
  const auto is = [&](std::string_view one, std::string_view other) {
    return name.find(one) != name.npos || name.find(other) != name.npos;
  };
  if (is("_eq_", "_ne_") || name.find("_lg_") != name.npos) return Comparison::equality;
  return is("_lt_", "_ge_") ? Comparison::below : is("_gt_", "_le_") ? Comparison::above : Comparison::none;
}

// `lack` is what the word lacks to make the operands equal.
void deduce(PolledWord& word, Comparison comparison, u32 lack) {
  using enum PolledWord::Relation;
  if (comparison == Comparison::equality) {
    word = {word.value, lack == 0 ? other_than : equal, word.value + lack};
    return;
  }
  const u32 least_above = word.value + lack + (comparison == Comparison::above);
  const bool is_below = static_cast<i32>(least_above - word.value) > 0;
  word = {word.value, is_below ? at_least : at_most, is_below ? least_above : least_above - 1};
}

class PollObserver final : public Observer {
 public:
  PollObserver(SharedAccessLog& log, const Workgroup& group) : log_(log), workgroup_(group.index()) {}

  void access(const Access& access) override {
    const unsigned lane = access.first_lane();
    const std::byte* bytes = access.space == Space::global && access.reads ? access.bytes_of(lane) : nullptr;
    const u64 address = access.addresses[lane];
    if (!bytes || !log_.shared.overlaps(Range::of(address, access.size))) return;
    const Workgroup& group = *access.gang.group;
    const Instruction& in = group.current();
    Watched& wave = waves_[access.wave.number];
    wave.lane = lane;
    for (u64 offset = 0; offset < access.size; offset += 4) {
      const auto value = value_at<u32>({reinterpret_cast<const u8*>(bytes), access.size}, offset);
      Load& load = wave.loads[{in.pc, offset}];
      if (load.poll.address != address + offset || load.poll.word.value != value) {
        load = {{{in.pc, group.id(), access.wave.thread(lane), std::string(in.name)}, address + offset, {value}}};
      }
      ++load.repeats;
      load.turn = turns_;
      if (in.result) wave.holders[{in.result.is_vector(), in.result.index + offset / 4}] = &load;
    }
  }

  void before(const Step& step) override {
    step.gang.for_each_wave([&](const WaveView& view) {
      if (const auto wave = waves_.find(view.number); wave != waves_.end() && !wave->second.holders.empty())
        follow(step, view, wave->second);
    });
  }

  void end_turn() override {
    std::vector<Poll>& polls = log_.polls[workgroup_] = {};
    for (const auto& [number, wave] : waves_) {
      for (const auto& [key, load] : wave.loads) {
        if (load.repeats >= kLeastRepeats && load.turn + kRecentTurns > turns_) polls.push_back(load.poll);
      }
    }
    ++turns_;
  }

 private:
  struct Load {
    Poll poll;
    u64 repeats = 0, turn = 0;
  };
  struct Watched {
    unsigned lane = 0;
    std::map<std::pair<u64, u64>, Load> loads;      // By pc, and the word's offset.
    std::map<std::pair<bool, u64>, Load*> holders;  // The registers that have such a word, plus some constant.

    Load* held_in(const Operand& operand) const {
      const auto found = holders.find({operand.is_vector(), operand.index});
      return (operand.is_vector() || operand.kind == Operand::Kind::scalar) && found != holders.end() ? found->second
                                                                                                      : nullptr;
    }
  };

  static void follow(const Step& step, const WaveView& view, Watched& wave) {
    using enum Dataflow::Arithmetic;
    Load *first = wave.held_in(step.in.sources[0]), *second = wave.held_in(step.in.sources[1]);
    if (Comparison comparison = comparison_of(step.in.name); comparison != Comparison::none && !first != !second) {
      const auto read = [&](size_t source) {
        return step.gang.read(step.in.sources.at(source), view.first_lane + wave.lane);
      };
      if (second && comparison != Comparison::equality)
        comparison = comparison == Comparison::below ? Comparison::above : Comparison::below;
      deduce((first ? first : second)->poll.word, comparison, first ? read(1) - read(0) : read(0) - read(1));
    }
    const Dataflow::Arithmetic arithmetic = step.in.name.starts_with("v_readfirstlane") ? move : step.flow.arithmetic;
    Load* passed_on = arithmetic == move || arithmetic == subtraction ? first
                      : arithmetic == reversed_subtraction            ? second
                      : arithmetic == addition                        ? (first ? first : second)
                                                                      : nullptr;
    for (const Registers& written : step.flow.writes) {
      for (u64 index = written.first; index < written.end(); ++index) wave.holders.erase({written.is_vector, index});
    }
    if (passed_on) wave.holders[{step.in.result.is_vector(), step.in.result.index}] = passed_on;
  }

  SharedAccessLog& log_;
  u64 workgroup_;
  std::map<unsigned, Watched> waves_;
  u64 turns_ = 0;
};

}  // namespace

void SharedAccessLog::watch_polls(Launch& launch) {
  launch.threads = 1;
  launch.observations.push_back({Observation::Detail::everything, [this](const Workgroup& group) {
                                   return std::make_unique<PollObserver>(*this, group);
                                 }});
}

}  // namespace hsarr::isa

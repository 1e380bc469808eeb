#include "emulator/playback/crossings.h"

#include <numeric>

namespace hsarr::isa {

const Operand& permuted_operand(const Instruction& in) {
  return in.sources[in.name.find("permute") != in.name.npos ? 1 : 0];
}

Gang Crossings::gang_with(u64 active) {
  if (!squad_) squad_ = std::make_unique<Squad>();
  Wave& wave = squad_->waves[0] = group_.kernel().first_wave;
  wave.set_mask(kExec, active);
  squad_->wave_count = 1;
  squad_->vectors.start(wave.size);
  Gang gang{.squad = squad_.get(),
            .waves = {&wave, 1},
            .vectors = squad_->vectors.row(0),
            .lanes = wave.size,
            .wave_size = wave.size,
            .mode = wave.mode,
            .running = &group_.kernel(),
            .group = &group_};
  gang.copy_exec();
  return gang;
}

std::optional<unsigned> Crossings::source_lane(const TurnLog& log, const TurnLog::Entry& entry, unsigned lane) {
  Instruction in = entry.code->in;
  if (in.has_dpp) {
    const i8 source = in.dpp.source[lane];
    const bool is_valid = source != Dpp::kNoLane && (in.dpp.reads_inactive || field(entry.active, source));
    return is_valid ? std::optional<unsigned>(source) : std::nullopt;
  }
  Gang gang = gang_with(entry.active);
  for (const Registers& read : entry.code->flow.reads) {
    for (unsigned each = 0; each < gang.lanes && read.first != kScc; ++each) {
      (read.is_vector ? gang.row(read.first)[each] : gang.waves[0].scalars[read.first]) =
          *log.source(entry, read.is_vector, read.first, each);
    }
  }
  // The data are the lanes' numbers, from 1. Spare registers take them and the result, since a selector may share
  // either.
  in.sources[&permuted_operand(in) - in.sources.data()] = {.kind = Operand::Kind::vector, .index = kSpareVector + 4};
  std::iota(gang.row(kSpareVector + 4), gang.row(kSpareVector + 4) + gang.lanes, 1);
  if (in.result.is_vector()) std::fill_n(gang.row(in.result.index = kSpareVector + 5), gang.lanes, 0);
  in.execute(in, gang);
  const u32 taken = in.result.is_vector() ? gang.row(in.result)[lane] : gang.waves[0].scalars[in.result.index];
  return taken - 1 < gang.lanes ? std::optional(taken - 1) : std::nullopt;
}

const std::vector<Cell>& Crossings::factors(const TurnLog::Code& code, Cell result) {
  const auto [known, is_new] = factors_.try_emplace({code.in.pc, result});
  if (!is_new) return known->second;
  constexpr u32 kOneValue = 0x3c3c3c3c, kAnother = 0x40404040;  // Ordinary numbers in every format.
  constexpr u32 kUnitScales = 0x7f7f7f7f;
  const Instruction& in = code.in;
  const std::span<const Registers> reads(code.flow.reads.begin(), code.flow.reads.end());
  const auto sides = reads.first(std::min<size_t>(reads.size(), 2));
  const auto outcome = [&](std::optional<Cell> changed) {
    Gang gang = gang_with(~u64{0});
    const auto fill = [&](const Registers& registers, u32 value) {
      for (unsigned index = registers.first; registers.is_vector && index < registers.end(); ++index)
        std::fill_n(gang.row(index), gang.lanes, value);
    };
    for (const Registers& read : reads) fill(read, 0);
    for (const Registers& side : sides) fill(side, kOneValue);
    for (const Operand& scale : in.scales) fill({scale.index, 1, scale.is_vector()}, kUnitScales);
    if (changed) gang.row(changed->index)[changed->lane] = kAnother;
    in.execute(in, gang);
    return gang.row(result.index)[result.lane];
  };
  const u32 plain = outcome(std::nullopt);
  for (const Registers& side : sides) {
    for (unsigned index = side.first; side.is_vector && index < side.end(); ++index) {
      for (unsigned lane = 0; lane < group_.kernel().first_wave.size; ++lane) {
        if (outcome(Cell{index, lane}) != plain) known->second.push_back({index, lane});
      }
    }
  }
  return known->second;
}

}  // namespace hsarr::isa

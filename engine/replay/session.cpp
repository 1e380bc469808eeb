#include "engine/replay/session.h"

#include <fmt/format.h>

#include <future>

#include "engine/replay/head_starts.h"
#include "engine/replay/report.h"

namespace hsarr::engine {

ReplaySession::ReplaySession(ReplaySetup setup, const Snapshot* from) : setup_(std::move(setup)) {
  from ? restore(*from) : start();
}

void ReplaySession::start() {
  process_.reset();
  result_.reset();
  differences_.emplace(setup_.device.nameless_file());
  const std::string& isa = setup_.settings.isa;
  if (setup_.device.kind() == DeviceKind::emulator && !emulated_processor(isa)) {
    result_ = refusal(FindingKind::unsupported, fmt::format("the emulator has no {}, only {}; use a real GPU", isa,
                                                            fmt::join(emulated_names(), ", ")));
    return;
  }
  process_.emplace(setup_);
  await();
}

std::optional<replay::Saved> ReplaySession::ask(const replay::Command& command, const PieceTaker& take) {
  if (has_ended()) return std::nullopt;
  process_->send(command);
  return await(take);
}

std::optional<replay::Saved> ReplaySession::await(const PieceTaker& take) {
  for (;;) {
    replay::Answer answer = process_->next_answer();
    if (auto* piece = std::get_if<replay::Piece>(&answer)) {
      take(*piece);
    } else if (const auto* difference = std::get_if<replay::Difference>(&answer)) {
      differences_->add(difference->event, difference->actual);
    } else if (auto* saved = std::get_if<replay::Saved>(&answer)) {
      position_ = saved->position;
      return std::move(*saved);
    } else if (const auto* paused = std::get_if<replay::Paused>(&answer)) {
      position_ = paused->position;
      return std::nullopt;
    } else {
      result_ = std::get<replay::Result>(std::move(answer));
      return std::nullopt;
    }
  }
}

void ReplaySession::step_to(uint64_t operation) { ask(replay::StepTo{operation}); }

std::optional<Bytes> ReplaySession::read(Range range) {
  Bytes bytes(range.size());
  ask(replay::Read{range}, [&](replay::Piece& piece) {
    if (range.contains(piece.range) && piece.bytes.size() == piece.range.size()) {
      copy_bytes(piece.bytes, &bytes[piece.range.begin - range.begin]);
    }
  });
  return has_ended() ? std::nullopt : std::optional(std::move(bytes));
}

std::optional<Snapshot> ReplaySession::save() {
  Snapshot snapshot{.bytes = Spool(setup_.device.nameless_file())};
  std::optional<replay::Saved> saved = ask(replay::Save{}, [&](replay::Piece& piece) {
    snapshot.pieces.push_back({{piece.range, {}, piece.is_plain}, snapshot.bytes.add(piece.bytes)});
  });
  if (!saved) return std::nullopt;
  snapshot.saved = std::move(*saved);
  return snapshot;
}

void ReplaySession::restore(const Snapshot& snapshot) {
  start();
  ask(snapshot.saved);
  for (const auto& [piece, place] : snapshot.pieces) {
    ask(replay::Piece{piece.range, snapshot.bytes.read(place), piece.is_plain});
  }
}

ReplayOutput ReplaySession::finish() {
  Spool memory(setup_.device.nameless_file());
  ask(replay::Finish{}, [&](replay::Piece& piece) {
    piece.bytes.empty() ? memory.add_zeros(piece.range.size()) : memory.add(piece.bytes);
  });
  return {*result_, process_ ? std::exchange(process_->records(), {}) : std::vector<emulator::Record>(),
          std::exchange(*differences_, Differences(setup_.device.nameless_file())), std::move(memory).take_file(),
          process_ ? std::exchange(process_->accesses(), {}) : analysis::AccessLog()};
}

std::vector<ReplayOutput> replay_together(std::vector<ReplaySetup> setups) {
  std::vector<ReplayOutput> outputs;
  if (setups.size() == 1) {
    const ReplaySetup& setup = setups.front();
    outputs.push_back(setup.head_starts ? setup.head_starts->replay(setup) : ReplaySession(setup).finish());
    return outputs;
  }
  Conductor conductor(setups.size());
  const auto replay_rank = [&](size_t place) {
    ReplaySetup& setup = setups[place];
    setup.conductor = &conductor;
    setup.place = place;
    setup.settings.gpus = std::clamp(setup.request.job->job_gpus, setup.settings.gpus, emulator::kMaxGpus);
    try {
      ReplayOutput output = ReplaySession(setup).finish();
      conductor.leave(place,
                      stopped_early(output.result) || setup.request.job->went_first || setup.request.stop_before_event);
      output.result.rank = setup.request.job->rank;
      return output;
    } catch (...) {
      conductor.leave(place, true);
      throw;
    }
  };
  std::vector<std::future<ReplayOutput>> ranks;
  ranks.reserve(setups.size());
  try {
    while (ranks.size() < setups.size()) ranks.push_back(std::async(std::launch::async, replay_rank, ranks.size()));
  } catch (...) {
    for (size_t place = ranks.size(); place < setups.size(); ++place) conductor.leave(place, true);
    throw;
  }
  std::ranges::transform(ranks, std::back_inserter(outputs), &std::future<ReplayOutput>::get);
  return outputs;
}

}  // namespace hsarr::engine

#include "emulator/observers/checker.h"

#include "emulator/observers/answers.h"
#include "emulator/observers/barriers.h"
#include "emulator/observers/bounds.h"
#include "emulator/observers/races.h"
#include "emulator/observers/special_values.h"
#include "emulator/observers/unwritten.h"
#include "emulator/observers/waits.h"

namespace hsarr::isa {
namespace {

std::vector<u32> read_kernargs(const Launch& launch, u64 size, const AddressSpace& space) {
  MemoryView memory(space);
  const std::span<const std::byte> bytes = memory.rest_of_mapping(launch.kernarg_address);
  std::vector<u32> words(std::min<u64>(size, bytes.size()) / 4);
  std::ranges::copy(bytes.first(4 * words.size()), reinterpret_cast<std::byte*>(words.data()));
  return words;
}

}  // namespace

struct Checker::State {
  struct Running {
    std::vector<std::unique_ptr<Search>> searches;
    bool has_waited = false;
  };

  std::unique_ptr<Search> search_for(Check check, Subject subject, const DispatchFacts& facts, const Launch& launch,
                                     const AddressSpace& memory) {
    // clang-format off
    switch (check) {
      case Check::bounds: return search_bounds(subject, facts, allocations, launch.kernarg_address, read_kernargs(launch, facts.kernarg_size, memory));
      case Check::uninit: return search_unwritten(subject, facts, allocations, unwritten);
      case Check::races: return search_races(subject, allocations);
      case Check::barriers: return search_barriers(subject);
      case Check::waits: return search_waits(subject);
      case Check::nan: return search_nans(subject);
      case Check::inf: break;
    }
    // clang-format on
    return search_infinities(subject);
  }

  const CheckRequest& request;
  Allocations allocations{request.allocations};
  UnwrittenMemory unwritten{request};
  FlawLog between_dispatches;
  std::map<u64, Running> running;
};

Checker::Checker(const CheckRequest& request) : state_(new State{request}) {}
Checker::~Checker() = default;

void Checker::start(uint64_t correlation, Launch& launch, const AddressSpace& memory) {
  const CheckRequest& request = state_->request;
  if (correlation == 0) return;
  const Subject subject{correlation, launch.kernel_object};
  auto& searches = state_->running[correlation].searches;
  for (const u64 key : {u64{0}, correlation}) {
    for (auto [asked, end] = request.questions.equal_range(key); asked != end; ++asked)
      searches.push_back(search_answer(subject, asked->second));
  }
  const bool is_listed = request.dispatches.contains(correlation);
  if ((is_listed || !request.lists_all_dispatches()) && request.only_dispatch.value_or(correlation) == correlation) {
    state_->allocations.start_dispatch(correlation);
    if (is_listed) state_->unwritten.start_dispatch(correlation, state_->between_dispatches);
    static constexpr DispatchFacts kUnlisted;
    const DispatchFacts& facts = is_listed ? request.dispatches.at(correlation) : kUnlisted;
    for (const Check check : request.checks) {
      // The program answers for what it gives the runtime's kernels, and not for their code.
      if (check > Check::uninit && facts.only_copies) continue;
      searches.push_back(state_->search_for(check, subject, facts, launch, memory));
    }
  }
  for (const auto& search : searches) {
    launch.observations.push_back(search->observation());
    if (search->needs_one_thread()) launch.threads = 1;
  }
}

void Checker::let_wait(uint64_t correlation) {
  if (!state_->request.dispatches.contains(correlation) || std::exchange(state_->running[correlation].has_waited, true))
    return;
  state_->unwritten.let_wait(correlation);
}

std::vector<Flaw> Checker::take_flaws(uint64_t correlation) {
  std::vector<Flaw> flaws = state_->between_dispatches.take();
  for (const auto& search : state_->running[correlation].searches)
    std::ranges::move(search->take_flaws(), std::back_inserter(flaws));
  return flaws;
}

std::vector<Flaw> Checker::end(uint64_t correlation) {
  std::vector<Flaw> flaws = take_flaws(correlation);
  state_->running.erase(correlation);
  if (state_->request.dispatches.contains(correlation))
    state_->unwritten.end_dispatch(correlation, state_->between_dispatches);
  std::ranges::move(state_->between_dispatches.take(), std::back_inserter(flaws));
  return flaws;
}

}  // namespace hsarr::isa

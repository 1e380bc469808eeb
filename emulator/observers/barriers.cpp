#include "emulator/observers/barriers.h"

namespace hsarr::isa {
namespace {

class BarrierObserver final : public Observer {
 public:
  BarrierObserver(Search& search, const Workgroup& group) : search_(search), group_(group), arrivals_(group.waves()) {}

  void before(const Step& step) override {
    if (step.flow.unit != Dataflow::Unit::barrier) return;
    step.gang.for_each_wave([&](const WaveView& wave) {
      Arrival& arrival = arrivals_[wave.number];
      if (const u64 site = step.site(wave); std::exchange(arrival.site, site) != site)
        arrival.place = step.place(wave.thread(0));
      arrival.is_here = true;
      arrival.lanes = wave.active;
    });
  }

  void barrier(Turn& turn) override {
    const auto present = std::ranges::find_if(arrivals_, [](const Arrival& arrival) { return arrival.lanes != 0; });
    for (unsigned wave = 0; present != arrivals_.end() && wave < arrivals_.size(); ++wave) judge(turn, wave, *present);
    for (Arrival& arrival : arrivals_) {
      arrival.is_here = false;
      arrival.lanes = 0;
    }
  }

 private:
  struct Arrival {
    bool is_here = false;  // Else the wave has ended.
    u64 lanes = 0;
    u64 site = 0;
    Place place;
  };

  Party party(Place place, size_t wave, u64 lanes) const {
    place.thread = wave * wave_size_ + std::countr_zero(lanes);
    return search_.subject.party(std::move(place));
  }

  void judge(Turn& turn, unsigned wave, const Arrival& witness) {
    using enum Flaw::Kind;
    const Arrival& own = arrivals_[wave];
    const bool is_elsewhere = own.lanes != 0 && own.site != witness.site;
    const u64 threads = low_bits(std::min(wave_size_, group_.threads() - wave * wave_size_));
    const u64 missing = is_elsewhere ? own.lanes : threads & ~own.lanes;
    if (missing == 0) return;
    const Arrival& shown = is_elsewhere ? own : witness;
    const Flaw::Kind kind = is_elsewhere ? other_barrier : own.is_here ? skipped_barrier : left_barrier;
    search_.log.add(turn, {kind, shown.site, witness.site}, std::popcount(missing), [&](Flaw& flaw) {
      flaw.party = party(shown.place, wave, missing);
      flaw.other = party(witness.place, &witness - arrivals_.data(), witness.lanes);
    });
  }

  Search& search_;
  const Workgroup& group_;
  const unsigned wave_size_ = group_.kernel().first_wave.size;
  std::vector<Arrival> arrivals_;
};

}  // namespace

std::unique_ptr<Search> search_barriers(Subject subject) {
  return std::make_unique<LocalSearch<BarrierObserver>>(subject);
}

}  // namespace hsarr::isa

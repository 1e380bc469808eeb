#include "replay/writers/turns.h"

#include <set>

namespace hsarr::replay {
namespace {

constexpr unsigned kMostMissedTurns = 64;
constexpr uint64_t kArgumentBytesTried = 64;
constexpr const char* kInferredNote =
    "The recorder missed a store by the host, which was inferred from the kernel's answer to it.";

bool continues_look(Event event) { return event.isWrite() && event.getWrite().getSameLook(); }

// What the recorder logs along with the end of some work.
bool may_come_late(Event event) {
  return (event.isWrite() && has_unknown_writer(event.getWrite())) || event.isCheck() || event.isChangeSignal() ||
         event.isFinished();
}

}  // namespace

Turns::Turns(Context& context, RebuiltMemory& memory, Scheduler& scheduler, Contested& contested, Audit& audit)
    : context_(context), memory_(memory), scheduler_(scheduler), contested_(contested), audit_(audit) {
  for (const auto [event, address, size] : context.request.mendings.withheld)
    withheld_[event].add(Range::of(address, size));
  for (const LateFind& find : context.request.mendings.late_finds) late_finds_[find.operation].push_back(&find);
}

void Turns::advance_to(Event event) {
  if (!continues_look(event)) end_look();
  if (context_.request.mendings.infers_stores && !may_come_late(event)) infer_erased_stores();
}

void Turns::end_look() {
  if (!look_) return;
  // If work can go on after it, then all but the store that releases the work may be its results.
  const auto early = std::back_inserter(context_.result.early_supplies);
  for (EarlySupply& supply : look_->elsewhere)
    supply.precedes_release = !look_->polled.empty() && look_->in_polled.empty();
  std::ranges::copy(look_->elsewhere, early);
  if (look_->in_polled.size() > 1) std::ranges::copy(look_->in_polled, early);
  const std::optional<Word> word = std::exchange(look_, std::nullopt)->word;
  scheduler_.note_host_step(context_.state.events() - 1);
  if (word) infer_missed_stores(*word);
}

uint64_t Turns::load(Range word) { return value_at<uint64_t>(memory_.read(word)); }

void Turns::store(Range word, uint64_t value) {
  memory_.write(word.begin, bytes_of(value).first(word.size()));
  contested_.absorb(word);
  context_.lookout.stir();
}

bool Turns::is_stuck_on(Range word) {
  scheduler_.run_all_or_give_way();
  return scheduler_.oldest_running() && context_.lookout.polled().overlaps(word);
}

bool Turns::is_answered(Range word, uint64_t value) {
  store(word, value);
  return !is_stuck_on(word) || load(word) != value;
}

// The values that are tried are those of turns that count up.
void Turns::infer_missed_stores(const Word& word) {
  const uint64_t recorded = load(word.range);
  if (!is_stuck_on(word.range) || load(word.range) != recorded) return;
  uint64_t last = word.before;
  for (unsigned turns = 0; turns < kMostMissedTurns && last < recorded && recorded - last >= 2; ++turns) {
    const std::array values{last + 1, last + (recorded - last) / 2, recorded - 1};
    if (std::ranges::none_of(values, [&](uint64_t value) { return is_answered(word.range, value); })) break;
    last = load(word.range);
    if (last == recorded) context_.note(kInferredNote);
    if (last == recorded || !is_stuck_on(word.range)) return;
  }
  store(word.range, recorded);
}

// The values that are tried are the next one, 0, and the kernel's first arguments, which may say what it waits for.
bool Turns::releases(Range word, Range kernargs) {
  const bool host_may_store = memory_.host_pointer(word) || context_.survey.contested.overlaps(word);
  if (!host_may_store || word.size() > sizeof(uint64_t) || word.overlaps(kernargs) || !audit_.allows(word.begin)) {
    return false;
  }
  const uint64_t before = load(word);
  std::set<uint64_t> values{before + 1, 0};
  for_each_piece(kernargs & Range::of(kernargs.begin, kArgumentBytesTried), word.size(), kernargs.begin,
                 [&](Range argument) { values.insert(load(argument)); });
  values.erase(before);
  const bool released = std::ranges::any_of(values, [&](uint64_t value) { return is_answered(word, value); });
  store(word, before);
  if (!released) return false;
  RangeSet words;
  words.add(word);
  audit_.supplied(words, word.size(), Audit::Reach::known);
  context_.note(kInferredNote);
  return true;
}

void Turns::infer_erased_stores() {
  for (unsigned turns = 0; turns < kMostMissedTurns && scheduler_.has_due(); ++turns) {
    scheduler_.run_all_or_give_way();
    const ScheduledOperation* stuck = scheduler_.oldest_running();
    if (!stuck || !scheduler_.has_due()) return;
    const auto is_gate = [this, kernargs = stuck->kernargs](Range word) { return releases(word, kernargs); };
    if (std::ranges::none_of(context_.lookout.polled().within(), is_gate)) return;
  }
}

void Turns::supply(schema::Write::Reader write) {
  if (!look_) {
    scheduler_.run_all_or_give_way();
    const bool runs = scheduler_.oldest_running() != nullptr;
    look_ = {.polled = runs ? context_.lookout.polled() : RangeSet()};
  }
  const uint64_t event = context_.state.events();
  const Range range = Range::of(write.getAddress(), write.getData().getSize());
  if (context_.request.mendings.infers_stores && look_->polled.overlaps(range)) {
    const Range around = look_->polled.within(range.widened(sizeof(uint64_t))).front();
    if (around.size() <= sizeof(uint64_t)) look_->word = {around, load(around)};
  }
  const auto withheld = withheld_.find(event);
  contested_.supply(write, scheduler_, {look_->polled, withheld == withheld_.end() ? RangeSet() : withheld->second});

  const Range operations = scheduler_.lanes().pending();
  if (operations.empty()) return;
  RangeSet unpolled;
  unpolled.add(range);
  for (const Range polled : look_->polled.within(range)) {
    look_->in_polled.push_back({event, polled, operations});
    unpolled.remove(polled);
  }
  for (const Range part : unpolled.within()) look_->elsewhere.push_back({event, part, operations});
}

void Turns::supply_late_finds(uint64_t operation) {
  const auto found = late_finds_.find(operation);
  if (found == late_finds_.end()) return;
  scheduler_.catch_up_or_give_way();
  for (const LateFind* find : found->second) {
    if (!audit_.allows(find->address)) continue;
    const Range range = Range::of(find->address, find->bytes.size());
    contested_.look_at(range);
    memory_.write(range.begin, find->bytes, find->mask);
    contested_.absorb(range);
    RangeSet words;
    words.add(range);
    audit_.supplied(words, range.size(), Audit::Reach::known);
  }
}

bool Turns::postpones(schema::Check::Reader check) {
  scheduler_.catch_up_or_give_way();
  if (postponed_.empty() && !scheduler_.has_due()) return false;
  postponed_.emplace_back(std::make_unique<capnp::MallocMessageBuilder>())->setRoot(check);
  return true;
}

Turns::Checks Turns::take_checks(Event next) {
  if (postponed_.empty() || continues_look(next)) return {};
  scheduler_.catch_up_or_give_way();
  return (next.isWrite() || may_come_late(next)) && scheduler_.has_due() ? Checks() : take_checks();
}

}  // namespace hsarr::replay

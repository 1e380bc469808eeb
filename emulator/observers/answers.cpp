#include "emulator/observers/answers.h"

namespace hsarr::isa {
namespace {

class AnswerSearch final : public Search {
 public:
  AnswerSearch(Subject subject, const Question& question) : Search(subject), question(question) {}

  std::unique_ptr<Observer> observe(const Workgroup& group) override;
  Observation::Detail detail() const override { return Observation::Detail::global_memory; }

  std::vector<Flaw> take_flaws() override {
    std::vector<Flaw> flaws;
    if (answer) flaws.push_back(*std::exchange(answer, std::nullopt));
    return flaws;
  }

  const Question question;
  std::optional<Flaw> answer;
};

class AnswerObserver final : public Observer {
 public:
  explicit AnswerObserver(AnswerSearch& search) : search_(search) {}

  void access(const Access& access) override {
    const auto [bytes, wanted] = search_.question;
    if (access.space != Space::global || !(wanted == Question::Wanted::first_read ? access.reads : access.writes))
      return;
    for_each_lane(access.lanes, [&](unsigned lane) {
      const u64 address = access.addresses[lane];
      if (address >= bytes.address + bytes.size || address + access.size <= bytes.address) return;
      access.gang.turn->wait_for_earlier_turns();
      if (search_.answer && (wanted != Question::Wanted::last_change || !changes(access, lane))) return;
      const Workgroup& group = *access.gang.group;
      search_.answer = {.kind = Flaw::Kind::answer,
                        .party = search_.subject.party({group.current().pc, group.id(), access.wave.thread(lane),
                                                        std::string(group.current().name)},
                                                       deed_of(access)),
                        .address = address,
                        .size = access.size,
                        .limit = bytes.address};
    });
  }

 private:
  bool changes(const Access& access, unsigned lane) const {
    const std::byte* held = access.bytes_of(lane);
    const Instruction& in = access.gang.group->current();
    if (!held || !access.first_register || in.format == Format::smem || in.operation->shape.half == Shape::Half::high)
      return true;
    const auto [first, size] = search_.question.bytes;
    for (u64 offset = 0; offset < access.size; ++offset) {
      const u32 stored = field(access.wave.row(*access.first_register + offset / 4)[lane], 8 * (offset % 4), 8);
      if (access.addresses[lane] + offset - first < size && stored != static_cast<u8>(held[offset])) return true;
    }
    return false;
  }

  AnswerSearch& search_;
};

std::unique_ptr<Observer> AnswerSearch::observe(const Workgroup&) { return std::make_unique<AnswerObserver>(*this); }

}  // namespace

std::unique_ptr<Search> search_answer(Subject subject, const Question& question) {
  return std::make_unique<AnswerSearch>(subject, question);
}

}  // namespace hsarr::isa

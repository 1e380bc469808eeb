#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "base/file.h"
#include "replay/messages.h"

namespace hsarr::test {
namespace {

class Connections : public testing::Test {
 protected:
  Connections() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data());
    near = File(ends[0]);
    far = File(ends[1]);
  }

  replay::EngineEnd engine() const { return replay::EngineEnd(near.descriptor()); }
  replay::ReplayerEnd replayer() const { return replay::ReplayerEnd(far.descriptor()); }

  File near, far;
};

TEST_F(Connections, CarryMessagesOfAnySizeWholeAndInOrder) {
  std::mt19937 random(1);
  std::vector<Bytes> sent;
  for (size_t size = 59'960; size <= 60'010; ++size) sent.emplace_back(size, random());  // Around the end of a packet.
  sent.emplace_back();
  std::ranges::generate(sent.emplace_back(kMiB), std::ref(random));
  const std::jthread sender([&] {
    for (const Bytes& bytes : sent) replayer().send(replay::Piece{.bytes = bytes});
  });
  for (const Bytes& bytes : sent) EXPECT_TRUE(std::get<replay::Piece>(engine().receive().value()).bytes == bytes);
}

TEST_F(Connections, DeliverTheLastMessageOfAPeerThatLeftOthersUnread) {
  EXPECT_FALSE(engine().receive(Blocking::no));
  engine().send(replay::Finish{});
  replayer().send(replay::Result{.failure = Finding{FindingKind::trap, {"first; still first", "second"}}});
  far = {};
  const Finding failure = std::get<replay::Result>(engine().receive().value()).failure.value();
  EXPECT_EQ(failure.kind, FindingKind::trap);
  EXPECT_EQ(failure.message.clauses(), (std::vector<std::string>{"first; still first", "second"}));
  EXPECT_FALSE(engine().receive());
  EXPECT_FALSE(engine().send(replay::Finish{}));
}

}  // namespace
}  // namespace hsarr::test

// "Who wrote it?", on the replay's side.
#include "replay/writers/contested.h"

#include <gtest/gtest.h>

#include "tests/units/pretend_gpu.h"

namespace hsarr::test {
namespace {

using Words = std::array<uint32_t, 2>;

struct PlainContents : replay::Contents {
  Bytes read(Range range) override { return {&bytes.at(range.begin - base), &bytes.at(range.end - base - 1) + 1}; }
  Bytes read_live(Range range) override { return read(range); }
  void write(uint64_t address, ByteView more, ByteView mask) override {
    for (size_t i = 0; i < more.size(); ++i) {
      if (mask.empty() || mask_has(mask, i)) bytes.at(address - base + i) = more[i];
    }
  }
  bool holds(Range) const override { return true; }

  uint64_t base = 0;
  Bytes bytes = Bytes(kPageSize);
};

// The recorder found two words changed as a kernel ended. In the replay, the kernel leaves `computed` there.
struct Contest {
  Contest(schema::Write::Writer writer, Words recorded, Words computed) {
    TraceScript script;
    memory.base = script.allocate(kPageSize, schema::Allocation::Kind::HOST);
    const Range buffer = Range::of(memory.base, kPageSize);
    const uint64_t kernel = script.dispatch(script.queue());
    script.finished({kernel});
    script.add([&](schema::Event::Builder event) {
      event.initWrite().setAddress(buffer.begin);
      event.getWrite().setWriter(writer);
      describe_blob(event.getWrite().initData(), bytes_of(recorded));
    });

    PretendGpu gpu;
    PretendReplay replay(script.finish(), {}, gpu);
    replay::Audit audit(replay.playback, memory, replay.scheduler);
    replay::Contested contested(replay.playback, memory, audit);
    contested.watch(buffer);
    replay.run([&](Event event) {
      if (!event.isWrite()) return;
      replay.scheduler.run_all();
      memory.write(buffer.begin, bytes_of(computed), {});
      contested.finished({.number = kernel, .named = {buffer}});
      const RangeSet none;
      contested.supply(event.getWrite(), replay.scheduler, {none, none});
    });
    doubted_bytes = replay.playback.result.doubts.bytes;
  }

  Words words() const { return value_at<Words>(memory.bytes); }

  PlainContents memory;
  uint64_t doubted_bytes = 0;
};

TEST(Contested, SuppliesWhatNoSuspectChangedAndKeepsItInDoubt) {
  const Contest contest(schema::Write::Writer::HOST_OR_FINISHED, {7, 9}, {7, 0});
  EXPECT_EQ(contest.words(), (Words{7, 9}));
  EXPECT_EQ(contest.doubted_bytes, 1U);
}

TEST(Contested, NeverPastesOverASuspectsWrongResult) {
  const Contest contest(schema::Write::Writer::HOST_OR_FINISHED, {7, 9}, {8, 9});
  EXPECT_EQ(contest.words(), (Words{8, 9}));
  EXPECT_EQ(contest.doubted_bytes, 0U);
}

TEST(Contested, SuppliesOverAKernelThatWasOverBeforeTheChange) {
  EXPECT_EQ(Contest(schema::Write::Writer::HOST_OR_RUNNING, {7, 9}, {8, 9}).words(), (Words{7, 9}));
}

TEST(Contested, NeverSuppliesWhatOnlyTheDeviceCanHaveWritten) {
  EXPECT_EQ(Contest(schema::Write::Writer::DEVICE, {7, 9}, {0, 0}).words(), (Words{0, 0}));
}

}  // namespace
}  // namespace hsarr::test

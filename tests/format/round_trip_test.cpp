#include <gmock/gmock.h>

#include <bit>
#include <numeric>

#include "base/text.h"
#include "format/event_delta.h"
#include "format/trace_writer.h"
#include "hsarr/error.h"
#include "tests/format/random_trace.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

TEST(RoundTrip, GivesBackWhatWasWritten) {
  const TemporaryDirectory folder;
  for (const size_t count : {0, 1, 2, 30, 300, 2000}) {
    Random random(count);
    const std::vector<Sample> samples = random_samples(random, count);
    write_samples(folder / "a b é", samples);
    TraceReader trace(folder / "a b é");
    EXPECT_TRUE(read_samples(trace) == samples) << count;
    EXPECT_TRUE(read_samples(trace) == samples) << "on a second pass";
    EXPECT_TRUE(trace.complete());
  }
}

TEST(RoundTrip, ACopyEqualsItsOriginal) {
  const TemporaryDirectory folder;
  Random random(1);
  write_samples(folder / "original", random_samples(random, 400));
  TraceReader original(folder / "original");
  TraceWriter writer(folder / "copy");
  for (const Event event : original.events()) writer.copy(event, original);
  writer.finish();
  TraceReader copy(folder / "copy");
  EXPECT_TRUE(read_samples(copy) == read_samples(original));
}

TEST(RoundTrip, StoresRepeatedContentsOnceAndZerosNotAtAll) {
  const TemporaryDirectory folder;
  Random random(2);
  std::vector<Sample> samples(100, {0, random_bytes(random, kBlockSize)});
  samples.resize(200, {0, Bytes(kBlockSize)});
  write_samples(folder / "trace", samples);
  EXPECT_LT(std::filesystem::file_size(folder / "trace"), kBlockSize + kKiB);
}

TEST(RoundTrip, KeepsALargeEventAndRefusesOnePastTheLimit) {
  const TemporaryDirectory folder;
  Random random(3);
  const Bytes large = random_bytes(random, kMaxEventSize - kKiB);
  TraceWriter writer(folder / "trace");
  writer.add([&](auto event) { event.initPacket().setKernargs(as_data(large)); });
  EXPECT_THROW(writer.add([&](auto event) { event.initPacket().initKernargs(kMaxEventSize); }), Error);
  writer.finish();
  TraceReader trace(folder / "trace");
  size_t events = 0;
  for (const Event event : trace.events()) events += std::ranges::equal(view(event.getPacket().getKernargs()), large);
  EXPECT_EQ(events, 1);
}

TEST(TraceWriter, LeavesNothingUntilItFinishesAndThenAPrivateFile) {
  namespace fs = std::filesystem;
  const TemporaryDirectory folder;
  TraceWriter(folder / "trace").add([](auto event) { event.setStop(); });
  EXPECT_TRUE(fs::is_empty(folder.path()));
  write_samples(folder / "trace", {});
  EXPECT_EQ(fs::status(folder / "trace").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

// The figures are from Debian's libxxhash: a trace's hashes do not depend on the vector width that made them.
TEST(Hash, IsXxh3WhateverTheHost) {
  Bytes bytes(5000);
  std::iota(bytes.begin(), bytes.end(), uint8_t{0});
  EXPECT_EQ(hash_of(bytes), (Hash{0x1b74bda2c82a8c7a, 0x7a681524919c2822}));
}

TEST(EventDelta, IsUndoneExactly) {
  EventDeltas deltas;
  for (unsigned seed = 0; seed < 50; ++seed) {
    Random random(seed);
    std::vector<uint64_t> original;
    deltas.clear();
    for (int event = 0; event < 200; ++event) {
      const layout::EventHeader header{static_cast<uint32_t>(1 + random() % 3), static_cast<uint32_t>(random() % 4)};
      original.push_back(std::bit_cast<uint64_t>(header));
      for (uint32_t i = 0; i < header.words; ++i) original.push_back(random());
      deltas.add(std::span(original).last(header.words), header.shape);
    }
    std::vector<uint64_t> words(deltas.words().begin(), deltas.words().end());
    EXPECT_NE(words, original);
    ASSERT_TRUE(add_previous_events(words));
    ASSERT_EQ(words, original);
  }
}

TEST(EventDelta, TurnsACounterIntoAConstant) {
  const auto header = std::bit_cast<uint64_t>(layout::EventHeader{1, 7});
  EventDeltas deltas;
  for (const uint64_t counter : {100, 164, 228}) deltas.add({&counter, 1}, 7);
  EXPECT_TRUE(std::ranges::equal(deltas.words(), std::vector<uint64_t>{header, 100, header, 64, header, 64}));
}

TEST(EventDelta, RefusesHeadersThatDoNotFit) {
  for (const layout::EventHeader header : {layout::EventHeader{0, 0}, {2, 0}, {UINT32_MAX, 0}, {1, layout::kShapes}}) {
    std::vector<uint64_t> words = {std::bit_cast<uint64_t>(header), 5};
    EXPECT_FALSE(add_previous_events(words));
  }
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("naïve 速度"), "naïve 速度");
  EXPECT_EQ(printable(std::string("a\0\n\x1b\x7f", 5)), R"(a\x00\x0a\x1b\x7f)");
  EXPECT_EQ(printable("\xc3 \xc2\x9b \xed\xa0\x80 \xf4\x90\x80\x80"), R"(\xc3 \xc2\x9b \xed\xa0\x80 \xf4\x90\x80\x80)");
  EXPECT_EQ(printable("a\u202eb\u202c"), R"(a\xe2\x80\xaeb\xe2\x80\xac)");
}

TEST(Demangle, GivesUpOnANameThatDoublesAndDoubles) {
  std::string symbol = "_Z1f1pIiiE";
  EXPECT_EQ(demangle(symbol + "S_IS0_S0_E"), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
  for (const char part : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    symbol += {'S', '_', 'I', 'S', part, '_', 'S', part, '_', 'E'};
  }
  EXPECT_EQ(demangle(symbol), symbol);
}

}  // namespace
}  // namespace hsarr::test

#include "format/journal.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <deque>

#include "format/chunk_writer.h"
#include "hsarr/error.h"
#include "tests/format/random_trace.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

constexpr uint32_t kRingSize = 4 * kPageSize;

TEST(Journal, GivesBackEachRecordLapAfterLap) {
  const MappedMemory memory(kPageSize + kRingSize);
  Journal journal({memory.data(), memory.size()});
  Random random(1);
  std::deque<Bytes> unread;
  while (journal.head() < 50 * kRingSize) {
    const Bytes bytes = random_bytes(random, 1 + random() % 2000);
    if (bytes[0] % 2 == 0 ? journal.try_append_event(bytes) : journal.try_append_content(hash_of(bytes), bytes)) {
      unread.push_back(bytes);
      continue;
    }
    ASSERT_GT(journal.head() - journal.tail(), kRingSize / 2) << "refused with room to spare";
    const auto record = journal.read(journal.tail());
    ASSERT_TRUE(record);
    journal.set_tail(record->next);
    if (record->kind == layout::RecordKind::padding) continue;
    ASSERT_TRUE(std::ranges::equal(record->bytes, unread.front()));
    ASSERT_EQ(record->kind == layout::RecordKind::event, unread.front()[0] % 2 == 0);
    unread.pop_front();
  }
  EXPECT_FALSE(journal.read(journal.tail() - kRingSize)) << "a record passed for one of another lap";
}

TEST(Journal, RefusesARecordThatCouldNeverFit) {
  const MappedMemory memory(kPageSize + kRingSize);
  EXPECT_THROW(Journal({memory.data(), memory.size()}).try_append_event(Bytes(kRingSize)), Error);
}

// A trace as a killed recorder leaves it: some records drained into chunks, and the rest still in the ring.
class UnfinishedTrace : public testing::Test {
 protected:
  UnfinishedTrace() {
    file.write_at(0, bytes_of(layout::FileHeader{.journal_size = kRingSize}));
    for (size_t i = 0; i < samples.size(); ++i) {
      append(samples[i]);
      if (i % 10 == 4) drain();
    }
  }

  void append(const Sample& sample) {
    EventBuilder builder;
    auto write = builder.start().initWrite();
    write.setAddress(sample.address);
    const auto hash = describe_blob(write.initData(), sample.data);
    ASSERT_TRUE(!hash || journal.try_append_content(*hash, sample.data));
    ASSERT_TRUE(journal.try_append_event(builder.encode()));
  }

  void drain() {
    journal.set_tail(drained);
    for (; drained < journal.head(); drained = journal.read(drained)->next) {
      const JournalRecord record = *journal.read(drained);
      if (record.kind == layout::RecordKind::event) chunks.add_event(record.bytes);
      if (record.kind == layout::RecordKind::content) chunks.add_content(record.hash, record.bytes);
    }
    last_chunks = chunks.end_offset();
    chunks.flush(drained);
  }

  Random random{2};
  const std::vector<Sample> samples = random_samples(random, 100, 500);
  const TemporaryDirectory folder;
  const std::string path = folder / "trace";
  const File file = File::open(path, O_RDWR | O_CREAT);
  ChunkWriter chunks{file, kPageSize + kRingSize};
  const MappedMemory memory{file, 0, kPageSize + kRingSize};
  Journal journal{{memory.data(), memory.size()}};
  uint64_t drained = 0;
  uint64_t last_chunks = 0;
};

TEST_F(UnfinishedTrace, HoldsEverythingAndSaysThatItIsUnfinished) {
  TraceReader trace(path);
  EXPECT_TRUE(read_samples(trace) == samples);
  EXPECT_FALSE(trace.complete());
  EXPECT_EQ(trace.damage(), "");
  EXPECT_THAT(trace.shortfall(), testing::HasSubstr("killed"));
}

TEST_F(UnfinishedTrace, LosesNothingToATornLastChunk) {
  for (uint64_t size = file.size(); size >= last_chunks; size -= 7) {
    std::filesystem::resize_file(path, size);
    TraceReader trace(path);
    ASSERT_TRUE(read_samples(trace) == samples) << size;
    ASSERT_EQ(trace.damage(), "");
  }
}

TEST_F(UnfinishedTrace, NamesTheLossOfEarlierChunks) {
  std::filesystem::resize_file(path, last_chunks - 1);
  TraceReader trace(path);
  EXPECT_TRUE(is_prefix(read_samples(trace), samples));
  EXPECT_THAT(trace.damage(), testing::HasSubstr("chunks are missing"));
}

TEST_F(UnfinishedTrace, NeverLosesARecordInSilence) {
  for (uint64_t position = drained; position < journal.head(); position += 4) {
    uint8_t& byte = memory.data()[kPageSize + position % kRingSize];
    for (const uint8_t flip : {1, 2, 16}) {
      byte ^= flip;
      TraceReader trace(path);
      const std::vector<Sample> read = read_samples(trace);
      ASSERT_TRUE(read == samples || (is_prefix(read, samples) && !trace.damage().empty())) << position - drained;
      byte ^= flip;
    }
  }
}

TEST_F(UnfinishedTrace, SurvivesAnyHeadAndTail) {
  auto& control = reinterpret_cast<layout::JournalPage*>(memory.data())->control;
  for (const uint64_t head : {uint64_t{0}, drained + 1, drained + kRingSize, UINT64_MAX}) {
    for (const uint64_t tail : {uint64_t{0}, drained + 16, UINT64_MAX}) {
      control.head = head;
      control.tail = tail;
      TraceReader trace(path);
      EXPECT_TRUE(is_prefix(read_samples(trace), samples));
      EXPECT_NE(trace.damage(), "");
    }
  }
}

TEST_F(UnfinishedTrace, SaysWhyRecordingStopped) {
  journal.stop(ENOSPC);
  EXPECT_THAT(TraceReader(path).shortfall(), testing::HasSubstr("No space left"));
}

}  // namespace
}  // namespace hsarr::test

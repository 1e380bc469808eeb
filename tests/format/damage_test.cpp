#include <fcntl.h>
#include <gmock/gmock.h>

#include "format/chunk_writer.h"
#include "format/trace_writer.h"
#include "hsarr/error.h"
#include "tests/format/random_trace.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

class Damage : public testing::Test {
 protected:
  // Several small chunks of each kind.
  Damage() {
    const File file = File::open(path, O_WRONLY | O_CREAT);
    ChunkWriter chunks(file, 0);
    EventBuilder builder;
    for (const Sample& sample : samples) {
      auto write = builder.start().initWrite();
      write.setAddress(sample.address);
      if (const auto hash = describe_blob(write.initData(), sample.data)) chunks.add_content(*hash, sample.data);
      chunks.add_event(builder.encode());
      if (chunks.pending_size() < 800) continue;
      chunks.flush();
      batch_ends.push_back(chunks.end_offset());
    }
    chunks.finish();
    whole = test::read_file(path);
  }

  // The message with which the file is refused, or else the damage that reading it meets.
  std::string complaint_about(const std::string& contents) {
    std::filesystem::remove(path);  // Some file systems sync a file that is overwritten.
    write_file(path, contents);
    try {
      TraceReader trace(path);
      readable = read_samples(trace);
      trace.verify_contents();
      EXPECT_TRUE(is_prefix(readable, samples));
      EXPECT_EQ(trace.complete(), trace.damage().empty());
      return trace.damage();
    } catch (const Error& error) {
      return error.what();
    }
  }

  // The first chunk's header, changed, and with a checksum that fits.
  std::string with_first_chunk(const std::function<void(layout::ChunkHeader&)>& edit) const {
    const ByteView bytes(reinterpret_cast<const uint8_t*>(whole.data()), whole.size());
    auto header = value_at<layout::ChunkHeader>(bytes, sizeof(layout::FileHeader));
    const ByteView entries =
        bytes.subspan(sizeof(layout::FileHeader) + sizeof header, header.entries * sizeof(layout::ContentEntry));
    edit(header);
    header.checksum = layout::checksum_of(header, entries, 0);
    return std::string(whole).replace(sizeof(layout::FileHeader), sizeof header, reinterpret_cast<char*>(&header),
                                      sizeof header);
  }

  Random random{4};
  const std::vector<Sample> samples = random_samples(random, 20, 400);
  const TemporaryDirectory folder;
  const std::string path = folder / "trace";
  std::vector<uint64_t> batch_ends;
  std::string whole;
  std::vector<Sample> readable;
};

TEST_F(Damage, NoneIsFoundInTheWholeFile) {
  EXPECT_EQ(complaint_about(whole), "");
  EXPECT_TRUE(readable == samples);
  EXPECT_GE(batch_ends.size(), 3);
}

TEST_F(Damage, ACutAnywhereIsNamedAndKeepsTheWholeChunksBeforeIt) {
  size_t most = 0;
  for (size_t size = sizeof layout::kMagic; size < whole.size(); ++size) {
    ASSERT_THAT(complaint_about(whole.substr(0, size)), HasSubstr("cut short")) << size;
    ASSERT_GE(readable.size(), most + std::ranges::count(batch_ends, size)) << size;
    most = readable.size();
  }
  EXPECT_EQ(most, samples.size());
}

TEST_F(Damage, HalfOfEvenASmallFileHoldsAThirdOfItsEvents) {
  for (const size_t count : {100, 1000, 10'000}) {
    const std::vector<Sample> written = random_samples(random, count, 400);
    write_samples(path, written);
    std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
    TraceReader trace(path);
    EXPECT_GT(read_samples(trace).size(), count * 3 / 10);
  }
}

TEST_F(Damage, AFlippedBitAnywhereIsNamed) {
  for (size_t position = 0; position < whole.size(); ++position) {
    std::string damaged = whole;
    damaged[position] ^= 1 << random() % 8;
    ASSERT_NE(complaint_about(damaged), "") << position;
  }
}

TEST_F(Damage, ChunksThatAreDroppedRepeatedOrAppendedAreNamed) {
  const std::string first = whole.substr(0, batch_ends[0]);
  const std::string second = whole.substr(batch_ends[0], batch_ends[1] - batch_ends[0]);
  const std::string rest = whole.substr(batch_ends[1]);
  EXPECT_THAT(complaint_about(first + rest), HasSubstr("header is damaged"));
  EXPECT_THAT(complaint_about(first + second + second + rest), HasSubstr("header is damaged"));
  EXPECT_THAT(complaint_about(whole + second), HasSubstr("bytes follow the end"));
}

TEST_F(Damage, SizesBeyondTheLimitsAreRefusedDespiteASoundChecksum) {
  EXPECT_EQ(complaint_about(with_first_chunk([](auto&) {})), "");
  EXPECT_NE(complaint_about(with_first_chunk([](auto& header) { header.raw_size = layout::kMaxChunkSize + 1; })), "");
  EXPECT_NE(complaint_about(with_first_chunk([](auto& header) { header.stored_size = UINT32_MAX; })), "");
  EXPECT_NE(complaint_about(with_first_chunk([](auto& header) { header.entries = UINT32_MAX; })), "");
  EXPECT_NE(complaint_about(with_first_chunk([](auto& header) { header.raw_size -= 8; })), "");
}

TEST_F(Damage, EachKindOfWrongFileHasItsOwnMessage) {
  EXPECT_THAT(complaint_about(""), HasSubstr("is empty"));
  EXPECT_THAT(complaint_about("#!/bin/sh\necho this is a script\n"), HasSubstr("is not an hsarr trace"));
  EXPECT_THAT(complaint_about(std::string(whole).replace(8, 1, "\x02")), HasSubstr("version 2, newer than"));
  const auto opening = [](const std::string& name) { return [=] { TraceReader{name}; }; };
  EXPECT_THAT(opening(folder / "absent"), testing::ThrowsMessage<Error>(HasSubstr("No such file")));
  EXPECT_THAT(opening(folder.path()), testing::ThrowsMessage<Error>(HasSubstr("not a regular file")));
}

TEST_F(Damage, ABlobThatIsMissingOrTooLargeIsRefused) {
  TraceWriter writer(path);
  for (const auto& [size, hash] : {std::pair<uint32_t, uint64_t>{1000, 1}, {kBlockSize + 1, 0}, {UINT32_MAX, 0}}) {
    writer.add([&, size = size, hash = hash](schema::Event::Builder event) {
      event.initWrite().initData().setSize(size);
      event.getWrite().getData().setHashLow(hash);
    });
  }
  writer.finish();
  TraceReader trace(path);
  for (const Event event : trace.events()) EXPECT_THROW(trace.read(event.getWrite().getData()), Error);
  EXPECT_THAT(trace.damage(), HasSubstr("contents that the file lacks"));
}

TEST_F(Damage, ASmallEventCannotStandForAHugeOne) {
  EventBuilder builder;
  builder.start().initWait(1);
  Bytes encoded(builder.encode().begin(), builder.encode().end());
  // The list's pointer and then its tag, which now says a million items of no size.
  const size_t tag = encoded.size() - 32;
  ASSERT_EQ(value_at<uint32_t>(encoded, tag), 1 << 2);
  std::ranges::copy(bytes_of(uint64_t{1'000'000} << 2), &encoded[tag]);
  std::filesystem::remove(path);
  const File file = File::open(path, O_WRONLY | O_CREAT);
  ChunkWriter chunks(file, 0);
  chunks.add_event(encoded);
  chunks.finish();
  TraceReader trace(path);
  for (const Event event : trace.events()) ADD_FAILURE() << event.getWait().size() << " items";
  EXPECT_THAT(trace.damage(), HasSubstr("malformed"));
}

}  // namespace
}  // namespace hsarr::test

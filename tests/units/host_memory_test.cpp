// "Who wrote it?", on the recorder's side. The test plays the program and the GPU, in memory of its own.
#include "capture/memory/host_memory.h"

#include <gmock/gmock.h>
#include <hsa/amd_hsa_signal.h>

namespace hsarr::test {
namespace {

using capture::Writer;

class HostTracking : public testing::Test, capture::MemoryLog, capture::Surroundings {
 protected:
  struct Buffer {
    MappedMemory bytes;
    capture::Allocation* allocation;

    uint8_t& operator[](size_t offset) const { return bytes.data()[offset]; }
    uint64_t address(size_t offset = 0) const { return allocation->range.begin + offset; }
  };
  using Logged = std::pair<uint64_t, Writer>;  // A write's address.

  HostTracking() { work_.add_queue(kQueue, &read_index_); }

  Buffer exposed_buffer(uint64_t size = kPageSize) {
    MappedMemory bytes(size);
    const Range range = Range::of(reinterpret_cast<uint64_t>(bytes.data()), size);
    capture::Allocation& allocation =
        allocations_.add({.range = range, .kind = schema::Allocation::Kind::HOST, .host_address = range.begin});
    host.expose(allocation);
    writes.clear();
    return {std::move(bytes), &allocation};
  }

  void launch(const Buffer& given) {
    const capture::WatchedOperation kernel{.number = work_.next_number(),
                                           .queue = kQueue,
                                           .is_kernel = true,
                                           .completion = reinterpret_cast<uint64_t>(&done_)};
    done_.value = 1;
    host.expose(*given.allocation);
    given.allocation->used_by(kernel);
    host.scan_for(kernel.number);
    work_.add(kernel);
  }

  void finish_kernel() {
    done_.value = 0;
    host.after_finish(work_.poll());
  }

  std::vector<Logged> writes;
  std::vector<Range> checks;
  std::vector<std::string> notes;
  double seconds = 0;
  uint64_t activity = 0;  // The program runs, unless this is set and stays the same.
  bool has_outsiders = false;

 private:
  static constexpr uint64_t kQueue = 1;

  const session::Settings& settings() const override { return settings_; }
  void write(uint64_t address, ByteView, ByteView, capture::Origin origin) override {
    writes.emplace_back(address, origin.writer);
  }
  Hash check(uint64_t address, ByteView bytes, uint64_t, uint64_t, Occasion) override {
    checks.push_back(Range::of(address, bytes.size()));
    return hash_of(bytes);
  }
  void add_hostcall_buffer(uint64_t) override {}
  void add_note(schema::Note::Kind, const std::string& text) override { notes.push_back(text); }
  std::chrono::duration<double> time() override { return std::chrono::duration<double>(seconds); }
  uint64_t host_activity() override { return activity; }
  bool may_outsiders_write(const capture::Allocation&, uint64_t) override { return has_outsiders; }

  session::Settings settings_;
  amd_signal_t done_{};
  uint64_t read_index_ = 0;
  capture::Allocations allocations_;
  capture::Work work_;

 protected:
  capture::HostMemory host{*this, allocations_, work_, *this};
};

TEST_F(HostTracking, AChangeWithNoKernelInFlightIsTheHostsAndIsLoggedOnce) {
  const Buffer buffer = exposed_buffer();
  buffer[16] = 1;
  launch(buffer);
  finish_kernel();
  EXPECT_THAT(writes, testing::ElementsAre(Logged{buffer.address(16), Writer::HOST}));
}

TEST_F(HostTracking, AChangeWhileAKernelRunsMayBeEithersAndIsCheckedAtItsEnd) {
  const Buffer buffer = exposed_buffer();
  launch(buffer);
  buffer[8] = 1;
  EXPECT_TRUE(host.scan_for_messages());
  EXPECT_THAT(checks, testing::IsEmpty());
  buffer[24] = 1;
  finish_kernel();
  EXPECT_THAT(writes, testing::ElementsAre(Logged{buffer.address(8), Writer::HOST_OR_RUNNING},
                                           Logged{buffer.address(24), Writer::HOST_OR_FINISHED}));
  EXPECT_THAT(checks, testing::ElementsAre(buffer.allocation->range));
}

TEST_F(HostTracking, AChangeWhileTheProgramStandsStillIsTheDevicesUnlessAnOutsiderMayWrite) {
  const Buffer buffer = exposed_buffer();
  activity = 1;
  launch(buffer);
  buffer[8] = 1;
  host.scan_for_messages();
  has_outsiders = true;
  buffer[24] = 1;
  host.scan_for_messages();
  EXPECT_THAT(writes, testing::ElementsAre(Logged{buffer.address(8), Writer::DEVICE},
                                           Logged{buffer.address(24), Writer::HOST_OR_RUNNING}));
}

TEST_F(HostTracking, AFlagIsLoggedAfterTheDataThatItAnnounces) {
  const Buffer flag = exposed_buffer(), data = exposed_buffer(2 * kPageSize);
  launch(data);
  std::fill_n(&data[0], 1000, 1);
  flag[0] = 1;
  host.scan_for_messages();
  EXPECT_THAT(writes, testing::ElementsAre(testing::Key(data.address()), testing::Key(flag.address())));
}

TEST_F(HostTracking, MemoryThatAStoredPointerLeadsToIsComparedWhateverItCosts) {
  const Buffer table = exposed_buffer(), pointed_to = exposed_buffer(16 * kMiB), unrelated = exposed_buffer(16 * kMiB);
  copy_bytes(bytes_of(pointed_to.address(kMiB)), &table[0]);
  while (notes.empty()) host.scan_within_budget();  // No time passes, so the budget for precautions runs out.
  writes.clear();
  pointed_to[0] = unrelated[0] = 1;
  launch(table);
  EXPECT_THAT(writes, testing::ElementsAre(testing::Key(pointed_to.address())));
  seconds += 1;
  host.scan_within_budget();
  EXPECT_EQ(writes.back().first, unrelated.address());
}

TEST_F(HostTracking, ABufferThatHasLainIdleIsComparedOnceItIsGivenOrPointedTo) {
  const Buffer table = exposed_buffer(), idle = exposed_buffer(15 * kMiB), pointed_to = exposed_buffer(16 * kMiB),
               given = exposed_buffer(17 * kMiB);
  launch(table);
  finish_kernel();
  for (int look = 0; look < 80; ++look) host.scan_within_budget();
  copy_bytes(bytes_of(pointed_to.address(kMiB)), &table[0]);
  idle[0] = pointed_to[0] = given[0] = 1;
  launch(given);
  using testing::Key;
  EXPECT_THAT(writes, testing::ElementsAre(Logged{table.address(), Writer::HOST}, Key(pointed_to.address()),
                                           Key(given.address())));
  given[8] = 1;
  finish_kernel();
  EXPECT_THAT(checks, testing::Contains(Range::of(given.address(), kPageSize)));
}

}  // namespace
}  // namespace hsarr::test

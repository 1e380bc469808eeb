#include "base/streaming_read.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <numeric>

#include "base/file.h"

namespace hsarr {
namespace {

TEST(StreamingRead, CopiesAnyPartOfAPageAndTouchesNothingBeyond) {
  const MappedMemory pages(3 * kPageSize);
  uint8_t* const page = pages.data() + kPageSize;
  std::iota(page, page + kPageSize, 1);
  for (uint8_t* fence : {page - kPageSize, page + kPageSize}) ASSERT_EQ(mprotect(fence, kPageSize, PROT_NONE), 0);
  for (size_t size = 0; size < 200; ++size) {
    for (const size_t offset : {size_t{0}, size_t{1}, size_t{63}, size_t{64}, kPageSize - size}) {
      Bytes copy(size + 2), expected(size + 2);
      std::copy_n(page + offset, size, expected.begin() + 1);
      streaming_read(copy.data() + 1, page + offset, size);
      ASSERT_EQ(copy, expected) << size << " bytes at " << offset;
    }
  }
}

}  // namespace
}  // namespace hsarr

#include "tests/support/process.h"

#include <gtest/gtest.h>

#include <csignal>

namespace hsarr::test {
namespace {

TEST(Process, ReportsStatusAndStreams) {
  const RunResult result = run({"sh", "-c", "echo $WORD; pwd >&2; exit 3"}, {{"WORD=out"}, "/"});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.out, "out\n");
  EXPECT_EQ(result.err, "/\n");
}

TEST(Process, ReportsASignalAsAShellDoes) { EXPECT_EQ(run({"sh", "-c", "kill -ABRT $$"}).status, 128 + SIGABRT); }

TEST(Process, KillsWhatHangs) { EXPECT_EQ(run({"sleep", "100"}, {.timeout_seconds = 1}).status, 128 + SIGKILL); }

TEST(Process, DropsRoot) { EXPECT_GT(std::stoi(run({"id", "-u"}, {.directory = "/", .ordinary_user = true}).out), 0); }

}  // namespace
}  // namespace hsarr::test

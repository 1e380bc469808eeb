// Damaged and hostile traces, and recordings that are cut off. HSARR_TRIALS=N multiplies the number of random trials.

#include <gmock/gmock.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>
#include <random>

#include "hsarr/error.h"
#include "model/walk.h"
#include "tests/e2e/regression/subject.h"
#include "tests/fuzz/flat_trace.h"
#include "tests/fuzz/forgery.h"
#include "tests/fuzz/targets.h"

namespace hsarr::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;

class Robustness : public testing::Test {
 protected:
  static unsigned trials(unsigned usual) {
    const char* factor = std::getenv("HSARR_TRIALS");
    return usual * (factor ? std::stoul(factor) : 1);
  }

  size_t below(size_t limit) { return random() % limit; }

  // What disks, networks and mail do to a file.
  Bytes damaged(const Bytes& sound) {
    Bytes bytes = sound;
    while (bytes == sound) {
      const size_t at = below(bytes.size()), length = std::min(1 + below(1 << below(13)), bytes.size() - at);
      const auto first = bytes.begin() + at, last = first + length;
      switch (below(6)) {
        case 0:
          bytes.resize(at);
          break;
        case 1:
          std::fill(first, last, 0);
          break;
        case 2:
          std::generate(first, last, std::ref(random));
          break;
        case 3:
          bytes.erase(first, last);
          break;
        case 4:
          bytes.insert(first, sound.begin() + at, sound.begin() + at + length);
          break;
        default:
          *first ^= 1 << below(8);
      }
    }
    return bytes;
  }

  // What an attacker does: a few numbers become extreme, nearly right, or another field's.
  Bytes tampered(Bytes bytes) {
    const size_t words = bytes.size() / sizeof(uint64_t);
    for (size_t count = 1 + below(4); count > 0; --count) {
      const size_t at = below(words) * sizeof(uint64_t);
      const auto word = value_at<uint64_t>(bytes, at), other = value_at<uint64_t>(bytes, below(words) * sizeof word);
      const uint64_t bit = uint64_t{1} << below(64);
      const std::array<uint64_t, 7> choices{0, ~word, word ^ bit, word + 1, word | (bit - 1), other, random()};
      std::ranges::copy(bytes_of(choices[below(choices.size())]), &bytes[at]);
    }
    return bytes;
  }

  static std::vector<Arguments> small_programs() {
    std::vector<Arguments> programs{chain_of()};
    for (const char* name : {"barrier_value", "defined_variable", "fills", "image_sample", "locked_unaligned", "pm4",
                             "rectangle_copies"}) {
      programs.push_back({built("tests/programs/hsa_scenarios"), name});
    }
    return programs;
  }

  RunResult replay(const Arguments& flags = {}) const {
    return run_hsarr(Arguments{"replay", trace, "--device", "emulator", "--json"} + flags, {.timeout_seconds = 60});
  }

  bool seems_complete() const try {
    TraceReader reader(trace);
    TraceState state(reader);
    walk(reader, state, [](Event) {});
    reader.verify_contents();
    return reader.complete();
  } catch (const Error&) {
    return false;
  }

  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): a failure must come back.
  const TemporaryDirectory folder;
  const std::string trace = folder / "trace.hsarr";
};

TEST_F(Robustness, DamageIsAlwaysFound) {
  const Bytes sound = hsarr::read_file(record_passing(trace, chain_of()));
  ASSERT_TRUE(seems_complete());
  for (unsigned trial = 0; trial < 10'000; ++trial) {
    fuzz::write_bytes(damaged(sound), trace);
    ASSERT_FALSE(seems_complete()) << trial;
  }
}

TEST_F(Robustness, AReplayNamesDamageAndIsNeverAMatch) {
  std::vector<Bytes> files;
  for (const Arguments& program : small_programs()) {
    files.push_back(hsarr::read_file(record_passing(trace, program)));
    ASSERT_EQ(replay().json()["outcome"], "match");
  }
  std::map<std::string, int> endings;
  for (unsigned trial = 0; trial < trials(100); ++trial) {
    fuzz::write_bytes(damaged(files[trial % files.size()]), trace);
    const RunResult result = replay();
    ASSERT_EQ(result.status, 2) << trial << result;
    ASSERT_THAT(result.out + result.err, AnyOf(HasSubstr("damaged"), HasSubstr("not an hsarr trace"),
                                               HasSubstr("is empty"), HasSubstr("newer than")))
        << trial;
    ++endings[result.out.empty() ? "refused" : result.json()["dispatches"] == 0 ? "before_any_dispatch" : "later"];
  }
  for (const auto& [ending, count] : endings) RecordProperty(ending, count);
  EXPECT_GT(endings["later"], 0);
}

TEST_F(Robustness, ForgeryNeverCrashesAReplay) {
  std::vector<Bytes> flats;
  for (const Arguments& program : small_programs()) flats.push_back(fuzz::flatten(record_passing(trace, program)));
  for (unsigned trial = 0; trial < trials(100); ++trial) {
    const Bytes& flat = flats[trial % flats.size()];
    fuzz::write_in_chunks(below(4) == 0 ? tampered(flat) : fuzz::forge(flat, random), trace);
    const RunResult result = replay({"--timeout", "0.5"});
    if (result.status <= 5 && result.out.find("ended inside the runtime") == std::string::npos) continue;
    const std::string kept = built("forged-" + std::to_string(trial) + ".hsarr");
    write_file(kept, read_file(trace));
    ADD_FAILURE() << kept << '\n' << result;
  }
}

TEST_F(Robustness, FuzzTargetsSurviveMutatedSeeds) {
  record_passing(trace, chain_of());
  for (const fuzz::Target& target : fuzz::targets()) {
    const std::vector<Bytes> seeds = target.seeds_from(trace);
    ASSERT_FALSE(seeds.empty()) << target.name;
    for (unsigned trial = 0; trial < trials(200); ++trial) {
      ASSERT_NO_THROW(target.run(tampered(seeds[trial % seeds.size()]))) << target.name << ' ' << trial;
    }
  }
}

TEST_F(Robustness, ALimitOnAddressesIsNamed) {
  record_passing(trace, chain_of());
  const RunResult result = run(
      {"prlimit", "--as=" + std::to_string(512 * kMiB), built("bin/hsarr"), "replay", trace, "--device", "emulator"});
  EXPECT_EQ(result.status, 5) << result;
  EXPECT_THAT(result.out, HasSubstr("ulimit -v"));
}

TEST_F(Robustness, KillsLoseNoPacket) {
  const std::string counts = folder / "counts";
  const auto count_at = [&](size_t offset) { return value_at<pid_t>(hsarr::read_file(counts), offset); };
  for (unsigned trial = 0; trial < trials(10); ++trial) {
    fuzz::write_bytes(Bytes(2 * kPageSize), counts);
    const Arguments command = recording_of(trace, {built("tests/programs/subject"), "count_for_ever", counts});
    auto recording = std::async(std::launch::async, run_hsarr, command, RunOptions{});
    while (count_at(0) == 0) ASSERT_EQ(recording.wait_for(std::chrono::milliseconds(1)), std::future_status::timeout);
    usleep(below(1000 << below(9)));

    const pid_t program = count_at(4), recorder = count_at(8);
    if (trial % 2 == 1) kill(recorder, SIGKILL);
    kill(program, SIGKILL);
    ASSERT_EQ(recording.get().status, 128 + SIGKILL);

    const pid_t submitted = count_at(0), ran = count_at(kPageSize);
    const RunResult info = run_hsarr({"info", trace, "--json"});
    ASSERT_EQ(info.status, 0) << info;
    const pid_t recorded = info.json()["kernels"][0]["dispatches"];
    EXPECT_GE(recorded, std::max(submitted, ran)) << trial;
    EXPECT_LE(recorded, submitted + 1) << trial;
    const RunResult result = replay();
    ASSERT_EQ(result.status, 0) << trial << result;
    EXPECT_EQ(result.json()["dispatches"], info.json()["dispatches"]);
  }
}

TEST_F(Robustness, AFullDiskStopsTheRecordingButNotTheProgram) {
  const Arguments private_mounts = {"unshare", "--user", "--map-root-user", "--mount"};
  if (run(private_mounts + Arguments{"true"}).status != 0) GTEST_SKIP() << "no small file system can be mounted here";
  const std::string script =
      R"(mkdir disk && mount -t tmpfs -o size=$0 tmpfs disk && "$@"; status=$?; cp disk/* .; exit $status)";
  const RunResult recording = run(private_mounts + Arguments{"sh", "-c", script, "6m", built("bin/hsarr")} +
                                      recording_of("disk/trace.hsarr", {built("tests/programs/subject"), "bulky", "8"}),
                                  {.directory = folder.path()});
  EXPECT_EQ(recording.status, 125) << recording;
  EXPECT_EQ(recording.out, "PASS bulky\n");
  EXPECT_THAT(run_hsarr({"info", trace}).out, HasSubstr("No space left"));
  const RunResult result = replay();
  EXPECT_EQ(result.status, 2) << result;
  EXPECT_GT(result.json()["dispatches"], 0);
}

}  // namespace
}  // namespace hsarr::test

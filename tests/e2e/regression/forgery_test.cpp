// Traces with sound checksums that say what no program can have done.

#include <gmock/gmock.h>

#include "format/trace_writer.h"
#include "hsa/agents.h"
#include "tests/e2e/regression/subject.h"
#include "tests/fuzz/flat_trace.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Builder = schema::Event::Builder;
using Kind = schema::Allocation::Kind;
using Edit = std::function<void(Builder)>;

Edit on(schema::Event::Which effect, const Edit& edit) {
  return [=](Builder event) {
    if (event.which() == effect) edit(event);
  };
}

Edit on(FunctionId function, const std::function<void(schema::Call::Builder)>& edit) {
  return [=](Builder event) {
    if (event.hasCall() && FunctionId{event.getCall().getFunction()} == function) edit(event.getCall());
  };
}

Edit on(Kind kind, const std::function<void(schema::Allocation::Builder)>& edit) {
  return on(schema::Event::ALLOCATE, [=](Builder event) {
    if (event.getAllocate().getKind() == kind) edit(event.getAllocate());
  });
}

class Forgery : public testing::Test {
 protected:
  void start_from(const std::string& scenario) {
    record_passing(sound, {built("tests/programs/hsa_scenarios"), scenario}, flags);
  }

  void forge(const Edit& edit) {
    if (!std::filesystem::exists(sound)) record_passing(sound, chain_of());
    TraceReader reader(sound);
    TraceWriter writer(trace);
    for (const Event event : reader.events()) writer.copy(event, reader, std::cref(edit));
    writer.finish();
  }

  // All that a replay says, which must not have crashed.
  std::string replay(const Edit& edit) {
    forge(edit);
    const RunResult result = run_hsarr(Arguments{"replay", trace, "--device", "emulator"} + flags);
    EXPECT_LE(result.status, 5) << result;
    EXPECT_THAT(result.out, Not(HasSubstr("ended inside the runtime")));
    return result.out + result.err;
  }

  std::vector<Arguments> commands_that_read() const {
    const std::string output = folder / "output";
    return {{"info", trace},
            {"dump", trace},
            {"check", trace},
            {"diff", sound, trace},
            {"export", trace, "--format", "perfetto", "-o", output},
            {"export", trace, "--format", "html", "--no-replay", "-o", output},
            {"extract", trace, "-o", folder / "extracted"}};
  }

  std::vector<Arguments> commands_that_replay() const {
    const std::string output = folder / "output";
    std::vector<Arguments> commands{{"replay", trace},
                                    {"test", trace},
                                    {"trim", trace, "--dispatches", "1-2", "-o", output},
                                    {"minimize", trace, "-o", output},
                                    {"export", trace, "--format", "cpp", "-o", folder / "project"}};
    for (Arguments& command : commands) command = command + Arguments{"--device", "emulator"};
    return commands;
  }

  // Processor time stands for "quickly", since it does not depend on what else the machine does.
  static RunResult capped(const Arguments& command, uint64_t mebibytes) {
    return run(Arguments{"prlimit", "--cpu=10", "--data=" + std::to_string(mebibytes * kMiB), built("bin/hsarr")} +
               command);
  }

  void expect_refusal_under_caps(const Edit& edit, const std::string& reason) {
    SCOPED_TRACE(reason);
    forge(edit);
    for (const Arguments& command : commands_that_read()) {
      const RunResult result = capped(command, 128);
      EXPECT_LE(result.status, 2) << result;
      EXPECT_THAT(result.err, Not(HasSubstr("out of memory"))) << result;
    }
    for (const Arguments& command : commands_that_replay()) {
      const RunResult result = capped(command, 768);
      EXPECT_EQ(result.status, command[0] == "test" ? 1 : 2) << result;
      EXPECT_THAT(result.out + result.err, HasSubstr(reason)) << result;
    }
  }

  const TemporaryDirectory folder;
  const std::string sound = folder / "sound.hsarr", trace = folder / "forged.hsarr";
  Arguments flags;
};

class FullForgery : public Forgery {
 protected:
  FullForgery() { flags = {"--runtime", runtime_directory("6.3.3"), "--driver", "current"}; }
};

TEST_F(Forgery, AMappingThatNoCallMade) {
  EXPECT_THAT(replay(on(Kind::DEVICE, [](auto allocation) { allocation.setKind(Kind::MAPPED); })),
              HasSubstr("that no call made"));
}

TEST_F(Forgery, VramWhoseBlockWouldCoverOtherMemory) {
  uint64_t next = uint64_t{1} << 40;
  const auto host_then_device = [&](Builder event) {
    if (next % kVramBlock == 0) {
      event.getAllocate().setKind(Kind::MANAGED);
      event.getAllocate().setPool(0);
    }
    event.getAllocate().setAddress(std::exchange(next, next + kMiB));
  };
  EXPECT_THAT(replay(on(schema::Event::ALLOCATE, host_then_device)), HasSubstr("there is no room"));
}

TEST_F(Forgery, CodeThatIsLargerThanItsBlock) {
  EXPECT_THAT(replay(on(schema::Event::LOAD_CODE, [](Builder event) { event.getLoadCode().setSize(kPageSize); })),
              HasSubstr("too small a block"));
}

TEST_F(Forgery, ABlockingCopyThatRunsOffVram) {
  start_from("blocking_copies");
  EXPECT_THAT(replay(on(schema::Event::COPY, [](Builder event) { event.getCopy().setSize(4 * kMiB); })),
              HasSubstr("runs off its end"));
}

TEST_F(Forgery, ACheckThatWrapsAround) {
  EXPECT_THAT(replay(on(schema::Event::CHECK, [](Builder event) { event.getCheck().setAddress(UINT64_MAX); })),
              HasSubstr("impossible address"));
}

TEST_F(Forgery, AQueryForNoAttributeAndWithNoPlaceForTheAnswer) {
  const auto ask_nothing = [](schema::Call::Builder call) {
    call.getArguments().set(1, 999);
    call.getArguments().set(2, 0);
  };
  EXPECT_THAT(replay(on(FunctionId::hsa_agent_get_info, ask_nothing)), HasSubstr("match"));
}

TEST_F(Forgery, AnImageTakenForASampler) {
  start_from("calls_images");
  const auto as_sampler = [](schema::Call::Builder call) {
    call.setFunction(static_cast<uint16_t>(FunctionId::hsa_ext_sampler_destroy));
  };
  EXPECT_THAT(replay(on(FunctionId::hsa_ext_image_destroy, as_sampler)), HasSubstr("does not exist here"));
}

TEST_F(FullForgery, AMappingThatIsUsedAfterItsEnd) {
  start_from("vmem");
  EXPECT_THAT(replay(on(schema::Event::FREE, [](Builder event) { event.setNone(); })), HasSubstr("malformed"));
}

TEST_F(FullForgery, NoPlaceForAHandle) {
  start_from("calls_amd_vmem");
  const auto without_place = [](schema::Call::Builder call) { call.getArguments().set(0, 0); };
  EXPECT_THAT(replay(on(FunctionId::hsa_amd_vmem_retain_alloc_handle, without_place)), HasSubstr("match"));
}

TEST_F(Forgery, AFieldOfTheWrongTypeIsDamageToEveryCommand) {
  std::vector<Bytes> events = fuzz::split_events(fuzz::flatten(record_passing(sound, chain_of())));
  constexpr size_t kCallPointer = 32;
  std::ranges::copy(bytes_of(uint64_t{1}), &events.at(20).at(kCallPointer));  // An empty list, for a struct.
  fuzz::write_in_chunks(fuzz::join_events(events), trace);
  for (const auto& commands : {commands_that_read(), commands_that_replay()}) {
    for (const Arguments& command : commands) {
      if (std::ranges::count(command, "cpp") != 0) continue;  // It would go on to compile what it has.
      const RunResult result = run_hsarr(command);
      EXPECT_THAT(result.out + result.err, HasSubstr("event 20 is malformed")) << result;
    }
  }
}

TEST_F(Forgery, ClaimsPastEachLimitAreRefusedQuicklyUnderAMemoryCap) {
  using E = schema::Event;
  expect_refusal_under_caps(on(E::ALLOCATE, [](Builder event) { event.getAllocate().setSize(uint64_t{1} << 60); }),
                            "places");
  expect_refusal_under_caps(on(E::WRITE, [](Builder event) { event.getWrite().initData().setSize(UINT32_MAX); }),
                            "64 KiB");
  expect_refusal_under_caps(on(E::CHECK, [](Builder event) { event.getCheck().initExpected().setSize(UINT32_MAX); }),
                            "64 KiB");
  const auto huge_code = [](Builder event) {
    for (auto blob : event.getLoadCode().initFile(20'000)) blob.setSize(kBlockSize);
  };
  expect_refusal_under_caps(on(E::LOAD_CODE, huge_code), "1 GiB");
  const auto endless_rows = [](Builder event) {
    event.getCopy().setKind(schema::Copy::Kind::RECTANGLE);
    event.getCopy().setRows(UINT32_MAX);
    event.getCopy().setSlices(UINT32_MAX);
  };
  expect_refusal_under_caps(on(E::COPY, endless_rows), "2^24 rows");
}

TEST_F(Forgery, ACopyWithinPlainMemoryCountsAgainstTheCap) {
  start_from("blocking_copies");
  forge(on(schema::Event::COPY, [](Builder event) {
    event.getCopy().getSource().setAddress(uint64_t{1} << 32);
    event.getCopy().getDestination().setAddress(uint64_t{2} << 32);
    event.getCopy().setSize(1024 * kMiB);
  }));
  EXPECT_THAT(capped(commands_that_replay()[0], 768).err, HasSubstr("out of memory"));
}

}  // namespace
}  // namespace hsarr::test

#include <gmock/gmock.h>

#include "tests/analysis/trace_script.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// What `extract` makes of code that is loaded for this GPU.
std::string listing_for(const std::string& processor, const Arguments& flags, const Arguments& environment = {}) {
  TraceScript script;
  script.move_to(processor);
  const TemporaryDirectory out;
  run_hsarr(Arguments{"extract", script.finish(), "-o", out.path()} + flags, {.environment = environment});
  return test::read_file(out / "code/1.s");
}

struct RocmWithFakeComgr {
  explicit RocmWithFakeComgr(const std::string& name = "libamd_comgr.so.2") {
    std::filesystem::create_directory(lib);
    std::filesystem::create_symlink(HSARR_ROCR_LIBRARY, lib + "/libhsa-runtime64.so.1");
    std::filesystem::create_symlink(built("tests/analysis/libfake_comgr.so"), lib + "/" + name);
  }

  const TemporaryDirectory root;
  const std::string lib = root / "lib";
};

TEST(Comgr, ThatOfTheRuntimesFolderComesFirstUnderAnyOfItsNames) {
  for (const char* name : {"libamd_comgr.so.2", "libamd_comgr.so.3", "libamd_comgr.so"}) {
    EXPECT_THAT(listing_for("gfx90a", {"--runtime", RocmWithFakeComgr(name).lib}), HasSubstr("  fake\n")) << name;
  }
}

TEST(Comgr, ThatOfRocmPathServesForAGpuThatTheSystemsDoesNotKnow) {
  const RocmWithFakeComgr rocm;
  const Arguments environment{"ROCM_PATH=" + rocm.root.path()};
  EXPECT_THAT(listing_for("gfx9999", {}, environment), HasSubstr("  fake\n"));
  EXPECT_THAT(listing_for("gfx90a", {}, environment), HasSubstr("s_endpgm"));
}

TEST(Comgr, SaysWhatToDoWhenNoneKnowsTheGpu) {
  EXPECT_THAT(listing_for("gfx9999", {}),
              testing::AllOf(HasSubstr("a ROCm that knows gfx9999 with --runtime"), HasSubstr(".long")));
}

TEST(FullComgr, ANewerRocmDisassemblesForMi300) {
  const std::string lib = runtime_directory("6.3.3");
  for (const std::string& listing :
       {listing_for("gfx942", {"--runtime", lib}), listing_for("gfx942", {}, {"ROCM_PATH=" + lib + "/.."})}) {
    EXPECT_THAT(listing, testing::AllOf(HasSubstr("s_endpgm"), Not(HasSubstr("comgr"))));
  }
}

}  // namespace
}  // namespace hsarr::test

#include "engine/self_test/diagnosis.h"

#include <fmt/format.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "engine/recording/recording.h"
#include "engine/replay/runner.h"
#include "engine/self_test/protocol.h"
#include "engine/self_test/run.h"
#include "hsa/visible_gpus.h"

namespace hsarr::engine {
namespace {

constexpr Seconds kSelfTestTimeout{60};

std::string describe_access(const std::string& path) {
  if (access(path.c_str(), R_OK | W_OK) == 0) return path + " may be used";
  const std::string reason = std::strerror(errno);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    return path + " is missing: load the amdgpu driver, or pass it into the container";
  const group* owner = getgrgid(status.st_gid);
  return fmt::format("{}: {}; join the group {} and log in again", path, reason,
                     owner ? owner->gr_name : std::to_string(status.st_gid));
}

void add_permissions(Diagnosis& diagnosis) {
  std::set<std::string> render_nodes;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/dri", absent)) {
    if (entry.path().filename().native().starts_with("renderD")) render_nodes.insert(entry.path());
  }
  if (render_nodes.empty()) render_nodes.insert("/dev/dri/renderD128");
  diagnosis.lines.push_back({"permissions", describe_access("/dev/kfd")});
  for (const std::string& node : render_nodes) diagnosis.lines.push_back({"permissions", describe_access(node)});
}

// Each step adds its line and says whether the next makes sense.
bool add_step(Diagnosis& diagnosis, const std::string& label, const std::string& trouble, const std::string& success) {
  diagnosis.lines.push_back({label, trouble.empty() ? success : trouble, trouble.empty()});
  return trouble.empty();
}

Exit run_plainly(Diagnosis& diagnosis, const Device& device) {
  Exit exit = run_self_test(device, kSelfTestTimeout);
  if (device.uses_bundled_runtime()) {
    diagnosis.lines.push_back(
        {"runtime", "this machine has no ROCr that knows the GPU, so the one that came with hsarr is used"});
  }
  for (const auto& [label, text] : facts_of(exit)) diagnosis.lines.push_back({label, text});
  add_step(diagnosis, "run", trouble_of(exit), "the self-test computes the right results");
  return exit;
}

// Each has a process of its own, so that one that is false, or hangs, says nothing of the others.
void test_assumptions(Diagnosis& diagnosis, const Device& device) {
  for (const std::string_view assumption : self_test::kAssumptions) {
    const Exit exit = run(self_test_command(device, kSelfTestTimeout, assumption));
    add_step(diagnosis, std::string(assumption), trouble_of(exit), fact_of(exit, assumption));
  }
}

bool record_self_test(Diagnosis& diagnosis, const Device& device, const std::string& trace) {
  Recording recording(device, trace, {});
  Command command = self_test_command(device, kSelfTestTimeout);
  command.environment = recording.prepare(command.environment);
  const Exit exit = run(command);
  const Recording::Outcome outcome = recording.finish(exit);
  std::string trouble = trouble_of(exit);
  if (trouble.empty() && !outcome.problems.empty()) trouble = outcome.problems.front();
  if (trouble.empty() && outcome.traces.empty()) trouble = "this ROCr did not load hsarr's capture library";
  return add_step(diagnosis, "record", trouble, "it does so while being recorded");
}

void replay_self_test(Diagnosis& diagnosis, const DeviceOptions& options, const std::string& trace) {
  const replay::Result result = ReplayRunner(trace, options).run({.trace = trace});
  const bool matches = result.outcome == replay::Outcome::match;
  add_step(diagnosis, "replay",
           matches          ? ""
           : result.failure ? result.failure->message.text()
                            : name(result.outcome),
           fmt::format("its replay matches, under ROCr {}", result.runtime_version));
}

}  // namespace

Diagnosis diagnose(const Device& device, const DeviceOptions& options) {
  const std::vector<std::string> gpus = visible_processors();
  Diagnosis diagnosis{.device = device.kind()};
  diagnosis.lines.push_back({"driver", amdgpu_version()});
  add_permissions(diagnosis);
  diagnosis.lines.push_back({"hardware",
                             gpus.empty() ? "no AMD GPU that you may use" : fmt::to_string(fmt::join(gpus, ", ")),
                             !gpus.empty() || device.kind() == DeviceKind::emulator});
  if (!diagnosis.ok()) return diagnosis;
  diagnosis.lines.push_back({"device", name(device.kind())});

  const Exit plain = run_plainly(diagnosis, device);
  if (fact_of(plain, self_test::kGpuLabel).empty()) return diagnosis;
  test_assumptions(diagnosis, device);
  const std::string trace = device.directory() / "self-test.hsarr";
  if (plain.status == 0 && record_self_test(diagnosis, device, trace)) replay_self_test(diagnosis, options, trace);
  return diagnosis;
}

std::string to_text(const Diagnosis& diagnosis) {
  std::string lines;
  for (const auto& [label, text, ok] : diagnosis.lines)
    lines += fmt::format("{:12} {}{}\n", label, ok ? "" : "FAILED: ", text);
  return fmt::format("{}Self-test {} on the {}.\n", lines, diagnosis.ok() ? "passed" : "failed",
                     diagnosis.device == DeviceKind::gpu ? "GPU" : "emulator");
}

}  // namespace hsarr::engine

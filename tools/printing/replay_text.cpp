#include "tools/printing/replay_text.h"

#include <fmt/format.h>

#include "analysis/wording.h"
#include "base/text.h"
#include "engine/checks/kernel_code.h"
#include "hsa/kernel_names.h"
#include "tools/printing/console.h"

namespace hsarr::tools {
namespace {

using namespace engine;
using analysis::counted;

std::string section(std::string_view title, const std::vector<std::string>& lines) {
  return lines.empty() ? "" : fmt::format("  {}:\n    {}\n", title, fmt::join(lines, "\n    "));
}

std::string detail_text(const Detail& detail) {
  std::vector<std::string> waves;
  waves.reserve(detail.waves.size());
  for (const auto& [site, count, at_barrier] : detail.waves) {
    waves.push_back(fmt::format("{} {} {}, first {}", counted(count, "wave"), at_barrier ? "waiting at" : "running at",
                                code_text(site), thread_text(site)));
  }
  const bool inlined = detail.site && detail.site->source.size() > 1;  // The message has one of the lines.
  return (detail.count > 1 ? fmt::format("  seen {} times\n", detail.count) : "") + section("waves", waves) +
         section("operands", detail.operands) +
         (inlined ? section("source, innermost first", detail.site->source) : "") +
         section("arguments", detail.arguments) + section("submitted from", detail.host_stack) +
         section("freed from", detail.freed_from);
}

// A clause to a line.
std::string message_text(const Finding& failure) {
  std::vector<std::string> lines;
  for (const std::string& clause : failure.message.clauses()) lines.push_back(printable(clause));
  return fmt::format("{}\n", fmt::join(lines, ";\n    "));
}

std::string replacement_text(const replay::ReplacementReport& report) {
  std::vector<replay::KernelFate> kernels = report.kernels;
  std::ranges::stable_sort(kernels, {}, &replay::KernelFate::fate);
  std::string text;
  for (const replay::KernelFate& kernel : kernels) {
    text +=
        fmt::format("{}: {}, of code object {}, in {}\n", words_for(kernel.fate).sentence, shown_name(kernel.kernel),
                    kernel.code_object, counted(kernel.dispatches, "dispatch", "dispatches"));
  }
  for (const std::string& name : report.initialisers) text += fmt::format("replaced: the initial value of {}\n", name);
  return text;
}

std::string ranks_text(const std::vector<replay::Result>& ranks) {
  std::string text;
  for (const replay::Result& rank : ranks) {
    text += fmt::format("rank {}: {}, {}, {} passed, {} failed{}\n", *rank.rank, name(rank.outcome),
                        counted(rank.dispatches, "dispatch", "dispatches"), counted(rank.checks_passed, "check"),
                        rank.checks_failed,
                        rank.failure ? "\n  " + printable(rank.failure->message.clauses().front()) : "");
  }
  return text;
}

}  // namespace

int exit_status(const replay::Result& result) {
  switch (result.outcome) {
    case replay::Outcome::diverged:
      return kExitDiffers;
    case replay::Outcome::fault:
      return kExitFault;
    case replay::Outcome::hang:
      return kExitHang;
    case replay::Outcome::unsupported:
      return kExitUnsupported;
    default:
      return !result.findings.empty() ? kExitDiffers : result.partial ? kExitUsage : kExitOk;
  }
}

std::string finding_text(const Finding& finding) {
  return fmt::format("{}: ", name(finding.kind)) + message_text(finding) + detail_text(finding.detail);
}

std::string replay_text(const replay::Result& result, DeviceKind device) {
  std::string text;
  for (const std::string& line : result.device_output) text += fmt::format("device output: {}\n", line);
  text += fmt::format("{}: {}{} on the {}, {} passed, {} failed\n", name(result.outcome),
                      counted(result.dispatches, "dispatch", "dispatches"),
                      result.ranks.empty() ? "" : " of " + counted(result.ranks.size(), "rank"),
                      device == DeviceKind::gpu ? "GPU" : "emulator", counted(result.checks_passed, "check"),
                      result.checks_failed);
  if (result.failure) text += "  " + message_text(*result.failure);
  if (result.reproduced) text += "  This is the failure that was recorded.\n";
  if (result.failure) text += detail_text(result.failure->detail);
  if (result.failure) text += ranks_text(result.ranks);
  for (const Finding& finding : result.findings) text += finding_text(finding);
  for (const Finding& hint : result.hints) text += "hint: " + message_text(hint) + detail_text(hint.detail);
  if (result.replacement) text += replacement_text(*result.replacement);
  for (const std::string& note : result.notes) text += fmt::format("note: {}\n", note);
  // One emulated GPU is like another, so they are named only if the user chose among them.
  if (!result.gpus.empty() && (device == DeviceKind::gpu || !result.began_with_first_gpu)) {
    text += fmt::format("ran on: {}\n", fmt::join(result.gpus, ", "));
  }
  if (result.checks_passed + result.checks_failed != 0) text += fmt::format("digest: {}\n", result.digest);
  return text;
}

std::string repeats_text(const Repeats& repeats) {
  const std::string advice =
      repeats.seed ? fmt::format("; --schedule random --seed {} brings this one back", *repeats.seed) : "";
  return fmt::format("{} of {} failed ({}%){}\n", repeats.failures, counted(repeats.runs, "replay"),
                     100 * repeats.failures / repeats.runs, advice);
}

}  // namespace hsarr::tools

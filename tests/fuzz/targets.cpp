#include "tests/fuzz/targets.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "analysis/reduce/code_scrubber.h"
#include "engine/checks/suppressions.h"
#include "format/trace_writer.h"
#include "hsa/device_printf.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"
#include "model/walk.h"
#include "replay/memory/loadable.h"
#include "replay/runtime/survey.h"
#include "tests/fuzz/analyses.h"
#include "tests/fuzz/debugging_targets.h"
#include "tests/fuzz/flat_trace.h"

namespace hsarr::fuzz {
namespace {

const std::filesystem::path& scratch_trace() {
  static const std::filesystem::path path = fmt::format("/proc/self/fd/{}", memfd_create("trace", 0));
  return path;
}

template <typename Step>
void allowing_refusal(Step step) {
  try {
    step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
}

template <void (*kRead)(ByteView)>
void refusable(ByteView input) {
  allowing_refusal([&] { kRead(input); });
}

void read_container(ByteView input) {
  Bytes file(input.begin(), input.end());
  reseal(file);
  write_bytes(file, scratch_trace());
  allowing_refusal([] {
    TraceReader trace(scratch_trace());
    TraceState state(trace);
    walk(trace, state, [&](Event event) {
      for (const auto blob : blobs_of(event)) {
        if (trace.has(blob)) trace.read(blob);
      }
    });
    trace.verify_contents();
    trace.shortfall();
  });
}

std::vector<Bytes> containers_of(const std::filesystem::path& trace) {
  const Bytes flat = abridge(trace);
  write_in_journal(ByteView(flat).first(std::min<size_t>(flat.size(), 1000)), scratch_trace());
  return {read_file(trace), read_file(scratch_trace())};
}

// These bytes of the first event's length word are otherwise unused.
constexpr size_t kAnalysisByte = 2, kJournalByte = 3;

void read_events(ByteView input) {
  (value_at<uint8_t>(input, kJournalByte) == 1 ? write_in_journal : write_in_chunks)(input, scratch_trace());
  allowing_refusal([&] {
    TraceReader trace(scratch_trace());
    analyses()[value_at<uint8_t>(input, kAnalysisByte) % analyses().size()](trace);
  });
}

std::vector<Bytes> events_of(const std::filesystem::path& trace) { return {abridge(trace)}; }

std::vector<Bytes> events_for_each_analysis(const std::filesystem::path& trace) {
  std::vector<Bytes> seeds(analyses().size(), abridge(trace));
  for (size_t i = 0; i < seeds.size(); ++i) seeds[i].at(kAnalysisByte) = i;
  return seeds;
}

void vet_for_replay(ByteView input) {
  write_in_chunks(input, scratch_trace());
  allowing_refusal([] {
    TraceReader trace(scratch_trace());
    const replay::Survey survey(trace);
    for (const Event event : trace.events()) {
      if (event.isLoadCode()) replay::require_loadable(trace.read(event.getLoadCode().getFile()));
      if (event.isCopy()) rows_of(event.getCopy(), event.getCopy().getSource());
    }
  });
}

// Keeps the first kernel, and every other piece of the rest.
void scrub_code_object(ByteView elf, const CodeObject& code) {
  const analysis::CodeScrubber scrubber({elf.begin(), elf.end()},
                                        {code.kernels().empty() ? 0 : code.kernels().begin()->first});
  scrubber.describe_rest();
  scrubber.pieces(kPageSize);
  const std::vector<Range> pieces = scrubber.pieces(analysis::CodeScrubber::kWholeSymbols);
  RangeSet removed;
  for (size_t i = 0; i < pieces.size(); i += 2) removed.add(pieces[i]);
  scrubber.without(removed, scrubber.imports());
}

void parse_code_object(ByteView input) {
  for (const ByteView elf : code_objects_in(input, "amdgcn-amd-amdhsa--gfx90a:xnack-")) {
    allowing_refusal([&] { replay::require_loadable(elf); });
    allowing_refusal([&] {
      const CodeObject code(elf);
      for (const auto& [address, kernel] : code.kernels()) {
        checksum_of(code.loaded_bytes(elf, kernel.entry, kernel.code_size), short_name(kernel.name()).size());
      }
      scrub_code_object(elf, code);
    });
  }
}

std::vector<Bytes> code_objects_of(const std::filesystem::path& trace) {
  std::vector<Bytes> seeds;
  TraceReader reader(trace);
  for (const Event event : reader.events()) {
    if (!event.isLoadCode()) continue;
    const Bytes elf = seeds.emplace_back(reader.read(event.getLoadCode().getFile()));
    const std::string_view magic = "__CLANG_OFFLOAD_BUNDLE__", target = "hipv4-amdgcn-amd-amdhsa--gfx90a";
    Bytes& bundle = seeds.emplace_back(magic.begin(), magic.end());
    append(bundle, bytes_of(std::array<uint64_t, 4>{1, magic.size() + 32 + target.size(), elf.size(), target.size()}));
    bundle.insert(bundle.end(), target.begin(), target.end());
    append(bundle, elf);
  }
  return seeds;
}

void format_printf(ByteView input) {
  std::vector<uint64_t> words;
  for_each_word(input, sizeof(uint64_t), [&](uint64_t word, size_t) { words.push_back(word); });
  const DeviceMessage message(words);
}

std::vector<Bytes> printf_messages(const std::filesystem::path& /*trace*/) {
  constexpr std::string_view kFormat = "%-8.3f %*d %#llx %hhu %5s %p %c %% %n %.*a\n";
  Bytes message(sizeof(uint64_t));
  message.insert(message.end(), kFormat.begin(), kFormat.end());
  message.resize(align_up(message.size() + 1, sizeof(uint64_t)));
  for (uint64_t argument = 1; argument <= 12; ++argument) append(message, bytes_of(argument));
  return {message};
}

void read_suppressions(ByteView input) {
  write_bytes(input, scratch_trace());
  allowing_refusal([] {
    const Finding finding{.kind = FindingKind::race,
                          .kernel = "void scale<int>(int*)",
                          .detail = {.site = Site{.source = {"/src/a.hip:7"}}}};
    engine::Suppressions(scratch_trace()).cover(finding);
  });
}

std::vector<Bytes> suppression_files(const std::filesystem::path& /*trace*/) {
  constexpr std::string_view kText = "# Known.\r\nraces: 'sc[a-z]le*' # Why.\n* src/a.hip:7\nbounds b?.hip\n";
  return {Bytes(kText.begin(), kText.end())};
}

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> all{{"container", read_container, containers_of},
                                       {"events", read_events, events_for_each_analysis, true},
                                       {"vetting", vet_for_replay, events_of, true},
                                       {"code_object", parse_code_object, code_objects_of},
                                       {"printf", format_printf, printf_messages},
                                       {"kernel", run_kernel, kernels_in},
                                       {"suppressions", read_suppressions, suppression_files},
                                       {"location", refusable<read_location>, locations},
                                       {"debug_information", refusable<read_debug_information>, code_objects_of},
                                       {"typed_text", refusable<read_typed_text>, typed_texts}};
  return all;
}

}  // namespace hsarr::fuzz

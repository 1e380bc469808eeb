// Every flag of every subcommand. CLI11 is slow to compile, so no other file includes it.

#include "tools/command_line.h"

#include <CLI/CLI.hpp>
#include <memory>
#include <set>

#include "format/text.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

template <typename Options>
constexpr bool kRunsProgram = requires(Options options) { options.command; };

ArgumentHelp describe_option(const CLI::Option& option) {
  ArgumentHelp help{.text = option.get_description(), .required = option.get_required()};
  for (const std::string& name : option.get_snames()) help.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) help.flags.push_back("--" + name);
  if (!option.get_default_str().empty()) help.text += " (default: " + option.get_default_str() + ")";
  if (option.get_expected_min() == 0) return help;

  // CLI11 appends what its checks accept, as in "TEXT:{gpu,emulator}" or "UINT:UINT in [1 - 16]".
  const std::string type = option.get_type_name();
  help.value = type.starts_with("UINT") ? "N" : type == "TYPE:REL" ? type : type.substr(0, type.find(':'));
  if (help.flags.empty() && help.value == "TEXT") help.value = option.get_name();
  if (const size_t list = type.find('{'); list != type.npos) {
    for (const std::string_view choice : split(std::string_view(type).substr(list), "{,}"))
      help.choices.emplace_back(choice);
  }
  return help;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "hsarr " HSARR_VERSION);
    app_.require_subcommand(0, 1);
  }

  // Adds a subcommand whose flags `declare` binds to the options that `command` then gets. Options that have a member
  // `command` take a program and its arguments there.
  template <typename Options>
  void add(const std::string& name, const std::string& summary, int (*command)(const Options&),
           void (*declare)(CLI::App&, Options&)) {
    auto options = std::make_shared<Options>();
    CLI::App* subcommand = app_.add_subcommand(name, summary);
    declare(*subcommand, *options);
    if constexpr (kRunsProgram<Options>) subcommand->footer("The program to run comes last: -- PROGRAM [ARGUMENT...]");
    subcommand->callback([this, command, options] {
      if constexpr (kRunsProgram<Options>) {
        if (program_.empty()) throw CLI::RequiredError("A program to run, after --,");
        options->command = program_;
      }
      status_ = command(*options);
    });
    if (kRunsProgram<Options>) runs_program_.insert(name);
  }

  int run(int argc, const char* const* argv) {
    // CLI11 never sees the program's arguments: it would read "[a,b]" as a list, and "++" as a separator.
    if (argc > 1 && runs_program_.contains(argv[1])) {
      const char* const* end = argv + argc;
      const char* const* dashes = std::find(argv, end, std::string_view("--"));
      if (dashes != end) program_.assign(dashes + 1, end);
      argc = dashes - argv;
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kExitOk : kExitUsage;
    }
    if (!status_) std::cerr << app_.help();
    return status_.value_or(kExitUsage);
  }

  std::vector<CommandHelp> describe() const {
    std::vector<CommandHelp> commands;
    for (const CLI::App* app : app_.get_subcommands({})) {
      CommandHelp& command = commands.emplace_back(app->get_name(), app->get_description());
      command.runs_program = runs_program_.contains(command.name);
      for (const CLI::Option* option : app->get_options()) {
        if (option != app->get_help_ptr()) command.arguments.push_back(describe_option(*option));
      }
    }
    return commands;
  }

 private:
  CLI::App app_{"Records what a program asks of the HSA runtime, and replays it without the program.", "hsarr"};
  std::set<std::string> runs_program_;
  std::vector<std::string> program_;
  std::optional<int> status_;
};

void device_flags(CLI::App& app, DeviceOptions& options) {
  app.add_option_function<std::string>(
         "--device",
         [&](const std::string& kind) { options.kind = kind == "gpu" ? DeviceKind::gpu : DeviceKind::emulator; },
         "Where GPU work runs")
      ->check(CLI::IsMember({"gpu", "emulator"}));
  app.add_option("--runtime", options.runtime, "The folder of the libhsa-runtime64 to use")->type_name("DIR");

  const std::string group = "Emulator";
  emulator::Settings& settings = options.emulator;
  app.add_option("--isa", options.isa, "The GPU to emulate (default: a trace's, or else gfx90a)")
      ->check(CLI::IsMember(std::vector<std::string>(emulator::kIsaNames.begin(), emulator::kIsaNames.end())))
      ->group(group);
  app.add_option("--gpus", options.gpus, "How many GPUs")->check(CLI::Range(1U, emulator::kMaxGpus))->group(group);
  app.add_flag("--small-bar", settings.small_bar, "Keep the CPU out of VRAM")->group(group);
  app.add_option("--threads", settings.threads, "Threads that run a kernel (default: one for each CPU)")
      ->check(CLI::Range(1U, 1024U))
      ->group(group);
  app.add_option("--vram", settings.vram_mib, "MiB of memory on each GPU")
      ->check(CLI::Range(16U, 1U << 20))
      ->capture_default_str()
      ->group(group);
  app.add_option_function<std::string>(
         "--driver", [&](const std::string& profile) { settings.current_driver = profile == "current"; },
         "The kernel driver to play; 'current' adds shared virtual memory and exception events")
      ->check(CLI::IsMember({"basic", "current"}))
      ->group(group);
}

void trace_flags(CLI::App& app, TraceOptions& options) {
  app.add_option("TRACE", options.trace, "A file from `hsarr record`")->required();
  app.add_flag("--json", options.json, "Print JSON");
}

void dump_flags(CLI::App& app, DumpOptions& options) {
  trace_flags(app, options);
  app.get_option("--json")->description("Print a line of JSON for each event");
  app.add_flag("--data", options.data, "Print all the stored bytes, instead of their hashes");
}

void diff_flags(CLI::App& app, DiffOptions& options) {
  app.add_option("A", options.a, "A trace")->required();
  app.add_option("B", options.b, "Another recording of the same program")->required();
  app.add_flag("--json", options.json, "Print JSON");
}

void api_flags(CLI::App& app, ApiOptions& options) {
  auto* json = app.add_flag("--json", options.json, "Print JSON");
  app.add_flag("--markdown", options.markdown, "Print the manual's page")->excludes(json);
}

void emulate_flags(CLI::App& app, EmulateOptions& options) { device_flags(app, options.device); }

void record_flags(CLI::App& app, RecordOptions& options) {
  app.add_option("-o,--output", options.output, "The trace to write; %p, %h and %r stand for pid, host and rank")
      ->required()
      ->type_name("TRACE");
  app.add_flag("--checkpoints", options.settings.checkpoints,
               "Run one dispatch at a time, and check the memory that it can reach after each");
  app.add_flag("--backtraces", options.settings.backtraces, "Keep the host call stack of each dispatch");
  app.add_flag("--scan-all", options.settings.scan_all,
               "Compare all pinned memory at each launch, for kernels that compute their pointers");
  app.add_flag("--sync", options.settings.sync, "Put each packet on the disk first, for a machine that freezes");
  app.add_option("--window", options.settings.window, "Keep only the last events, up to this size, as in 64M")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(4 * kKiB, UINT64_MAX).description(""))
      ->type_name("SIZE");
  app.add_option("--timeout", options.timeout, "End the program after this long")
      ->check(CLI::PositiveNumber)
      ->type_name("SECONDS");
  device_flags(app, options.device);
}

replay::Tolerance parse_tolerance(const std::string& text) {
  const size_t colon = text.find(':');
  replay::Tolerance tolerance{text.substr(0, colon), -1};
  if (colon != text.npos) CLI::detail::lexical_cast(text.substr(colon + 1), tolerance.relative);
  if (!std::set<std::string>{"f16", "bf16", "f32", "f64"}.contains(tolerance.type) || !(tolerance.relative >= 0)) {
    throw CLI::ValidationError("--tolerance", "give f16, bf16, f32 or f64 and a relative error, as in f32:1e-6");
  }
  return tolerance;
}

// Those that say how a replay is judged, for every command that replays.
void judging_flags(CLI::App& app, replay::Request& request) {
  app.add_option("--timeout", request.timeout, "How long one operation may take")
      ->check(CLI::PositiveNumber)
      ->capture_default_str()
      ->type_name("SECONDS");
  app.add_option_function<std::string>(
         "--tolerance", [&](const std::string& text) { request.tolerance = parse_tolerance(text); },
         "Read results as this type, and accept this relative error, as in f32:1e-6")
      ->type_name("TYPE:REL");
}

void good_runtime_flag(CLI::App& app, std::filesystem::path& folder) {
  app.add_option("--good-runtime", folder, "Find the dispatch behind a divergence by replaying under this ROCr too")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
}

void test_flags(CLI::App& app, TestOptions& options) {
  app.add_option("paths", options.paths, "Traces, and folders to search for *.hsarr")->required()->type_name("PATH");
  app.add_flag("--json", options.json, "Print one JSON object");
  app.add_option("--junit", options.junit, "Write the results as JUnit XML")->type_name("FILE");
  app.add_option("--save", options.save, "Write the results as a baseline")->type_name("FILE");
  app.add_option("--baseline", options.baselines, "Compare with what --save wrote; may be given once for each shard")
      ->allow_extra_args(false)
      ->type_name("FILE");
  app.add_option("--expect", options.expect, "Lines of 'TRACE OUTCOME', for known failures and fixed bugs")
      ->type_name("FILE");
  app.add_option("--shard", options.shard, "Run share I of N")->type_name("I/N");
  app.add_option("-j,--jobs", options.jobs, "Traces to replay at once")->check(CLI::Range(1U, 1024U));
  app.add_option("--repeat", options.repeat, "Replays of each trace (default: 3 with --save or --baseline, else 1)")
      ->check(CLI::Range(1U, 1'000'000U));
  app.add_option("--threshold", options.threshold,
                 "How much slower a kernel may get (default: 20; on the emulator, 400)")
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("PERCENT");
  good_runtime_flag(app, options.good_runtime);
  judging_flags(app, options.request);
  device_flags(app, options.device);
}

void doctor_flags(CLI::App& app, DoctorOptions& options) {
  app.add_flag("--json", options.json, "Print one JSON object");
  device_flags(app, options.device);
}

void check_flags(CLI::App& app, Checks& checks) {
  app.add_option_function<std::vector<std::string>>(
         "--check",
         [&](const std::vector<std::string>& names) {
           checks = {.races = std::ranges::count(names, "races") != 0, .nans = std::ranges::count(names, "nan") != 0};
         },
         "Also look for unordered accesses, or for the first NaN; this takes the emulator")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"races", "nan"}));
}

Range parse_watch(const std::string& text) {
  constexpr uint64_t kMaxSize = kMiB;
  const size_t colon = text.find(':');
  const std::string place = text.substr(0, colon);
  const size_t plus = place.find('+');
  uint64_t address = 0, offset = 0, size = 4;
  using CLI::detail::lexical_cast;
  if (!lexical_cast(place.substr(0, plus), address) ||
      (plus != place.npos && !lexical_cast(place.substr(plus + 1), offset)) ||
      (colon != text.npos && !lexical_cast(text.substr(colon + 1), size)) || size == 0 || size > kMaxSize) {
    throw CLI::ValidationError("--watch",
                               "give a recorded address and from 1 byte to 1 MiB, as in 0x7f0000200000+512:4");
  }
  return Range::of(address + offset, size);
}

void replay_flags(CLI::App& app, ReplayOptions& options) {
  replay::Request& request = options.request;
  app.add_option("trace", request.trace, "The trace")->required()->type_name("FILE");
  app.add_flag("--json", options.json, "Print one JSON object");
  app.add_option("-o,--output", options.output, "Record the replay, with checkpoints")->type_name("TRACE");
  app.add_option("--code-object", request.code_object, "Run this file's kernels in place of those of the same name")
      ->check(CLI::ExistingFile.description(""))
      ->type_name("FILE");
  static const std::map<std::string, replay::Schedule> kSchedules{{"serial", replay::Schedule::serial},
                                                                  {"concurrent", replay::Schedule::concurrent},
                                                                  {"random", replay::Schedule::random}};
  app.add_option_function<std::string>(
         "--schedule", [&](const std::string& name) { request.schedule = kSchedules.at(name); },
         "The order of operations that nothing orders (default: serial)")
      ->check(CLI::IsMember({"serial", "concurrent", "random"}));
  app.add_option("--seed", request.seed, "Chooses the order of --schedule random")->capture_default_str();
  good_runtime_flag(app, options.good_runtime);
  app.add_option("--repeat", options.repeat, "Replay this often, each time with the next seed, and count the failures")
      ->check(CLI::Range(1U, 1'000'000U))
      ->type_name("N");
  check_flags(app, options.checks);
  app.add_option_function<std::string>(
         "--watch", [&](const std::string& text) { request.watch = parse_watch(text); },
         "List what changes these bytes (4 unless SIZE is given)")
      ->type_name("ADDRESS[+OFFSET][:SIZE]");
  judging_flags(app, request);
  device_flags(app, options.device);
}

void reduction_flags(CLI::App& app, ReductionOptions& options) {
  app.add_option("TRACE", options.trace, "A file from `hsarr record`")->required();
  app.add_option("-o,--output", options.output, "The smaller trace")->required()->type_name("TRACE");
  app.add_option_function<std::string>(
         "--dependencies",
         [&](const std::string& by) {
           options.dependencies = by == "pointers" ? Dependencies::pointers : Dependencies::accesses;
         },
         "What shows the memory that a dispatch uses (default: accesses on the emulator, pointers on a GPU)")
      ->check(CLI::IsMember({"accesses", "pointers"}));
  device_flags(app, options.device);
}

void trim_flags(CLI::App& app, TrimOptions& options) {
  reduction_flags(app, options);
  app.add_option("--dispatches", options.dispatches, "The first and the last to keep")->required()->type_name("A-B");
  app.add_option("--timeout", options.timeout, "Seconds that one operation may take")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
}

void minimize_flags(CLI::App& app, MinimizeOptions& options) {
  reduction_flags(app, options);
  app.add_flag("--json", options.json, "Print JSON");
  check_flags(app, options.checks);
  app.add_flag("--scrub", options.scrub,
               "Zero the data that the failure does not need, and drop what names the sender");
  auto* test =
      app.add_option("--test", options.test, "A shell command that exits with 0 if the trace in $1 still fails");
  test->type_name("CMD");
  app.add_option("--against", options.against, "Failing means other results on the ROCr in this folder")
      ->type_name("DIR")
      ->excludes(test);
  app.add_option("--timeout", options.timeout, "Seconds after which an operation hangs (default: 60, or 10 if killed)")
      ->check(CLI::PositiveNumber);
  app.add_option("--jobs", options.jobs, "Trials at once (default: 2 on the emulator without --test, else 1)")
      ->check(CLI::Range(1U, 256U));
  app.add_option("--retries", options.retries,
                 "Of a trial that does not fail (default: 2 on a GPU or with --test, else 0)")
      ->check(CLI::Range(0U, 1000U));
}

void export_flags(CLI::App& app, ExportOptions& options) {
  app.add_option("TRACE", options.request.trace, "A file from `hsarr record`")->required();
  app.add_option("--format", options.format,
                 "A timeline for ui.perfetto.dev, a C++ project, or a page for a bug report")
      ->required()
      ->check(CLI::IsMember({"perfetto", "cpp", "html"}));
  app.add_option("-o,--output", options.output, "What to write")->required()->type_name("PATH");
  app.add_flag("--no-replay", options.no_replay, "Leave the replay's verdict out of the page");
  judging_flags(app, options.request);
  device_flags(app, options.device);
}

void extract_flags(CLI::App& app, ExtractOptions& options) {
  app.add_option("TRACE", options.request.trace, "A file from `hsarr record`")->required();
  app.add_option("-o,--output", options.output, "The folder to write to")->required()->type_name("DIR");
  app.add_option("--dispatch", options.dispatch,
                 "Save this dispatch's buffers before and after it (default: all buffers in use, before the dispatch "
                 "that fails or after the last)")
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("N");
  app.add_option("--type", options.type, "The element type of the .npy files")
      ->check(CLI::IsMember({"u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f32", "f64"}))
      ->capture_default_str();
  judging_flags(app, options.request);
  device_flags(app, options.device);
}

void add_commands(CommandLine& line) {
  line.add("record", "Record what a program asks of the HSA runtime", record, record_flags);
  line.add("replay", "Replay a trace and check its results", replay_trace, replay_flags);
  line.add("emulate", "Run a program on the emulator, recording nothing", emulate, emulate_flags);
  line.add("info", "Summarise a trace and its kernels", info, trace_flags);
  line.add("dump", "Print every event of a trace", dump, dump_flags);
  line.add("check", "Look for damage, and for misuse of HSA, without replaying", check, trace_flags);
  line.add("diff", "Find the first difference in work, order or results between two traces", diff, diff_flags);
  line.add("export", "Write a trace as a timeline, a stand-alone reproducer or a report", export_trace, export_flags);
  line.add("extract", "Write a trace's code objects, disassembly and buffers as files", extract, extract_flags);
  line.add("trim", "Cut out a range of dispatches, with the memory that it needs", trim, trim_flags);
  line.add("minimize", "Write the smallest trace that fails in the same way", minimize, minimize_flags);
  line.add("test", "Replay a corpus of traces, and report what changed", test_corpus, test_flags);
  line.add("doctor", "Say what this machine has, and record and replay a self-test on it", doctor, doctor_flags);
  line.add("api", "List what hsarr does with each HSA function", api, api_flags);
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  CommandLine line;
  add_commands(line);
  return line.run(argc, argv);
}

std::vector<CommandHelp> describe_command_line() {
  CommandLine line;
  add_commands(line);
  return line.describe();
}

}  // namespace hsarr::tools

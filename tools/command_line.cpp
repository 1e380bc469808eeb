// Every subcommand, and the flags that library/replay_flags.h does not have.

#include "tools/command_line.h"

#include <memory>

#include "hsa/kernel_names.h"
#include "hsarr/error.h"
#include "library/option.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

using namespace library;

constexpr const char* kFooter =
    R"(`hsarr SUBCOMMAND --help` lists its flags. With no GPU, try `hsarr record --device emulator -o TRACE -- PROGRAM`.

Exit status: 0 fine; 1 results differ, or there are findings; 2 bad usage or unreadable input;
3 GPU fault, trap or queue error; 4 hang; 5 cannot be replayed here. record and emulate exit as their program does.)";

// One command may set a device up many times, for the same reason.
void warn_of_first(const std::string& notice) {
  static std::once_flag told;
  std::call_once(told, [&] { warn("{}", notice); });
}

void output_flag(CLI::App& app, auto& path, const std::string& placeholder, const std::string& description) {
  option(app, "-o,--output", path, file_name(placeholder), description)->required();
}

void record_flags(CLI::App& app, RecordOptions& options) {
  output_flag(app, options.output, "TRACE", "The trace to write; %p, %h and %r stand for pid, host and rank");
  app.add_flag("--checkpoints", options.settings.checkpoints,
               "Run one dispatch at a time, and check the memory that it can reach after each");
  app.add_flag("--backtraces", options.settings.backtraces, "Keep the host call stack of each dispatch");
  app.add_flag("--scan-all", options.settings.scan_all,
               "Compare all pinned memory at each launch, for kernels that go far from their pointers");
  app.add_flag("--sync", options.settings.sync, "Put each packet on the disk first, for a machine that freezes");
  option(app, "--window", options.settings.window, whole_number(4 * kKiB, INT64_MAX, "SIZE"),
         "Keep only the last events, up to this size, as in 64M")
      ->transform([](std::string size) {  // What has no unit of size is left for whole_number to judge.
        if (!size.empty() && std::isalpha(static_cast<unsigned char>(size.back())) != 0) CLI::AsSizeValue(false)(size);
        return size;
      });
  option(app, "--timeout", options.timeout, seconds(), "End the program after this long");
  device_flags(app, options.device, "gpu");
}

void emulate_flags(CLI::App& app, EmulateOptions& options) { device_flags(app, options.device, "emulator"); }

void job_reading_flags(CLI::App& app, JobReadingOptions& options) {
  trace_argument(app, options.trace);
  peers_argument(app, options.job.peers);
  json_flag(app, options.json);
}

void dump_flags(CLI::App& app, DumpOptions& options) {
  trace_argument(app, options.trace);
  app.add_flag("--json", options.json, "Print a line of JSON for each event");
  app.add_flag("--data", options.data, "Print all the stored bytes, instead of their hashes");
  app.add_flag("--effects", options.effects, "Leave out calls that mean nothing for the work, such as queries");
}

void diff_flags(CLI::App& app, DiffOptions& options) {
  option(app, "A", options.a, file_name(""), "A trace")->required();
  option(app, "B", options.b, file_name(""), "Another recording of the same program")->required();
  json_flag(app, options.json);
}

void export_flags(CLI::App& app, ExportOptions& options) {
  trace_argument(app, options.request.trace);
  peers_argument(app, options.job.peers);
  option(app, "--format", options.format, one_word_of({"perfetto", "cpp", "html"}),
         "A timeline for ui.perfetto.dev, a C++ project, or a page for a bug report")
      ->required();
  output_flag(app, options.output, "PATH", "The file to write, or for cpp the folder");
  app.add_flag("--no-replay", options.no_replay, "Leave the replay's verdict out of the page");
  check_flag(app, options.checks);
  judging_flags(app, options.request);
  device_flags(app, options.device);
}

void extract_flags(CLI::App& app, ExtractOptions& options) {
  trace_argument(app, options.request.trace);
  peers_argument(app, options.job.peers);
  output_flag(app, options.output, "DIR", "The folder to write to");
  option(app, "--dispatch", options.dispatch, whole_number(),
         "Save its buffers before and after it (default: all buffers, at the failure or the end)");
  option(app, "--type", options.type,
         one_word_of({"u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f32", "f64"}),
         "The element type of the .npy files (default: u8)");
  app.add_flag("--whole-buffers", options.whole_buffers,
               "Save all of a buffer that is cut into many arrays, and not each argument's slice");
  app.add_flag("--all-kernels", options.all_kernels,
               "Disassemble also the kernels of libraries that are never dispatched");
  judging_flags(app, options.request);
  device_flags(app, options.device);
}

void reduction_flags(CLI::App& app, ReductionOptions& options) {
  using enum Dependencies;
  trace_argument(app, options.trace);
  output_flag(app, options.output, "TRACE", "The smaller trace");
  option(app, "--dependencies", options.dependencies,
         one_of<Dependencies>({{"accesses", accesses}, {"pointers", pointers}}),
         "What shows the memory that a dispatch uses (default: accesses; on a GPU, pointers)");
  device_flags(app, options.device);
}

void trim_flags(CLI::App& app, TrimOptions& options) {
  option(app, "--dispatches", options.dispatches, dispatch_range(), "The first and the last to keep, counted from 0")
      ->required();
  reduction_flags(app, options);
  timeout_flag(app, options.timeout);
}

void minimize_flags(CLI::App& app, MinimizeFlags& options) {
  reduction_flags(app, options);
  peers_argument(app, options.job.peers);
  json_flag(app, options.json);
  app.add_flag("--scrub", options.scrub,
               "Zero the data that the failure does not need, and drop what names the sender");
  check_flag(app, options.checks);
  CLI::Option* test = option(app, "--test", options.test, any_text("CMD"),
                             "A shell command that exits with 0 if the trace in $1, or the job in $@, still fails");
  CLI::Option* against = option(app, "--against", options.against, any_text("DIR"),
                                "Failing means other results on the ROCr in this folder")
                             ->excludes(test);
  option(app, "--value", options.value, watched_bytes(),
         "Keep only the work that these bytes depend on (4 unless SIZE is given)")
      ->excludes(test, against, "--check", "--scrub");
  option(app, "--timeout", options.timeout, seconds(),
         "When an operation hangs (default: 60, or 10 if the program was killed)");
  option(app, "--jobs", options.jobs, whole_number(1, 256),
         "Trials at once (default: 2 on the emulator without --test, else 1)");
  option(app, "--retries", options.retries, whole_number(0, 1000),
         "Of a trial that does not fail (default: 2 on a GPU or with --test, else 0)");
}

void history_flags(CLI::App& app, HistoryFlags& options) {
  job_flags(app, options.job, "The rank of a job to look at (default: the one that fails)");
  option(app, "--history", options.history_mib, whole_number(0, 1 << 30, "MIB"),
         fmt::format("Memory for the dispatches' inputs; past that, going back takes another replay (default: {})",
                     options.history_mib));
  judging_flags(app, options.request);
  device_flags(app, options.device, "emulator");
}

void why_flags(CLI::App& app, WhyOptions& options) {
  trace_argument(app, options.request.trace);
  option(app, "--address", options.address, watched_bytes(),
         "Follow these bytes (4 unless SIZE is given), and not the failure");
  option(app, "--dispatch", options.dispatch, whole_number(),
         "Take them as this dispatch leaves them (default: as they are at last)");
  json_flag(app, options.json);
  history_flags(app, options);
}

void debug_flags(CLI::App& app, DebugOptions& options) {
  option(app, "TRACE", options.request.trace, file_name(""),
         "A file from `hsarr record`; with --dap, the editor may name it");
  CLI::Option* commands =
      app.add_option("--ex", options.commands, "Carry out this command first; may be given again, and as -ex")
          ->allow_extra_args(false)
          ->type_name("COMMAND");
  CLI::Option* batch =
      app.add_flag("--batch", options.batch, "End after those commands; the status is 2 if one failed");
  app.add_flag("--dap", options.dap, "Serve the Debug Adapter Protocol on standard input and output, for an editor")
      ->excludes(commands, batch);
  check_flag(app, options.checks);
  history_flags(app, options);
}

void test_flags(CLI::App& app, TestOptions& options) {
  app.add_option("PATH", options.paths, "Traces, and folders to search for *.hsarr")->required()->type_name("");
  json_flag(app, options.json);
  option(app, "--junit", options.junit, any_text("FILE"), "Write the results as JUnit XML");
  option(app, "--save", options.save, any_text("FILE"), "Write the results as a baseline");
  app.add_option("--baseline", options.baselines, "Compare with what --save wrote; may be given once for each shard")
      ->allow_extra_args(false)
      ->type_name("FILE");
  option(app, "--expect", options.expect, any_text("FILE"),
         "Lines of 'TRACE OUTCOME', for known failures and fixed bugs");
  option(app, "--shard", options.shard, shard(), "Run every Nth trace, from the Ith");
  option(app, "-j,--jobs", options.jobs, whole_number(1, 1024), "Traces to replay at once (default: 1)");
  option(app, "--repeat", options.repeat, whole_number(1, 1'000'000),
         "Replays of each trace (default: 3 with --save or --baseline, else 1)");
  option(app, "--threshold", options.threshold, percent(),
         "How much slower a kernel may get (default: 20; on the emulator, 400)");
  good_runtime_flag(app, options.good_runtime);
  check_flag(app, options.checks);
  judging_flags(app, options.request);
  device_flags(app, options.device, "gpu");
}

void doctor_flags(CLI::App& app, DoctorOptions& options) {
  app.add_option("-o,--output", options.output, "Write the report here, and not to a new temporary file")
      ->type_name("FILE");
  json_flag(app, options.json);
  device_flags(app, options.device, "gpu, if there is one");
}

void api_flags(CLI::App& app, ApiOptions& options) {
  json_flag(app, options.json);
  app.add_flag("--markdown", options.markdown, "Print the manual's page")->excludes("--json");
}

ArgumentHelp describe_option(const CLI::Option& option) {
  ArgumentHelp help{.text = option.get_description(), .required = option.get_required()};
  for (const std::string& name : option.get_snames()) help.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) help.flags.push_back("--" + name);
  if (option.get_expected_min() != 0) help.value = help.flags.empty() ? option.get_name() : option.get_type_name();
  return help;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "hsarr " HSARR_VERSION);
    app_.require_subcommand(0, 1);
    add("record", "Record what a program asks of the HSA runtime", record, record_flags);
    add("replay", "Replay a trace and check its results", replay_trace, replay_flags);
    add("why", "Follow a faulting address or a wrong value back to where it began", why, why_flags);
    add("debug", "Step through a trace's kernels, forwards and backwards", debug, debug_flags);
    add("emulate", "Run a program on the emulator, recording nothing", emulate, emulate_flags);
    add("info", "Summarise a trace and its kernels", info, job_reading_flags);
    add("dump", "Print every event of a trace", dump, dump_flags);
    add("check", "Look for damage, and for misuse of HSA, without replaying", check, job_reading_flags);
    add("diff", "Find the first difference in work, order or results between two traces", diff, diff_flags);
    add("export", "Write a trace as a timeline, a stand-alone reproducer or a report", export_trace, export_flags);
    add("extract", "Write a trace's code objects, disassembly and buffers as files", extract, extract_flags);
    add("trim", "Cut out a range of dispatches, with the memory that it needs", trim, trim_flags);
    add("minimize", "Write the smallest trace that fails in the same way", minimize, minimize_flags);
    add("test", "Replay a corpus of traces, and report what changed", test_corpus, test_flags);
    add("doctor", "Test this machine, and write a report to attach to a bug", doctor, doctor_flags);
    add("api", "List what hsarr does with each HSA function", api, api_flags);
    app_.footer(kFooter);  // Last, or each subcommand would inherit it.
  }

  int run(std::span<const char* const> arguments) {
    if (arguments.size() < 2) {
      std::cerr << app_.help();
      return kExitUsage;
    }
    const std::string name = arguments[1];
    const auto found = subcommands_.find(name);
    if (found == subcommands_.end()) {
      if (name.starts_with('-') && !parse(arguments, "`hsarr --help` lists the subcommands, which come first"))
        return kExitOk;
      throw Error(fmt::format("there is no subcommand '{}'; `hsarr --help` lists them", name));
    }

    std::string advice = fmt::format("see `hsarr {} --help`", name);
    std::vector<std::string>* program = found->second.program;
    if (program) {
      // CLI11 never sees the program's arguments: it would read "[a,b]" as a list, and "++" as a separator.
      const auto dashes = std::ranges::find(arguments, std::string_view("--"));
      if (dashes != arguments.end()) program->assign(dashes + 1, arguments.end());
      if (program->empty()) advice = fmt::format("write `hsarr {} [OPTIONS] -- PROGRAM [ARGUMENT...]`", name);
      arguments = {arguments.begin(), dashes};
    }
    std::vector<const char*> spelled(arguments.begin(), arguments.end());
    for (const char*& word : spelled) {  // As gdb has them.
      for (const char* flag : {"--ex", "--batch"})
        word = name == "debug" && word == std::string_view(flag + 1) ? flag : word;
    }
    if (!parse(spelled, advice)) return kExitOk;
    if (program && program->empty()) throw Error("A program to run is required; " + advice);
    return found->second.run();
  }

  std::vector<CommandHelp> describe() const {
    std::vector<CommandHelp> commands;
    for (const CLI::App* app : app_.get_subcommands({})) {
      CommandHelp& command = commands.emplace_back(app->get_name(), app->get_description());
      command.runs_program = subcommands_.at(command.name).program != nullptr;
      for (const CLI::Option* option : app->get_options()) {
        if (option != app->get_help_ptr()) command.arguments.push_back(describe_option(*option));
      }
    }
    return commands;
  }

 private:
  struct Subcommand {
    std::function<int()> run;
    std::vector<std::string>* program = nullptr;  // Takes what follows "--", if the subcommand runs a program.
  };

  template <typename Options>
  void add(const std::string& name, const std::string& summary, int (*command)(const Options&),
           void (*declare_flags)(CLI::App&, Options&)) {
    const auto options = std::make_shared<Options>();
    CLI::App* flags = app_.add_subcommand(name, summary);
    declare_flags(*flags, *options);
    if (flags->get_option_no_throw("TRACE") || name == "diff" || name == "test") {
      full_names_flag(*flags, full_names_);
    }
    subcommands_[name].run = [this, command, options] {
      if constexpr (requires { options->json; }) full_names_ |= options->json;
      show_full_names(full_names_);
      if constexpr (requires { options->device; }) options->device.on_notice = warn_of_first;
      if constexpr (requires { options->output; }) leave_standard_output_to(options->output);
      if constexpr (requires { options->junit; }) {
        for (const auto& output : {options->junit, options->save}) leave_standard_output_to(output);
      }
      return command(*options);
    };
    if constexpr (requires { options->command; }) {
      subcommands_[name].program = &options->command;
      flags->footer("The program to run comes last: -- PROGRAM [ARGUMENT...]");
    }
  }

  // False if that was all, as for --help.
  bool parse(std::span<const char* const> arguments, const std::string& advice) {
    try {
      app_.parse(static_cast<int>(arguments.size()), arguments.data());
      return true;
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return false;
    } catch (const CLI::ParseError& error) {
      throw Error(fmt::format("{}; {}", error.what(), advice));
    }
  }

  CLI::App app_{"Records what a program asks of the HSA runtime, and replays it without the program.", "hsarr"};
  std::map<std::string, Subcommand> subcommands_;
  bool full_names_ = false;
};

}  // namespace

int run_command_line(int argc, const char* const* argv) { return CommandLine().run({argv, argv + argc}); }

std::vector<CommandHelp> describe_command_line() { return CommandLine().describe(); }

}  // namespace hsarr::tools

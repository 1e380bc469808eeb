#include "tools/debugger/adapter.h"

#include <csignal>

#include "base/text.h"
#include "hsarr/error.h"
#include "library/replay_flags.h"
#include "tools/debugger/adapter_channel.h"
#include "tools/debugger/adapter_views.h"
#include "tools/debugger/words.h"

namespace hsarr::tools {
namespace {

// The editor sees one thread, which is whichever is in focus.
constexpr int kOnlyThread = 1;

class Adapter {
 public:
  using Json = analysis::Json;

  explicit Adapter(engine::HistoryOptions options) : options_(std::move(options)) {}

  void serve() {
    for (std::optional<Json> request; !has_ended_ && (request = channel_.next_request());) {
      try {
        channel_.respond(*request, answer(request->value("command", ""), request->value("arguments", Json::object())));
      } catch (const Error& error) {
        channel_.refuse(*request, error.what());
      } catch (const Json::exception& error) {
        channel_.refuse(*request, fmt::format("the request is not as the protocol has it: {}", error.what()));
      } catch (const Interrupted& interrupted) {
        if (interrupted.signal != SIGINT) throw;
        channel_.refuse(*request, "cancelled");
      }
      if (const auto next = std::exchange(after_response_, nullptr)) next();
    }
  }

 private:
  struct Session {
    Session(engine::HistoryOptions options, std::function<void(const std::string&)> write)
        : debugger(std::move(options)), interpreter(debugger, std::move(write)) {}

    engine::Debugger debugger;
    Interpreter interpreter;
    AdapterViews views{debugger, interpreter};
  };

  // Those of one source file, or of one other kind. A request replaces them all.
  struct Group {
    std::string command;
    Json arguments;
    int first_id = 0;
    std::map<unsigned, int> ids;  // By the debugger's number.
  };

  Session& session() {
    if (!session_) throw Error("no trace is open; `launch` comes first");
    return *session_;
  }

  Json answer(const std::string& command, const Json& arguments) {
    using enum engine::Stride;
    using enum engine::Direction;
    static const std::map<std::string, Json (AdapterViews::*)(const Json&)> kViews{
        {"stackTrace", &AdapterViews::stack_trace}, {"scopes", &AdapterViews::scopes},
        {"variables", &AdapterViews::variables},    {"dataBreakpointInfo", &AdapterViews::data_breakpoint_info},
        {"readMemory", &AdapterViews::read_memory}, {"disassemble", &AdapterViews::disassemble}};
    if (kViews.contains(command)) return (session().views.*kViews.at(command))(arguments);
    if (command == "initialize") return initialize();
    if (command == "launch") return launch(arguments);
    if (command == "configurationDone") return start_when_ready(is_configured_);
    if (command.starts_with("set") && command.ends_with("Breakpoints")) return set_breakpoints(command, arguments);
    if (command == "threads")
      return {{"threads", {{{"id", kOnlyThread}, {"name", session_ ? session_->interpreter.focus_text() : "GPU"}}}}};
    if (command == "evaluate")
      return arguments.value("context", "") == "repl" ? execute(arguments) : session().views.evaluate(arguments);
    if (command == "exceptionInfo")
      return {{"exceptionId", exception_.first}, {"description", exception_.second}, {"breakMode", "always"}};
    if (command == "continue" || command == "reverseContinue")
      return move(
          [way = command == "continue" ? forward : backward](engine::Debugger& debugger) { return debugger.run(way); });
    if (command == "next" || command == "stepIn" || command == "stepOut" || command == "stepBack") {
      const bool is_fine = arguments.value("granularity", "") == "instruction";
      const engine::Stride stride = command == "stepOut" ? out_of_frame
                                    : command == "stepIn" || (is_fine && command == "stepBack")
                                        ? (is_fine ? instruction : line)
                                    : is_fine ? instruction_over_calls
                                              : line_over_calls;
      return move([=, way = command == "stepBack" ? backward : forward](engine::Debugger& debugger) {
        return debugger.step(stride, way);
      });
    }
    if (command == "pause") return {};  // The run has already stopped for it.
    if (command != "disconnect" && command != "terminate")
      throw Error(fmt::format("hsarr has no request '{}'", printable(command)));
    has_ended_ = command == "disconnect";
    after_response_ = [this] { channel_.tell("terminated"); };
    return {};
  }

  Json initialize() {
    after_response_ = [this] { channel_.tell("initialized"); };
    Json capabilities;
    for (const std::string ability :
         {"ConfigurationDoneRequest", "ConditionalBreakpoints", "FunctionBreakpoints", "InstructionBreakpoints",
          "DataBreakpoints", "DataBreakpointBytes", "StepBack", "SteppingGranularity", "ReadMemoryRequest",
          "DisassembleRequest", "EvaluateForHovers", "ExceptionInfoRequest", "ValueFormattingOptions",
          "TerminateRequest"})
      capabilities["supports" + ability] = true;
    return capabilities;
  }

  Json launch(const Json& arguments) {
    if (session_) throw Error("a trace is already open");
    engine::HistoryOptions options = options_;
    const std::string trace = arguments.value("trace", arguments.value("program", options.request.trace));
    if (trace.empty()) throw Error("the launch configuration needs \"trace\", a file from `hsarr record`");
    if (const auto flags = arguments.value("flags", std::vector<std::string>()); !flags.empty()) {
      const library::ReplayFlags parsed = library::parse_replay_flags(trace, flags);
      options = {parsed.device,
                 {.timeout = parsed.request.timeout, .tolerance = parsed.request.tolerance},
                 parsed.checks,
                 options.history_mib};
      options.job = parsed.job;
    }
    options.request.trace = trace;
    options.heartbeat = [this](std::string_view) { channel_.throw_if_paused(); };
    SourceFiles sources;
    for (const std::string& folder : arguments.value("sourceFolders", std::vector<std::string>())) {
      if (std::error_code missing; std::filesystem::is_directory(folder, missing)) sources.add_folder(folder);
    }
    session_.emplace(std::move(options), [this](const std::string& text) { written_ += text; });
    session_->interpreter.sources() = std::move(sources);
    stops_on_entry_ = arguments.value("stopOnEntry", false);
    for (auto& [key, group] : groups_) {
      for (const Json& breakpoint : install(group))
        channel_.tell("breakpoint", {{"reason", "changed"}, {"breakpoint", breakpoint}});
    }
    return start_when_ready(is_launched_);
  }

  Json start_when_ready(bool& condition) {
    if (std::exchange(condition, true) || !is_launched_ || !is_configured_) return {};
    if (!stops_on_entry_)
      return move([](engine::Debugger& debugger) { return debugger.run(engine::Direction::forward); });
    after_response_ = [this] { tell_stopped("entry"); };
    return {};
  }

  Json set_breakpoints(const std::string& command, const Json& arguments) {
    if (command == "setExceptionBreakpoints") return {{"breakpoints", Json::array()}};  // A failure always stops.
    const Json wanted = arguments.value("breakpoints", Json::array());
    if (!wanted.is_array()) throw Error("breakpoints come as a list");
    Group& group = groups_[command == "setBreakpoints" ? arguments.at("source").value("path", "") : command];
    for (const auto& [number, id] : group.ids) {
      if (session_->debugger.breakpoints().all().contains(number)) session_->debugger.breakpoints().remove(number);
    }
    group = {command, arguments, std::exchange(next_id_, next_id_ + static_cast<int>(wanted.size()))};
    return {{"breakpoints", install(group)}};
  }

  engine::Breakpoint breakpoint_for(const Group& group, const Json& wanted) {
    Interpreter& interpreter = session().interpreter;
    if (group.command == "setFunctionBreakpoints")
      return interpreter.breakpoint_at(wanted.at("name").get<std::string>());
    if (group.command == "setInstructionBreakpoints")
      return interpreter.breakpoint_at(fmt::format("*{:#x}", address_in_reference(wanted, "instructionReference")));
    if (group.command == "setDataBreakpoints")
      return interpreter.watch_on(session_->views.value_of_data_id(wanted.at("dataId")), wanted.at("dataId"));
    return {.name = session_->debugger.breakpoints().recorded_path(group.arguments.at("source").value("path", "")),
            .line = wanted.at("line")};
  }

  Json install(Group& group) {
    Json answers = Json::array();
    for (const Json& wanted : group.arguments.value("breakpoints", Json::array())) {
      const int id = group.first_id + static_cast<int>(answers.size());
      Json& answer = answers.emplace_back(Json{{"id", id}, {"verified", false}});
      try {
        engine::Breakpoint breakpoint = breakpoint_for(group, wanted);
        set_condition(breakpoint.conditions, trimmed(wanted.value("condition", "")));
        const unsigned number = session_->debugger.breakpoints().add(std::move(breakpoint));
        group.ids[number] = id;
        answer["verified"] = true;
        if (const uint64_t line = session_->debugger.breakpoints().at(number).line; line != 0) answer["line"] = line;
        if (group.command == "setBreakpoints") answer["source"] = group.arguments["source"];
      } catch (const Error& error) {
        answer["message"] = error.what();
      }
    }
    return answers;
  }

  // The console takes the terminal's commands, and else an expression.
  Json execute(const Json& arguments) {
    const std::string line = arguments.at("expression");
    if (!Interpreter::is_command(line)) return session().views.evaluate(arguments);
    engine::Debugger& debugger = session().debugger;
    if (const size_t depth = arguments.value("frameId", size_t{0}); depth != 0 && debugger.view().is_running())
      debugger.select_frame(depth);
    const engine::Whereabouts before = debugger.whereabouts();
    after_response_ = [this, before] {
      const engine::Whereabouts& now = session_->debugger.whereabouts();
      if (now.position != before.position || now.focus != before.focus) tell_stopped("goto");
      if (session_->interpreter.has_quit()) channel_.tell("terminated");
    };
    written_.clear();
    session_->interpreter.execute(line);
    return {{"result", trimmed(written_)}, {"variablesReference", 0}};
  }

  // The protocol wants the response first, and a stop afterwards whatever happens.
  Json move(std::function<engine::Arrival(engine::Debugger&)> go) {
    session();
    after_response_ = [this, go = std::move(go)] {
      try {
        tell_of(go(session_->debugger));
      } catch (const Error& error) {
        channel_.tell("output", {{"category", "important"}, {"output", fmt::format("{}\n", error.what())}});
        tell_stopped("step");
      } catch (const Interrupted& interrupted) {
        if (interrupted.signal != SIGINT) throw;
        tell_stopped("pause");
      }
    };
    return {{"allThreadsContinued", true}};
  }

  void tell_of(const engine::Arrival& arrival) {
    using enum engine::Arrival::Reason;
    const std::string text = session_->interpreter.reason_text(arrival);
    if (!text.empty() && (arrival.reason != breakpoint || !arrival.remarks.empty()))
      channel_.tell("output", {{"category", "console"}, {"output", text}});
    Json more = Json::object();
    for (const auto& [key, group] : groups_) {
      if (group.ids.contains(arrival.breakpoint)) more["hitBreakpointIds"] = {group.ids.at(arrival.breakpoint)};
    }
    const Finding* cause =
        arrival.reason == failure ? &*session_->debugger.history().result().failure : arrival.finding;
    if (cause) {
      exception_ = {name(cause->kind), printable(cause->message.text())};
      more["text"] = exception_.first;
    }
    tell_stopped(cause                          ? "exception"
                 : arrival.reason == breakpoint ? "breakpoint"
                 : arrival.reason == watch      ? "data breakpoint"
                 : arrival.reason == start      ? "entry"
                 : arrival.reason == step       ? "step"
                                                : "pause",
                 more);
  }

  void tell_stopped(const char* reason, Json more = Json::object()) {
    session_->views.forget();
    more.update({{"reason", reason}, {"threadId", kOnlyThread}, {"allThreadsStopped", true}});
    channel_.tell("stopped", more);
  }

  const engine::HistoryOptions options_;
  AdapterChannel channel_;
  std::optional<Session> session_;
  std::map<std::string, Group> groups_;
  int next_id_ = 1;
  std::string written_;
  std::pair<std::string, std::string> exception_;
  std::function<void()> after_response_;
  bool is_launched_ = false, is_configured_ = false, stops_on_entry_ = false, has_ended_ = false;
};

}  // namespace

void serve_debug_adapter(engine::HistoryOptions options) { Adapter(std::move(options)).serve(); }

}  // namespace hsarr::tools

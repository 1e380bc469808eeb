#pragma once

// The requests of the Debug Adapter Protocol that only look. Each takes its arguments and gives its body.

#include "analysis/json.h"
#include "tools/debugger/interpreter.h"

namespace hsarr::tools {

class AdapterViews {
 public:
  using Json = analysis::Json;

  AdapterViews(engine::Debugger& debugger, Interpreter& interpreter) : debugger_(debugger), interpreter_(interpreter) {}

  void forget() { containers_.clear(); }  // After a move.

  Json stack_trace(const Json& arguments);
  Json scopes(const Json& arguments);
  Json variables(const Json& arguments);
  Json evaluate(const Json& arguments);
  Json data_breakpoint_info(const Json& arguments);
  Json read_memory(const Json& arguments);
  Json disassemble(const Json& arguments);

  analysis::Value value_of_data_id(const std::string& id) const;

 private:
  // What a variablesReference stands for.
  struct Container {
    size_t depth = 0;
    std::function<std::vector<engine::Named>(engine::ThreadView&, uint64_t start, uint64_t count)> children;
    char format = 0;
  };

  engine::ThreadView view_at(size_t depth);
  const Container& container(const Json& arguments) const;
  size_t add(Container container);
  Json describe(engine::ThreadView& thread, const engine::Named& named, char format);
  Json source_of(const std::string& file);

  engine::Debugger& debugger_;
  Interpreter& interpreter_;
  std::vector<Container> containers_;
  std::map<std::string, analysis::Type> watchable_;  // By dataId.
};

uint64_t address_in_reference(const analysis::Json& arguments, const char* field);  // With its offset.

}  // namespace hsarr::tools

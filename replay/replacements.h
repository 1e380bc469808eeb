#pragma once

#include <list>

#include "replay/engines.h"

namespace hsarr::replay {

// The kernels of `--code-object`, which run in place of the trace's of the same name.
//
// They have their own copy of each variable. So the trace's values are copied in before each of their dispatches, and
// back after it.
class Replacements {
 public:
  Replacements(Context& context, Memory& memory, Engines& engines);

  bool replaces(const Operation& operation) { return operation.dispatch && find(operation); }
  Packet packet_for(const Operation& operation);
  void finished(const Operation& operation);

  // Throws Error if no dispatch was replaced, since the replay would then say nothing about the file.
  void require_use() const;

 private:
  struct Module {
    CodeObject code;
    uint64_t base;
  };
  struct Match {
    const Module* module;
    const Kernel* kernel;
    const Buffer* original;
    const Kernel* original_kernel;
  };

  const std::list<Module>& modules_for(Live agent);
  std::optional<Match> find(const Operation& operation);
  void copy_variables(const Match& match, bool inwards);

  Context& context_;
  Memory& memory_;
  Engines& engines_;
  Bytes file_;
  std::map<Live, std::list<Module>> modules_;
  bool used_ = false;
};

}  // namespace hsarr::replay

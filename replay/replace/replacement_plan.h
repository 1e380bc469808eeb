#pragma once

#include <deque>

#include "model/trace_state.h"
#include "replay/replace/pairing.h"
#include "replay/request.h"

namespace hsarr::replay {

// What `--code-object` means for each kernel and variable of a trace. The trace's code objects are the originals, and
// the file's are its modules.
class ReplacementPlan {
 public:
  struct Module {
    Module(size_t number, ByteView elf) : number(number), elf(elf), code(elf), outline(elf, code) {}

    size_t number;  // Among those for its GPU.
    ByteView elf;
    CodeObject code;
    CodeOutline outline;
    std::map<std::string_view, const Kernel*> kernels;  // By symbol.
  };
  struct Choice {
    Fate fate = Fate::absent;
    const Module* module = nullptr;  // These two are set if the file has a kernel for it, even one that cannot run.
    const Kernel* kernel = nullptr;
  };

  ReplacementPlan(const Request& request, TraceReader& trace);

  uint64_t number_of(const Buffer& code) const { return numbers_.at(code.created); }

  // Throws Error if the file has nothing for the GPU, or if the choice would be a guess.
  Choice choose(const Buffer& code, const Kernel& kernel, const std::string& isa);

  // The modules that stand for some of this code, other than an identical one.
  std::vector<const Module*> modules_for(const Buffer& code, const std::string& isa);

 private:
  struct Original {
    std::optional<CodeOutline> outline;  // Unless it does not parse.
    std::string processor;
  };
  // What concerns one kind of GPU.
  struct Target {
    std::deque<Module> modules;
    std::vector<const CodeOutline*> module_outlines;
    std::vector<const CodeOutline*> original_outlines;
    std::map<std::string, std::vector<Partner>> partners;                // By symbol; a cache.
    std::optional<std::multimap<std::string, Choice>> unpaired_by_name;  // The file's kernels that stand for none.
  };

  void read_originals(TraceReader& trace);
  Target& target_for(const std::string& isa);
  static const std::vector<Partner>& partners_by(const std::string& symbol, Target& target);
  static std::optional<Choice> find_other_signature(const CodeOutline& original, const Kernel& kernel, Target& target);
  [[noreturn]] void refuse_to_guess(const Kernel& kernel, const std::vector<Partner>& partners) const;

  const Request& request_;
  Bytes file_;
  std::deque<Original> originals_;
  std::map<uint64_t, uint64_t> numbers_;   // Of the original that each event loads.
  std::map<std::string, Target> targets_;  // By ISA.
};

}  // namespace hsarr::replay

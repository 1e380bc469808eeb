#pragma once

#include "replay/memory/rebuilt_memory.h"
#include "replay/replace/replacement_plan.h"
#include "replay/runtime/context.h"
#include "replay/schedule/operation.h"

namespace hsarr::replay {

// The kernels of `--code-object`, which run in place of the trace's.
//
// The program and the other kernels go on using the trace's variables, which start with the file's initial values. The
// replacements have copies of them, which are brought up to date before each of their dispatches and read back after.
class Replacements {
 public:
  Replacements(Context& context, RebuiltMemory& memory);

  void loaded(schema::Code::Reader code);
  void frozen(Range code);
  void forget(Range code);
  void restated(Range range);  // A snapshot has just overwritten it.

  void submitted(const ScheduledOperation& operation);
  bool replaces(const ScheduledOperation& operation) const { return running_.contains(operation.number); }
  Packet packet_for(const ScheduledOperation& operation);
  void finished(const ScheduledOperation& operation);

  // Shows memory as the original kernels would have left it: with addresses of the trace's variables and functions in
  // place of those of the replacements' copies. `streams` is for RebuiltMemory::stream().
  void look_at_result(Range range, bool streams, const std::function<void(ByteView)>& look);

  bool has_changed_anything() const { return has_changed_anything_; }

  // If the file has nothing for any dispatch, the replay says nothing about it.
  void note_if_unused();
  // A part of the file that should have taken effect and could not.
  const std::optional<Finding>& first_left_out() const { return left_out_; }

 private:
  using Module = ReplacementPlan::Module;

  // Where the variables and functions of one side are on the other.
  class Counterparts {
   public:
    void add(Range from, uint64_t to) { by_address_[from.begin] = {from.size(), to}; }
    bool may_change(ByteView bytes) const;
    Bytes translated(uint64_t address, Bytes bytes) const;  // Each aligned word that points into one, or to its end.

   private:
    std::map<uint64_t, std::pair<uint64_t, uint64_t>> by_address_;  // The size, and the other's address.
  };
  struct Variable {
    Range original;
    uint64_t own = 0;
    Bytes own_value;                      // As last copied in or out.
    std::map<size_t, uint64_t> pointers;  // Its words as loaded, where the loader put an address on either side.
  };
  struct LoadedModule {
    uint64_t base = 0;
    std::vector<Variable> variables;
    Counterparts inwards;
  };
  struct Initialiser {
    std::string name;
    Range range;
    Bytes old_value, new_value;
  };
  struct Chosen {
    ReplacementPlan::Choice choice;
    size_t line;  // Of the report.
  };
  // One of the trace's code objects, while it is loaded.
  struct Original {
    Live agent = Live::none;
    std::map<uint64_t, Chosen> kernels;  // By descriptor.
    std::map<const Module*, LoadedModule> modules;
    std::vector<Initialiser> initialisers;
    std::map<uint64_t, uint64_t> pointers;  // The addresses that the loader put into its variables, by place.
  };
  struct Dispatch {
    std::shared_ptr<Original> original;
    LoadedModule* module = nullptr;
    Packet packet;
  };

  void change_initialiser(Original& original, const Buffer& code, const CodeSymbol& variable, const Module& module);
  Chosen choose(const Original& original, const Buffer& code, const Kernel& kernel);
  LoadedModule& load(Original& original, const Buffer& code, const Module& module);
  void link_variables(const Original& original, const Buffer& code, const Module& module, Range block,
                      LoadedModule& loaded);
  void link_functions(const Buffer& code, const Module& module, LoadedModule& loaded);
  void copy_in(const Original& original, LoadedModule& module);
  void copy_out(LoadedModule& module);
  void leave_out(Finding failure);

  Context& context_;
  RebuiltMemory& memory_;
  std::optional<ReplacementPlan> plan_;
  std::map<uint64_t, std::shared_ptr<Original>> originals_;  // By address.
  std::map<std::pair<uint64_t, uint64_t>, size_t> lines_;    // By code object and descriptor.
  std::unordered_map<uint64_t, Dispatch> running_;           // By operation, from when it is submitted.
  Counterparts outwards_;
  std::optional<Finding> left_out_;
  bool has_changed_anything_ = false;
};

}  // namespace hsarr::replay

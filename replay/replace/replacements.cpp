#include "replay/replace/replacements.h"

#include <fmt/core.h>

#include "base/text.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"

namespace hsarr::replay {
namespace {

// Calls visit(offset, word) for each aligned word of a variable that points into its code object.
template <typename Visit>
void for_each_own_pointer(ByteView value, Range code, Visit visit) {
  for_each_word(value, sizeof(uint64_t), [&](uint64_t word, size_t offset) {
    if (code.contains(word)) visit(offset, word);
  });
}

const CodeSymbol* variable_named(const CodeObject& code, const std::string& name) {
  const auto found = std::ranges::find(code.variables(), name, &CodeSymbol::name);
  return found == code.variables().end() ? nullptr : &*found;
}

// HIP fills in only the hidden arguments that a kernel lists.
const KernelArgument* missing_hidden_argument(const Kernel& original, const Kernel& replacement) {
  for (const KernelArgument& needed : replacement.arguments) {
    if (!needed.kind.starts_with("hidden_") || needed.kind == "hidden_none") continue;
    const auto given = std::ranges::find(original.arguments, needed.kind, &KernelArgument::kind);
    if (given == original.arguments.end() || given->offset != needed.offset) return &needed;
  }
  return nullptr;
}

// The packet's sizes are the kernel's fixed ones plus whatever the launch added.
Packet redirected(const Packet& packet, const Kernel& from, const Kernel& to, uint64_t base) {
  const auto resized = [](uint32_t recorded, uint32_t old_part, uint32_t new_part) {
    return recorded - std::min(recorded, old_part) + new_part;
  };
  hsa_kernel_dispatch_packet_t dispatch = packet.dispatch();
  dispatch.kernel_object = base + to.descriptor;
  dispatch.group_segment_size = resized(dispatch.group_segment_size, from.group_segment_size, to.group_segment_size);
  dispatch.private_segment_size =
      resized(dispatch.private_segment_size, from.private_segment_size, to.private_segment_size);
  return Packet(bytes_of(dispatch));
}

}  // namespace

bool Replacements::Counterparts::may_change(ByteView bytes) const { return !by_address_.empty() && !all_zero(bytes); }

Bytes Replacements::Counterparts::translated(uint64_t address, Bytes bytes) const {
  if (!may_change(bytes)) return bytes;
  const Range bounds{by_address_.begin()->first, by_address_.rbegin()->first + by_address_.rbegin()->second.first + 1};
  const size_t skipped = std::min<size_t>(bytes.size(), -address % sizeof(uint64_t));
  for_each_word(ByteView(bytes).subspan(skipped), sizeof(uint64_t), [&](uint64_t word, size_t offset) {
    if (!bounds.contains(word)) return;
    const auto after = by_address_.upper_bound(word);
    const uint64_t into = word - std::prev(after)->first;
    const auto [size, other] = std::prev(after)->second;
    if (into <= size) copy_bytes(bytes_of(other + into), &bytes[skipped + offset]);
  });
  return bytes;
}

void Replacements::look_at_result(Range range, bool streams, const std::function<void(ByteView)>& look) {
  const std::optional<ByteView> streamed = streams ? memory_.stream(range) : std::nullopt;
  if (streamed && !outwards_.may_change(*streamed)) return look(*streamed);
  look(outwards_.translated(range.begin, streamed ? Bytes(streamed->begin(), streamed->end()) : memory_.read(range)));
}

Replacements::Replacements(Context& context, RebuiltMemory& memory) : context_(context), memory_(memory) {
  if (context.request.code_object.empty()) return;
  plan_.emplace(context.request, context.trace);
  context.result.replacement.emplace();
}

void Replacements::loaded(schema::Code::Reader code) {
  if (!plan_ || code.getAgent() == 0) return;
  originals_[code.getAddress()] = std::make_shared<Original>(Original{context_.handles.at("agent", code.getAgent())});
}

void Replacements::forget(Range code) { originals_.erase(code.begin); }

void Replacements::frozen(Range range) {
  const auto found = originals_.find(range.begin);
  const Buffer* code = context_.state.buffer_at(range.begin);
  if (found == originals_.end() || !code || !code->code || code->code->variables().empty()) return;
  Original& original = *found->second;
  const std::vector<const Module*> modules = plan_->modules_for(*code, context_.machine.isa_of(original.agent));
  for (const CodeSymbol& variable : code->code->variables()) {
    const auto has_it = [&](const Module* module) { return module->outline.symbols.contains(variable.name); };
    const auto module = std::ranges::find_if(modules, has_it);
    if (module != modules.end()) change_initialiser(original, *code, variable, **module);
  }
}

void Replacements::change_initialiser(Original& original, const Buffer& code, const CodeSymbol& variable,
                                      const Module& module) {
  const CodeSymbol* own = variable_named(module.code, variable.name);
  const Range range = Range::of(code.range.begin + variable.address, own ? std::min(variable.size, own->size) : 0);
  if (range.empty() || !memory_.holds(range)) return;
  Initialiser initialiser{printable(demangle(variable.name)), range, memory_.read(range),
                          initial_value(module.elf, module.code, {.address = own->address, .size = range.size()})};
  for_each_own_pointer(initialiser.old_value, code.range, [&](size_t offset, uint64_t pointer) {
    original.pointers[range.begin + offset] = pointer;
    copy_bytes(bytes_of(pointer), &initialiser.new_value[offset]);
  });
  if (initialiser.old_value == initialiser.new_value) return;

  if (variable.name.ends_with(".managed")) {
    return leave_out(
        {FindingKind::not_replaced, fmt::format("{} has another initial value in {}, but the host sets that of a "
                                                "managed variable; record the new build",
                                                initialiser.name, context_.request.code_object)});
  }
  has_changed_anything_ = true;
  std::vector<std::string>& names = context_.result.replacement->initialisers;
  if (std::ranges::count(names, initialiser.name) == 0) names.push_back(initialiser.name);
  if (context_.request.runs_originals) return;
  memory_.write(range.begin, initialiser.new_value);
  original.initialisers.push_back(std::move(initialiser));
}

void Replacements::restated(Range range) {
  const auto after = originals_.upper_bound(range.begin);
  if (after == originals_.begin()) return;
  for (const Initialiser& initialiser : std::prev(after)->second->initialisers) {
    const Range part = range & initialiser.range;
    if (part.empty()) continue;
    const auto part_of = [&](ByteView value) {
      return value.subspan(part.begin - initialiser.range.begin, part.size());
    };
    if (std::ranges::equal(memory_.read(part), part_of(initialiser.old_value))) {
      memory_.write(part.begin, part_of(initialiser.new_value));
    } else {
      leave_out({FindingKind::not_replaced,
                 fmt::format("{} has another initial value in {}, but had been changed before this "
                             "trace starts; use the trace of the whole run",
                             initialiser.name, context_.request.code_object)});
    }
  }
}

void Replacements::leave_out(Finding failure) {
  if (!left_out_) left_out_ = std::move(failure);
}

Replacements::Chosen Replacements::choose(const Original& original, const Buffer& code, const Kernel& kernel) {
  const ReplacementPlan::Choice choice = plan_->choose(code, kernel, context_.machine.isa_of(original.agent));
  std::vector<KernelFate>& report = context_.result.replacement->kernels;
  const auto [line, is_new] = lines_.try_emplace({plan_->number_of(code), kernel.descriptor}, report.size());
  if (is_new) {
    report.push_back(
        {kernel.name(), plan_->number_of(code), choice.fate, 0, choice.module ? choice.module->number : 0});
  }
  const auto* missing = choice.fate == Fate::replaced ? missing_hidden_argument(kernel, *choice.kernel) : nullptr;
  if (missing) {
    context_.note(fmt::format("The new {} lists the argument {}, which the recorded launches were not given.",
                              shown_name(kernel.name()), printable(missing->kind)));
  }
  return {choice, line->second};
}

void Replacements::submitted(const ScheduledOperation& operation) {
  if (!plan_ || !operation.dispatch) return;
  const uint64_t kernel_object = operation.packet.dispatch().kernel_object;
  const Kernel* kernel = context_.state.kernel_at(kernel_object);
  const Buffer* code = context_.state.buffer_at(kernel_object);
  if (!kernel || !originals_.contains(code->range.begin)) return;
  const std::shared_ptr<Original>& original = originals_.at(code->range.begin);
  if (!original->kernels.contains(kernel->descriptor)) {
    original->kernels.emplace(kernel->descriptor, choose(*original, *code, *kernel));
  }
  const auto& [choice, line] = original->kernels.at(kernel->descriptor);
  ++context_.result.replacement->kernels[line].dispatches;
  if (choice.fate == Fate::other_signature && !left_out_) {
    leave_out(operation.failure(
        FindingKind::not_replaced,
        fmt::format("{} ran as it was recorded, since the signature of {} in {} is another, which the recorded "
                    "arguments may not suit; record the new build, and compare the two with `hsarr diff`",
                    operation.describe(), shown_name(choice.kernel->name()), context_.request.code_object)));
  }
  if (choice.fate != Fate::replaced) return;

  has_changed_anything_ = true;
  Dispatch& dispatch = running_[operation.number];
  if (context_.request.runs_originals) return;
  LoadedModule& module = load(*original, *code, *choice.module);
  dispatch = {original, &module, redirected(operation.packet, *kernel, *choice.kernel, module.base)};
}

Replacements::LoadedModule& Replacements::load(Original& original, const Buffer& code, const Module& module) {
  const auto [entry, is_new] = original.modules.try_emplace(&module);
  LoadedModule& loaded = entry->second;
  if (!is_new) return loaded;
  Runtime& runtime = context_.runtime;
  Live executable{};
  Live reader{};
  runtime.require(hsa_executable_create_alt, HSA_PROFILE_FULL, 0, nullptr, &executable);
  runtime.require(hsa_code_object_reader_create_from_memory, module.elf.data(), module.elf.size(), &reader);
  if (const uint32_t status = runtime.status_of(hsa_executable_load_agent_code_object, executable, original.agent,
                                                reader, nullptr, nullptr)) {
    throw Error(fmt::format("ROCr cannot load {}: {}; build it for {}", context_.request.code_object,
                            status_name(status), processor_of(context_.machine.isa_of(original.agent))));
  }
  runtime.require(hsa_executable_freeze, executable, nullptr);
  const auto [address, size] = last_loaded_block(runtime.caller(), as_word(executable));
  const Range block = Range::of(address, size);
  memory_.adopt(block);
  loaded.base = address;
  link_variables(original, code, module, block, loaded);
  link_functions(code, module, loaded);
  return loaded;
}

void Replacements::link_variables(const Original& original, const Buffer& code, const Module& module, Range block,
                                  LoadedModule& loaded) {
  for (const CodeSymbol& own : module.code.variables()) {
    const CodeSymbol* theirs = variable_named(*code.code, own.name);
    if (!theirs) continue;
    const Range from = Range::of(code.range.begin + theirs->address, std::min(own.size, theirs->size));
    const Range to = Range::of(block.begin + own.address, from.size());
    if (from.empty() || !memory_.holds(from) || !memory_.holds(to)) continue;
    loaded.inwards.add(from, to.begin);
    outwards_.add(to, from.begin);
    Variable& variable = loaded.variables.emplace_back(Variable{from, to.begin, memory_.read(to)});
    for_each_own_pointer(variable.own_value, block,
                         [&](size_t offset, uint64_t pointer) { variable.pointers[offset] = pointer; });
    for (auto next = original.pointers.lower_bound(from.begin); next != original.pointers.lower_bound(from.end);
         ++next) {
      const size_t offset = next->first - from.begin;
      if (offset + sizeof(uint64_t) <= from.size())
        variable.pointers[offset] = value_at<uint64_t>(variable.own_value, offset);
    }
  }
}

void Replacements::link_functions(const Buffer& code, const Module& module, LoadedModule& loaded) {
  std::map<std::string_view, uint64_t> theirs;
  for (const CodeSymbol& function : code.code->functions()) theirs[function.name] = code.range.begin + function.address;
  for (const CodeSymbol& own : module.code.functions()) {
    const auto found = theirs.find(own.name);
    if (found == theirs.end()) continue;
    loaded.inwards.add(Range::of(found->second, 0), loaded.base + own.address);
    outwards_.add(Range::of(loaded.base + own.address, 0), found->second);
  }
}

// A pointer that is still as the loader set it, as in a table of virtual functions, must lead into the new code.
void Replacements::copy_in(const Original& original, LoadedModule& module) {
  for (Variable& variable : module.variables) {
    const Bytes theirs = memory_.read(variable.original);
    Bytes value = module.inwards.translated(variable.original.begin, theirs);
    for (const auto& [offset, own] : variable.pointers) {
      const auto loaded = original.pointers.find(variable.original.begin + offset);
      if (value_at<uint64_t>(theirs, offset) == (loaded == original.pointers.end() ? 0 : loaded->second)) {
        copy_bytes(bytes_of(own), &value[offset]);
      }
    }
    if (value != variable.own_value) memory_.write(variable.own, value);
    variable.own_value = std::move(value);
  }
}

// Only what changed goes back, since the kernel may also have been given the address of the trace's copy.
void Replacements::copy_out(LoadedModule& module) {
  for (Variable& variable : module.variables) {
    Bytes value = memory_.read(Range::of(variable.own, variable.original.size()));
    if (value == variable.own_value || !memory_.holds(variable.original)) continue;
    Bytes mask(align_up(value.size(), 8) / 8);
    const Bytes before = outwards_.translated(variable.own, variable.own_value);
    const Bytes after = outwards_.translated(variable.own, value);
    for (size_t i = 0; i < value.size(); ++i) mask[i / 8] |= (after[i] != before[i]) << i % 8;
    for (const auto& [offset, own] : variable.pointers) {
      if (mask[offset / 8] != 0) mask[offset / 8] = 0xff;  // The two sides' pointers differ in other bytes too.
    }
    memory_.write(variable.original.begin, after, mask);
    variable.own_value = std::move(value);
  }
}

Packet Replacements::packet_for(const ScheduledOperation& operation) {
  if (!replaces(operation) || context_.request.runs_originals) return operation.packet;
  const Dispatch& replaced = running_.at(operation.number);
  copy_in(*replaced.original, *replaced.module);
  return replaced.packet;
}

void Replacements::finished(const ScheduledOperation& operation) {
  const auto node = running_.extract(operation.number);
  if (node && node.mapped().module) copy_out(*node.mapped().module);
}

void Replacements::note_if_unused() {
  const auto concerns_the_file = [](const KernelFate& kernel) {
    return kernel.fate != Fate::absent && kernel.fate != Fate::namesake;
  };
  if (!plan_) return;
  ReplacementReport& report = *context_.result.replacement;
  report.is_unused = !has_changed_anything_ && std::ranges::none_of(report.kernels, concerns_the_file);
}

}  // namespace hsarr::replay

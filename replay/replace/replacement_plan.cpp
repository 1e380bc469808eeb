#include "replay/replace/replacement_plan.h"

#include <fmt/format.h>

#include "hsa/kernel_names.h"
#include "hsarr/error.h"

namespace hsarr::replay {

ReplacementPlan::ReplacementPlan(const Request& request, TraceReader& trace)
    : request_(request), file_(read_file(request.code_object)) {
  read_originals(trace);
  if (request.in_place_of && *request.in_place_of >= originals_.size()) {
    throw Error(fmt::format("the trace has no code object {}; `hsarr extract` lists them", *request.in_place_of));
  }
}

void ReplacementPlan::read_originals(TraceReader& trace) {
  std::map<uint64_t, std::string> processors;  // By agent.
  std::map<Hash, uint64_t> known;
  uint64_t events = 0;
  for (const Event event : trace.events()) {
    const uint64_t event_number = events++;
    if (event.isStart()) {
      for (const auto agent : event.getStart().getAgents()) {
        processors[agent.getHandle()] = processor_of(view(agent.getIsa()));
      }
    }
    if (!event.isLoadCode()) continue;
    const Bytes elf = trace.read(event.getLoadCode().getFile());
    const auto [entry, is_new] = known.try_emplace(hash_of(elf), originals_.size());
    numbers_[event_number] = entry->second;
    if (!is_new) continue;
    Original& original = originals_.emplace_back(Original{.processor = processors[event.getLoadCode().getAgent()]});
    try {
      original.outline.emplace(elf, CodeObject(elf));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has no names to go by.
    }
  }
}

ReplacementPlan::Target& ReplacementPlan::target_for(const std::string& isa) {
  const auto [entry, is_new] = targets_.try_emplace(isa);
  Target& target = entry->second;
  if (!is_new) return target;
  for (const ByteView elf : code_objects_in(file_, isa)) {
    Module& module = target.modules.emplace_back(target.modules.size(), elf);
    for (const auto& [descriptor, kernel] : module.code.kernels()) module.kernels[kernel.symbol] = &kernel;
    target.module_outlines.push_back(&module.outline);
  }
  for (const Original& original : originals_) {
    const uint64_t number = target.original_outlines.size();
    const bool takes_part =
        original.outline && original.processor == processor_of(isa) && request_.in_place_of.value_or(number) == number;
    target.original_outlines.push_back(takes_part ? &*original.outline : nullptr);
  }
  return target;
}

const std::vector<Partner>& ReplacementPlan::partners_by(const std::string& symbol, Target& target) {
  const auto [entry, is_new] = target.partners.try_emplace(symbol);
  if (is_new) entry->second = pair_by(symbol, target.original_outlines, target.module_outlines);
  return entry->second;
}

// A C++ kernel gets another symbol when its parameters change. A program may also share a name with a library that it
// uses, so the module must look like a new build of the original.
std::optional<ReplacementPlan::Choice> ReplacementPlan::find_other_signature(const CodeOutline& original,
                                                                             const Kernel& kernel, Target& target) {
  if (!target.unpaired_by_name) {
    target.unpaired_by_name.emplace();
    for (const Module& module : target.modules) {
      for (const auto& [descriptor, own] : module.code.kernels()) {
        if (std::ranges::count(partners_by(own.symbol, target), std::optional(module.number), &Partner::module) == 0) {
          target.unpaired_by_name->emplace(bare_name(own.name()), Choice{Fate::other_signature, &module, &own});
        }
      }
    }
  }
  for (auto [next, end] = target.unpaired_by_name->equal_range(bare_name(kernel.name())); next != end; ++next) {
    const CodeOutline& module = next->second.module->outline;
    const auto is_paired_with_it = [&](const auto& entry) { return original.symbols.contains(entry.second.symbol); };
    if (target.modules.size() == 1 || module.kernels == original.kernels ||
        std::ranges::any_of(next->second.module->code.kernels(), is_paired_with_it)) {
      return next->second;
    }
  }
  return std::nullopt;
}

void ReplacementPlan::refuse_to_guess(const Kernel& kernel, const std::vector<Partner>& partners) const {
  std::vector<size_t> numbers;
  for (size_t number = 0; number < partners.size(); ++number) {
    if (partners[number].is_ambiguous) numbers.push_back(number);
  }
  throw Error(fmt::format(
      "the name {} is ambiguous: nothing tells which kernel of it in {} stands for which in the trace (in code object "
      "{}, as `hsarr extract` numbers them); give a file with one kernel of that name, and choose with --in-place-of N",
      shown_name(kernel.name()), request_.code_object, fmt::join(numbers, " or ")));
}

ReplacementPlan::Choice ReplacementPlan::choose(const Buffer& code, const Kernel& kernel, const std::string& isa) {
  Target& target = target_for(isa);
  if (target.modules.empty()) {
    throw Error(fmt::format("{} holds no code object for {}; give an ELF file or an uncompressed offload bundle",
                            request_.code_object, processor_of(isa)));
  }
  const std::vector<Partner>& partners = partners_by(kernel.symbol, target);
  const Partner partner = partners[number_of(code)];
  const CodeOutline* original = target.original_outlines[number_of(code)];
  if (partner.is_ambiguous) refuse_to_guess(kernel, partners);
  if (partner.module && target.modules[*partner.module].kernels.contains(kernel.symbol)) {
    const Module& module = target.modules[*partner.module];
    const Kernel* own = module.kernels.at(kernel.symbol);
    if (module.outline.file == original->file) return {Fate::identical, &module, own};
    return {takes_same_arguments(kernel, *own) ? Fate::replaced : Fate::other_signature, &module, own};
  }
  if (const auto changed = original ? find_other_signature(*original, kernel, target) : std::nullopt) return *changed;
  const auto has_it = [&](const Module& module) { return module.kernels.contains(kernel.symbol); };
  return {std::ranges::any_of(target.modules, has_it) ? Fate::namesake : Fate::absent};
}

std::vector<const ReplacementPlan::Module*> ReplacementPlan::modules_for(const Buffer& code, const std::string& isa) {
  Target& target = target_for(isa);
  const CodeOutline* original = target.original_outlines[number_of(code)];
  std::vector<const Module*> modules;
  if (!original || !code.code) return modules;
  const auto add_partner = [&](const std::string& symbol) {
    const Partner partner = partners_by(symbol, target)[number_of(code)];
    const Module* module = partner.module && !partner.is_ambiguous ? &target.modules[*partner.module] : nullptr;
    if (module && module->outline.file != original->file && std::ranges::count(modules, module) == 0) {
      modules.push_back(module);
    }
  };
  // Unrelated code often has variables of one name, so they go with the kernels if there are any.
  for (const auto& [descriptor, kernel] : code.code->kernels()) add_partner(kernel.symbol);
  if (original->kernels != 0) return modules;
  for (const CodeSymbol& variable : code.code->variables()) add_partner(variable.name);
  return modules;
}

}  // namespace hsarr::replay

#include "replay/replace/pairing.h"

namespace hsarr::replay {
namespace {

struct Pairing {
  std::tuple<bool, bool, size_t> likeness;
  size_t original;
  size_t module;
};

// The likest first.
std::vector<Pairing> possible_pairings(const std::string& symbol, std::span<const CodeOutline* const> originals,
                                       std::span<const CodeOutline* const> modules) {
  std::vector<Pairing> pairings;
  for (size_t i = 0; i < originals.size(); ++i) {
    if (!originals[i] || !originals[i]->symbols.contains(symbol)) continue;
    for (size_t j = 0; j < modules.size(); ++j) {
      if (modules[j]->symbols.contains(symbol)) pairings.push_back({{}, i, j});
    }
  }
  if (pairings.size() == 1) return pairings;
  for (Pairing& pairing : pairings) {
    const CodeOutline &original = *originals[pairing.original], &module = *modules[pairing.module];
    pairing.likeness = {original.file == module.file, original.symbols.at(symbol) == module.symbols.at(symbol),
                        original.likeness_to(module)};
  }
  std::ranges::stable_sort(pairings, std::greater(), &Pairing::likeness);
  return pairings;
}

std::vector<std::tuple<uint32_t, uint32_t, std::string>> explicit_arguments(const Kernel& kernel) {
  std::vector<std::tuple<uint32_t, uint32_t, std::string>> arguments;
  for (const KernelArgument& argument : kernel.arguments) {
    if (!argument.kind.starts_with("hidden_")) arguments.emplace_back(argument.offset, argument.size, argument.kind);
  }
  return arguments;
}

}  // namespace

CodeOutline::CodeOutline(ByteView elf, const CodeObject& code) : file(hash_of(elf)), kernels(code.kernels().size()) {
  uint64_t unread = 2 * elf.size();  // Symbols that overlap must not multiply the work.
  const auto add = [&](const std::string& name, uint64_t address, uint64_t size) {
    const ByteView bytes = code.loaded_bytes(elf, address, std::min(size, unread));
    unread -= bytes.size();
    symbols[name] = hash_of(bytes);
  };
  for (const auto& [descriptor, kernel] : code.kernels()) add(kernel.symbol, kernel.entry, kernel.code_size);
  for (const CodeSymbol& variable : code.variables()) add(variable.name, variable.address, variable.size);
}

size_t CodeOutline::likeness_to(const CodeOutline& other) const {
  if (symbols.size() > other.symbols.size()) return other.likeness_to(*this);
  size_t likeness = 0;
  for (const auto& [name, contents] : symbols) {
    const auto found = other.symbols.find(name);
    if (found != other.symbols.end()) likeness += 1 + (found->second == contents);
  }
  return likeness;
}

Bytes initial_value(ByteView elf, const CodeObject& code, const CodeSymbol& variable) {
  Bytes value(variable.size);
  copy_bytes(code.loaded_bytes(elf, variable.address, variable.size), value.data());
  return value;
}

std::vector<Partner> pair_by(const std::string& symbol, std::span<const CodeOutline* const> originals,
                             std::span<const CodeOutline* const> modules) {
  const auto of_original = [&](const Pairing& pairing) { return originals[pairing.original]->symbols.at(symbol); };
  const auto of_module = [&](const Pairing& pairing) { return modules[pairing.module]->symbols.at(symbol); };
  std::vector<Partner> partners(originals.size());
  std::vector<bool> taken(modules.size());
  const auto is_open = [&](const Pairing& pairing) {
    return !partners[pairing.original].module && !taken[pairing.module];
  };

  const std::vector<Pairing> pairings = possible_pairings(symbol, originals, modules);
  std::vector<Pairing> changes;
  for (auto best = pairings.begin(); best != pairings.end(); ++best) {
    if (!is_open(*best)) continue;
    bool is_ambiguous = false;
    for (auto rival = best + 1; rival != pairings.end() && rival->likeness == best->likeness; ++rival) {
      const bool is_choice = (rival->module == best->module && of_original(*rival) != of_original(*best)) ||
                             (rival->original == best->original && of_module(*rival) != of_module(*best));
      if (!is_choice || !is_open(*rival)) continue;
      is_ambiguous = true;
      if (rival->original != best->original) partners[rival->original] = {rival->module, true};
    }
    partners[best->original] = {best->module, is_ambiguous};
    taken[best->module] = true;
    if (of_original(*best) != of_module(*best)) changes.push_back(*best);
  }
  // Each file that uses a template has a copy of it, and a change to one is a change to all.
  for (const Pairing& change : changes) {
    for (const Pairing& copy : pairings) {
      Partner& partner = partners[copy.original];
      if (!partner.module && of_original(copy) == of_original(change)) partner = partners[change.original];
    }
  }
  return partners;
}

bool takes_same_arguments(const Kernel& original, const Kernel& replacement) {
  const auto is_described = [](const Kernel& kernel) { return kernel.has_metadata && !kernel.hand_written; };
  return !is_described(original) || !is_described(replacement) ||
         explicit_arguments(original) == explicit_arguments(replacement);
}

}  // namespace hsarr::replay

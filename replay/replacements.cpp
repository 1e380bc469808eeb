#include "replay/replacements.h"

#include <fmt/core.h>

#include "hsarr/error.h"

namespace hsarr::replay {

Replacements::Replacements(Context& context, Memory& memory, Engines& engines)
    : context_(context), memory_(memory), engines_(engines) {
  if (!context.request.code_object.empty()) file_ = read_file(context.request.code_object);
}

const std::list<Replacements::Module>& Replacements::modules_for(Live agent) {
  const auto [entry, is_new] = modules_.try_emplace(agent);
  if (!is_new) return entry->second;
  Runtime& runtime = context_.runtime;
  const std::string& path = context_.request.code_object;
  const std::string& isa = context_.machine.isa_of(agent);
  for (const ByteView file : code_objects_in(file_, isa)) {
    Live executable{};
    Live reader{};
    runtime.require(hsa_executable_create_alt, HSA_PROFILE_FULL, 0, nullptr, &executable);
    runtime.require(hsa_code_object_reader_create_from_memory, file.data(), file.size(), &reader);
    if (const uint32_t status =
            runtime.status_of(hsa_executable_load_agent_code_object, executable, agent, reader, nullptr, nullptr)) {
      throw Error(
          fmt::format("ROCr cannot load {}: {}; build it for {}", path, status_name(status), processor_of(isa)));
    }
    runtime.require(hsa_executable_freeze, executable, nullptr);
    const auto [address, size] = last_loaded_block(runtime.caller(), as_word(executable));
    memory_.adopt(Range::of(address, size));
    entry->second.push_back({CodeObject(file), address});
  }
  if (entry->second.empty()) {
    throw Error(fmt::format("{} holds no code object for {}; give an ELF file or an uncompressed offload bundle", path,
                            processor_of(isa)));
  }
  return entry->second;
}

std::optional<Replacements::Match> Replacements::find(const Operation& operation) {
  if (context_.request.code_object.empty()) return std::nullopt;
  const uint64_t kernel_object = operation.packet.dispatch().kernel_object;
  const Kernel* original = context_.state.kernel_at(kernel_object);
  if (!original) return std::nullopt;
  for (const Module& module : modules_for(engines_.agent_of(operation.queue))) {
    for (const auto& [address, kernel] : module.code.kernels()) {
      if (kernel.symbol == original->symbol) {
        return Match{&module, &kernel, context_.state.buffer_at(kernel_object), original};
      }
    }
  }
  return std::nullopt;
}

void Replacements::copy_variables(const Match& match, bool inwards) {
  const auto& originals = match.original->code->variables();
  for (const CodeSymbol& own : match.module->code.variables()) {
    const auto original = std::ranges::find(originals, own.name, &CodeSymbol::name);
    if (original == originals.end()) continue;
    const uint64_t size = std::min(own.size, original->size);
    Range from = Range::of(match.original->range.begin + original->address, size);
    Range to = Range::of(match.module->base + own.address, size);
    if (!inwards) std::swap(from, to);
    if (!memory_.holds(from) || !memory_.holds(to)) continue;
    memory_.write(to.begin, memory_.read(from));
  }
}

Packet Replacements::packet_for(const Operation& operation) {
  const auto match = operation.dispatch ? find(operation) : std::nullopt;
  if (!match) return operation.packet;
  used_ = true;
  copy_variables(*match, true);
  // The packet's sizes are the kernel's fixed ones plus whatever the launch added.
  const auto resized = [](uint32_t recorded, uint32_t old_part, uint32_t new_part) {
    return recorded - std::min(recorded, old_part) + new_part;
  };
  hsa_kernel_dispatch_packet_t dispatch = operation.packet.dispatch();
  dispatch.kernel_object = match->module->base + match->kernel->descriptor;
  dispatch.group_segment_size = resized(dispatch.group_segment_size, match->original_kernel->group_segment_size,
                                        match->kernel->group_segment_size);
  dispatch.private_segment_size = resized(dispatch.private_segment_size, match->original_kernel->private_segment_size,
                                          match->kernel->private_segment_size);
  return Packet(bytes_of(dispatch));
}

void Replacements::finished(const Operation& operation) {
  if (const auto match = operation.dispatch ? find(operation) : std::nullopt) copy_variables(*match, false);
}

void Replacements::require_use() const {
  if (context_.request.code_object.empty() || used_) return;
  throw Error(fmt::format("no kernel of {} has the name of one that the trace dispatches; `hsarr info` lists those",
                          context_.request.code_object));
}

}  // namespace hsarr::replay

#include "replay/memory/executables.h"

#include <fmt/core.h>

#include "base/debug_log.h"
#include "base/text.h"
#include "replay/memory/loadable.h"
#include "replay/memory/placement.h"
#include "replay/runtime/malformed.h"

namespace hsarr::replay {
namespace {

// "xnack+" or "sramecc-", if the code needs it and the GPU has the opposite.
std::string mismatched_feature(const std::string& target, const std::string& isa) {
  for (const std::string_view part : split(target, ":")) {
    std::string opposite(part);
    opposite.back() = part.back() == '+' ? '-' : '+';
    if (isa.find(":" + opposite) != std::string::npos) return printable(part);
  }
  return "";
}

// A runtime that cannot load sound code is too old for it, unless the GPU is in another mode.
Stop load_failure(ByteView file, const std::string& isa, uint32_t status) {
  const CodeObject code(file);
  if (const std::string feature = mismatched_feature(code.target(), isa); !feature.empty()) {
    return unsupported(fmt::format("the trace has code for {}, and this GPU runs as {}; {}", feature, isa,
                                   feature.starts_with("xnack")
                                       ? "leave HSA_XNACK unset, and use a GPU and a driver that allow that mode"
                                       : "use a GPU whose ECC is set that way"));
  }
  return runtime_lacks(fmt::format("this ROCr cannot load a code object of version {} for {} on {} ({})",
                                   code.version(), printable(code.target()), isa, status_name(status)));
}

}  // namespace

void Executables::create(schema::Executable::Reader executable) {
  Live live{};
  runtime_.require(hsa_executable_create_alt, executable.getProfile(), executable.getRounding(), nullptr, &live);
  context_.handles.bind("executable", executable.getHandle(), live);
  executables_[executable.getHandle()];
}

void Executables::define(schema::Variable::Reader variable) {
  const Live executable = context_.handles.at("executable", variable.getExecutable());
  const char* name = variable.getName().cStr();
  if (variable.getAgent() == 0) {
    return runtime_.require(hsa_executable_global_variable_define, executable, name, variable.getAddress());
  }
  runtime_.require(
      variable.getReadOnly() ? hsa_executable_readonly_variable_define : hsa_executable_agent_global_variable_define,
      executable, context_.handles.at("agent", variable.getAgent()), name, variable.getAddress());
}

void Executables::load(schema::Code::Reader code) {
  const Live executable = context_.handles.at("executable", code.getExecutable());
  const Range range = Range::of(code.getAddress(), code.getSize());
  const Live agent = code.getAgent() == 0 ? Live::none : context_.handles.at("agent", code.getAgent());
  memory_.make_room(range);
  Loaded& loaded = executables_[code.getExecutable()].emplace_back(Loaded{range, context_.trace.read(code.getFile())});
  if (require_loadable(loaded.file) > range.size()) throw malformed("gives a code object too small a block");
  runtime_.require(hsa_code_object_reader_create_from_memory, loaded.file.data(), loaded.file.size(), &loaded.reader);

  const Placement placement(range);
  const uint32_t status = agent == Live::none ? runtime_.status_of(hsa_executable_load_program_code_object, executable,
                                                                   loaded.reader, nullptr, nullptr)
                                              : runtime_.status_of(hsa_executable_load_agent_code_object, executable,
                                                                   agent, loaded.reader, nullptr, nullptr);
  if (status != 0) throw load_failure(loaded.file, agent == Live::none ? "" : context_.machine.isa_of(agent), status);
  const auto [address, size] = last_loaded_block(runtime_.caller(), as_word(executable));
  debug_log("replay: {} bytes of code for {:#x} were placed at {:#x}", size, range.begin, address);
  if (address != range.begin) {
    throw unsupported(fmt::format("this runtime did not place code at {:#x}, where the trace needs it", range.begin));
  }
  memory_.adopt(range & Range::of(address, size));
  context_.kernel_names.clear();
}

void Executables::freeze(uint64_t recorded) {
  runtime_.require(hsa_executable_freeze, context_.handles.at("executable", recorded), nullptr);
}

void Executables::destroy(uint64_t recorded) {
  const auto node = executables_.extract(recorded);
  const auto live = context_.handles.find("executable", recorded);
  if (!node || !live) return;
  context_.handles.unbind("executable", recorded);
  context_.handles.unbind_all("symbol");
  runtime_.require(hsa_executable_destroy, *live);
  for (const Loaded& loaded : node.mapped()) {
    memory_.free(loaded.range.begin);
    runtime_.call(hsa_code_object_reader_destroy, loaded.reader);
  }
}

std::vector<Range> Executables::blocks_of(uint64_t recorded) const {
  std::vector<Range> blocks;
  if (const auto found = executables_.find(recorded); found != executables_.end()) {
    for (const Loaded& loaded : found->second) blocks.push_back(loaded.range);
  }
  return blocks;
}

void Executables::destroy_all() {
  while (!executables_.empty()) destroy(executables_.begin()->first);
}

}  // namespace hsarr::replay

#include "tests/isa/machine.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <sstream>

#include "emulator/isa/decode/opcodes.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

using std::to_string;

std::string with_barriers(const Target& target, std::string text) {
  replace_all(text, "BARRIER", isa::is_gfx12(target.gpu) ? "s_barrier_signal -1; s_barrier_wait -1" : "s_barrier");
  return text;
}

RunResult run_assembler(const Target& target, const TemporaryDirectory& folder, std::string text,
                        const Arguments& options) {
  text = with_barriers(target, text);
  std::ranges::replace(text, ';', '\n');
  write_file(folder / "code.s", text);
  return run(Arguments{"llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=" + std::string(hsarr::name_of(target.gpu)),
                       "-mattr=+wavefrontsize" + to_string(target.wave_size) +
                           (isa::is_since_gfx11(target.gpu) ? ",+real-true16" : ""),
                       folder / "code.s"} +
             options);
}

void append_bytes(Code& code, std::span<const std::byte> bytes) { code.insert(code.end(), bytes.begin(), bytes.end()); }

// The code around a snippet, which moves a Snapshot into the registers and back.
struct Frame {
  Code prologue, epilogue;

  explicit Frame(const Target& target) {
    std::string loads, stores;
    const auto at = [](size_t offset) { return "v_add_u32 v5, " + to_string(offset) + ", v4;"; };
    const auto load = [&](size_t offset, const std::string& to) {
      loads += at(offset) + "global_load_dword " + to + ", v5, s[0:1];";
    };
    const auto store = [&](size_t offset, const std::string& from) {
      stores += at(offset) + "global_store_dword v5, " + from + ", s[0:1];";
    };
    for (size_t i = 0; i < std::size(Snapshot{}.vectors); ++i) {
      const std::string v = "v" + to_string(Snapshot::kFirstVector + i),
                        s = "s" + to_string(Snapshot::kFirstScalar + i);
      const size_t row = i * sizeof(Snapshot::Row);
      load(row, v);
      store(row, v);
      load(offsetof(Snapshot, scalars) + row, "v6");
      loads += "v_readfirstlane_b32 " + s + ", v6;";
      stores += "v_mov_b32 v6, " + s + ";";
      store(offsetof(Snapshot, scalars) + row, "v6");
    }
    load(offsetof(Snapshot, lds), "v6");
    load(offsetof(Snapshot, scc), "v7");
    stores += "BARRIER; ds_read_b32 v6, v4; v_mov_b32 v7, s9;";
    store(offsetof(Snapshot, lds), "v6");
    store(offsetof(Snapshot, scc), "v7");

    const auto assemble_for_target = [&](std::string text) {
      if (isa::is_rdna(target.gpu)) replace_all(text, "v_add_u32", "v_add_nc_u32");
      return assemble(target, text);
    };
    prologue =
        assemble_for_target("v_lshlrev_b32 v4, 2, v0;" + loads + "ds_write_b32 v4, v6; BARRIER; s_add_u32 s2, s0, " +
                            to_string(offsetof(Snapshot, global)) + R"(
        s_mov_b32 s3, s1; s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 512; s_mov_b32 s7, 0x30027000
        v_mov_b32 v2, s2; v_mov_b32 v3, s3; v_readfirstlane_b32 s8, v0; v_readfirstlane_b32 s9, v7
        s_load_dwordx4 s[12:15], s[0:1], )" +
                            to_string(sizeof(Snapshot)) + R"(
        s_mov_b64 exec, s[12:13]; s_cmp_lt_u32 s8, s14; s_cselect_b32 s10, 1, 0; s_cmp_lg_u32 s9, 0
        s_mov_b32 vcc_lo, s10; s_mov_b32 vcc_hi, 0; s_cbranch_vccz 0)");
    epilogue = assemble_for_target("s_cselect_b32 s9, 1, 0; s_mov_b64 exec, -1;" + stores + "s_endpgm");
  }

  Code around(const Code& snippet) const {
    Code code = prologue;
    const auto skipped_words = static_cast<uint16_t>(snippet.size() / 4);
    std::memcpy(&code[code.size() - 4], &skipped_words, sizeof skipped_words);
    append_bytes(code, snippet);
    append_bytes(code, epilogue);
    return code;
  }
};

}  // namespace

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
}

std::string Target::name() const { return std::string(hsarr::name_of(gpu)) + "_wave" + to_string(wave_size); }

std::ostream& operator<<(std::ostream& stream, const Target& target) { return stream << target.name(); }

const std::vector<Target>& all_targets() {
  using enum Processor;
  static const std::vector<Target> targets = {{gfx900},  {gfx906},      {gfx908},  {gfx90a},      {gfx942},
                                              {gfx950},  {gfx1030, 32}, {gfx1030}, {gfx1100, 32}, {gfx1102, 32},
                                              {gfx1102}, {gfx1151, 32}, {gfx1151}, {gfx1201, 32}, {gfx1201}};
  return targets;
}

isa::Checks Checking::all() {
  using enum isa::Check;
  return {bounds, uninit, races, barriers, waits, nan, inf};
}

Checking::Checking(isa::Launch& launch, const Machine& machine, isa::Checks checks,
                   std::vector<isa::Allocation> buffers, std::vector<isa::Transfer> before,
                   const std::vector<isa::Transfer>& after)
    : request_{std::move(checks), std::move(buffers), std::move(before)} {
  request_.dispatches[1] = {.kernarg_size = 16, .transfers_before = request_.transfers.size()};
  request_.transfers.insert(request_.transfers.end(), after.begin(), after.end());
  checker_.emplace(request_).start(1, launch, machine);
}

Code assemble(const Target& target, const std::string& text) {
  const TemporaryDirectory folder;
  const RunResult result = run_assembler(target, folder, text, {"-filetype=obj", "-o", folder / "code.o"});
  if (result.status != 0) throw std::runtime_error(result.err);
  const std::string bytes = run({"llvm-objcopy-22", "-O", "binary", "-j", ".text", folder / "code.o", "-"}).out;
  Code code;
  append_bytes(code, std::as_bytes(std::span(bytes)));
  return code;
}

std::vector<Code> assemble_each(const Target& target, const std::vector<std::string>& snippets) {
  std::string text;
  for (size_t i = 0; i < snippets.size(); ++i) text += "snippet" + to_string(i) + ":\n" + snippets[i] + "\n";
  std::istringstream listing(run_assembler(target, TemporaryDirectory(), text, {"--show-encoding"}).out);

  std::vector<Code> codes;
  std::vector<long> counts;
  for (std::string line; std::getline(listing, line);) {
    if (line.starts_with("snippet")) {
      codes.emplace_back();
      counts.push_back(0);
    } else if (size_t at = line.find("encoding: ["); at != std::string::npos) {
      while ((at = line.find("0x", at + 1)) != std::string::npos) {
        codes.back().push_back(static_cast<std::byte>(std::strtoul(&line[at], nullptr, 16)));
      }
      ++counts.back();
    }
  }
  if (codes.size() != snippets.size()) throw std::runtime_error("llvm-mc-22 did not get through the snippets");
  for (size_t i = 0; i < codes.size(); ++i) {
    if (counts[i] != 1 + std::ranges::count(with_barriers(target, snippets[i]), ';')) codes[i].clear();
  }
  return codes;
}

uint64_t Machine::map(std::span<std::byte> bytes, bool writable) {
  const uint64_t address = 0x7f00'0000'0000 + (mappings_.size() << 32);
  map_at({address, bytes.size(), bytes.data(), writable, isa::Grain::coarse, true});
  return address;
}

isa::Launch Machine::load(const Target& target, const Code& code, Descriptor descriptor) {
  if (target.wave_size == 32) descriptor.properties |= 1 << 10;
  Code& image = kernels_.emplace_back(descriptor.entry_offset);
  std::memcpy(image.data(), &descriptor, sizeof descriptor);
  append_bytes(image, code);
  return {.gpu = target.gpu,
          .kernel_object = map(image, false),
          .grid = {target.wave_size, 1, 1},
          .workgroup = {target.wave_size, 1, 1}};
}

std::optional<isa::Mapping> Machine::find(uint64_t address) const {
  for (const isa::Mapping& mapping : mappings_) {
    if (address - mapping.address < mapping.size) return mapping;
  }
  return std::nullopt;
}

isa::Dispatch::State run_to_end(isa::Dispatch& dispatch) {
  using enum isa::Dispatch::State;
  for (;;) {
    if (const auto state = dispatch.run(); state == finished || state == stopped) return state;
  }
}

Snapshot run_snippet(const Target& target, const Code& code, Snapshot start, uint64_t exec, bool one_wave) {
  static std::map<std::string, Frame> frames;
  const Frame& frame = frames.try_emplace(target.name(), target).first->second;
  struct {
    Snapshot snapshot;
    uint64_t exec, threads_in_snippet;
  } arguments{start, exec, one_wave ? 1 : Snapshot::kThreads};

  Machine machine;
  const uint64_t address = machine.map(std::as_writable_bytes(std::span(&arguments, 1)));
  isa::Launch launch = machine.load(target, frame.around(code));
  launch.kernarg_address = address;
  launch.grid[0] = launch.workgroup[0] = Snapshot::kThreads;
  launch.group_segment_size = sizeof start.lds;
  launch.private_segment_size = 64;
  isa::Dispatch dispatch(launch, machine);
  if (run_to_end(dispatch) == isa::Dispatch::State::stopped) {
    throw std::runtime_error("stopped at " + dispatch.stop().place.operation);
  }
  return arguments.snapshot;
}

}  // namespace hsarr::test

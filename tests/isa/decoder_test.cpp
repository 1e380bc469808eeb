// The decoder against LLVM's, and the whole instruction set against random bytes.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstring>
#include <map>
#include <random>
#include <set>
#include <sstream>
#include <unordered_set>

#include "emulator/isa/decode/decode.h"
#include "emulator/isa/decode/inspect.h"
#include "emulator/isa/execute/observer.h"
#include "tests/isa/machine.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

using testing::ElementsAre;

std::string_view without_suffix(std::string_view name) {
  for (const std::string_view suffix : {"_dpp", "_sdwa", "_e32", "_e64"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

bool is_for_graphics(const std::string& line) {
  return line.starts_with("\texp ") || line.starts_with("\texport ") ||
         (line.starts_with("\tv_interp") && line.find("attr") != line.npos) || line.starts_with("\tlds_") ||
         line.starts_with("\tds_param_load") || line.starts_with("\tds_direct_load");
}

// LLVM takes gfx9's encoding of the mixed multiply-adds on any GPU, and the registers of other GPUs in a dual
// operation.
bool is_only_llvms(Processor gpu, const std::string& line) {
  return (isa::is_rdna(gpu) && line.starts_with("\tv_fma_mix") && line.find(": D3A") != line.npos) ||
         (line.starts_with("\tv_dual") && (line.find("src_flat") != line.npos || line.find("src_pops") != line.npos));
}

std::string disassemble(Processor gpu, std::string_view code) {
  const TemporaryDirectory folder;
  const std::string cpu = "--mcpu=" + std::string(hsarr::name_of(gpu)), object = folder / "code.o";
  write_file(folder / "code.bin", code);
  write_file(folder / "code.s", ".incbin \"code.bin\"\n");
  const RunResult assembly = run({"llvm-mc-22", "-triple=amdgcn-amd-amdhsa", cpu, "-filetype=obj", "-I", folder / "",
                                  folder / "code.s", "-o", object});
  const RunResult listing = run({"llvm-objdump-22", "-d", cpu, object});
  EXPECT_EQ(listing.status, 0) << assembly.err << listing.err;
  return listing.out;
}

// Compares each line of llvm-objdump's listing with the decoder's name and length. Gives how many.
size_t compare_with_objdump(Processor gpu, std::string_view code, bool all_must_run) {
  std::istringstream lines(disassemble(gpu, code));
  std::vector<isa::Instruction> steps;
  size_t compared = 0, wrong = 0;
  for (std::string line; std::getline(lines, line) && wrong < 10;) {
    const size_t comment = line.find("// ");
    if (comment == std::string::npos || line[0] != '\t' || line[1] == '.' || line.find("/*") != std::string::npos)
      continue;
    if (is_for_graphics(line) || is_only_llvms(gpu, line)) continue;
    std::array<uint32_t, 8> words{};
    size_t count = 0;
    for (char* next = &line[line.find(':', comment) + 1]; next[0] == ' ' && std::isxdigit(next[1]);) {
      words.at(count++) = std::strtoul(next, &next, 16);
    }
    steps.clear();
    isa::decode(gpu, std::as_bytes(std::span(words)), 0, steps);
    const isa::Instruction& step = steps[0];
    const size_t name_end = line.find(' ');
    const bool agrees =
        step.size == 4 * count && step.name == without_suffix(std::string_view(line).substr(1, name_end - 1));
    if (!agrees || (all_must_run && !step.can_run())) {
      ++wrong;
      ADD_FAILURE() << hsarr::name_of(gpu) << line << "\nis decoded as " << step.name << " of " << +step.size
                    << " bytes";
    }
    ++compared;
  }
  return compared;
}

// Calls `visit` with the GPU and bytes of each code object in a library's offload bundles.
void for_each_code_object(const std::string& library, const std::function<void(Processor, std::string_view)>& visit) {
  const std::string contents = read_file(library);
  const std::string_view magic = "__CLANG_OFFLOAD_BUNDLE__";
  for (size_t start = 0; (start = contents.find(magic, start)) != std::string::npos; ++start) {
    size_t at = start + magic.size();
    const auto next_number = [&] {
      uint64_t number = 0;
      std::memcpy(&number, &contents[std::exchange(at, at + 8)], 8);
      return number;
    };
    for (uint64_t entries = next_number(); entries > 0; --entries) {
      const uint64_t offset = next_number(), size = next_number(), name_size = next_number();
      const auto gpu = emulated_processor(contents.substr(std::exchange(at, at + name_size), name_size));
      if (gpu) visit(*gpu, std::string_view(contents).substr(start + offset, size));
    }
  }
}

// The decoder looks at nothing but an instruction's own bytes, so each is compared once. If it cuts one in the wrong
// place, LLVM disagrees about that one's length. Gives how many there are, with repeats.
size_t compare_library(const std::string& library, const std::vector<Processor>& gpus) {
  const TemporaryDirectory folder;
  std::map<Processor, std::unordered_set<std::string>> distinct;
  size_t count = 0;
  for_each_code_object(library, [&](Processor gpu, std::string_view code_object) {
    if (std::ranges::count(gpus, gpu) == 0) return;
    write_file(folder / "code.co", code_object);
    const std::string text = run({"llvm-objcopy-22", "-O", "binary", "-j", ".text", folder / "code.co", "-"}).out;
    std::vector<isa::Instruction> steps;
    for (size_t at = 0; at < text.size(); at += steps.back().size, ++count) {
      steps.clear();
      isa::decode(gpu, std::as_bytes(std::span(text)).subspan(at), 0, steps);
      distinct[gpu].insert(text.substr(at, steps.back().size));
    }
  });
  for (auto& [gpu, instructions] : distinct) {
    instructions.erase(std::string(4, 0));  // Padding.
    std::string code;
    for (const std::string& instruction : instructions) code += instruction;
    EXPECT_EQ(compare_with_objdump(gpu, code, true), instructions.size()) << hsarr::name_of(gpu);
  }
  return count;
}

TEST(FullDecoder, AgreesWithLlvmOnRocRand) {
  using enum Processor;
  EXPECT_GT(compare_library(ROCRAND_LIBRARY, {gfx900, gfx906, gfx908, gfx90a, gfx1030}), 250'000U);
}

TEST(FullDecoder, AgreesWithLlvmOnRocSparse) {
  EXPECT_GT(compare_library(ROCSPARSE_LIBRARY, {Processor::gfx90a, Processor::gfx1030}), 13'000'000U);
}

TEST(Decoder, HasTheOpcodesThatASweepOfLlvmFinds) {
  const RunResult sweep = run({source("scripts/generate-opcodes")});
  ASSERT_EQ(sweep.status, 0) << sweep.err;
  EXPECT_TRUE(sweep.out == read_file(source("emulator/isa/decode/opcodes.inc")));
}

// A real opcode with random operands, most of them small, so that many are legal.
std::array<uint32_t, 5> random_instruction(Processor gpu, const isa::Opcode& opcode, std::mt19937_64& random) {
  for (;;) {
    uint64_t bits = random();
    for (uint64_t thinning = random() % 4; thinning > 0; --thinning) bits &= random();
    bits |= opcode.bits;
    if (isa::identify(gpu, bits).opcode.name != opcode.name) continue;
    const auto word = [&] { return static_cast<uint32_t>(random()); };
    return {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32), word(), word(), word()};
  }
}

// llvm-objdump-22 crashes on an SDWA selector of 7, and on gfx9 on a literal after eight bytes. It may take any word
// for the start of an instruction.
void spare_llvm(Processor gpu, std::span<uint32_t> words) {
  const auto avoid = [](uint32_t& word, unsigned first, uint32_t mask, uint32_t value) {
    if ((word >> first & mask) == value) word ^= 1U << first;
  };
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if ((words[i] & 0x800001ff) == 0xf9) {
      for (const unsigned selector : {8, 16, 24}) avoid(words[i + 1], selector, 7, 7);
      avoid(words[i + 1], 11, 3, 3);
      avoid(words[i + 1], 0, 0xff, 0xff);
      avoid(words[i], 9, 0xff, 0xff);
    } else if (words[i] >> 30 == 3 && !isa::is_rdna(gpu)) {
      for (const unsigned source : {0, 9, 18}) avoid(words[i + 1], source, 0x1ff, 0xff);
      avoid(words[i + 1], 24, 0xff, 0xff);
    }
  }
}

TEST(Decoder, AgreesWithLlvmOnEveryOpcodeWithRandomOperands) {
  std::mt19937_64 random(1);
  for (const Target& target : all_targets()) {
    if (target.wave_size != 64) continue;
    std::vector<uint32_t> words;
    for (const isa::Opcode& opcode : isa::all_opcodes(target.gpu)) {
      for (int i = 0; i < 8; ++i)
        std::ranges::copy(random_instruction(target.gpu, opcode, random), std::back_inserter(words));
    }
    spare_llvm(target.gpu, words);
    const std::string_view code(reinterpret_cast<const char*>(words.data()), 4 * words.size());
    EXPECT_GT(compare_with_objdump(target.gpu, code, false), 8000U);
  }
}

TEST(Decoder, CoversAnyBytesExactlyAndNeverLooksPastAnInstruction) {
  std::mt19937_64 random(2);
  for (const Target& target : all_targets()) {
    Code code(50'001);
    for (std::byte& byte : code) byte = static_cast<std::byte>(random());
    for (std::span<const std::byte> rest = code; !rest.empty();) {
      std::vector<isa::Instruction> steps, alone;
      isa::decode(target.gpu, rest, 0, steps);
      const size_t size = steps.back().size;
      ASSERT_TRUE(size > 0 && size <= rest.size() && (size % 4 == 0 || size == rest.size()));
      isa::decode(target.gpu, rest.first(size), 0, alone);
      ASSERT_EQ(alone.size(), steps.size());
      ASSERT_EQ(alone[0].name, steps[0].name);
      ASSERT_EQ(alone[0].execute, steps[0].execute);
      rest = rest.subspan(size);
    }
  }
}

TEST(RandomCode, ReachesNothingButMappedMemory) {
  constexpr uint32_t kGuard = 0x5a5a5a5a;
  constexpr size_t kWords = 1024;
  std::mt19937_64 random(3);
  for (const Target& target : all_targets()) {
    const Code end = assemble(target, "s_endpgm");
    const std::vector<isa::Opcode> opcodes = isa::all_opcodes(target.gpu);
    size_t finished = 0;
    for (const isa::Opcode& last : opcodes) {
      Code code;
      for (const isa::Opcode& opcode : {opcodes[random() % opcodes.size()], opcodes[random() % opcodes.size()], last}) {
        const auto words = random_instruction(target.gpu, opcode, random);
        const auto bytes = std::as_bytes(std::span(words));
        std::vector<isa::Instruction> steps;
        isa::decode(target.gpu, bytes, 0, steps);
        code.insert(code.end(), bytes.begin(), bytes.begin() + steps.back().size);
      }
      code.insert(code.end(), end.begin(), end.end());

      // Registers start as zero, so that is where the memory is.
      std::vector<uint32_t> memory(3 * kWords, kGuard);
      Machine machine;
      machine.map_at({0, 4 * kWords, reinterpret_cast<std::byte*>(&memory[kWords])});
      isa::Launch launch = machine.load(target, code);
      launch.grid[0] = launch.workgroup[0] = 1 + random() % 400;
      launch.group_segment_size = launch.private_segment_size = random() % 100;
      const bool is_observed = random() % 2 == 0;
      const Checking checking(launch, machine, is_observed ? Checking::all() : isa::Checks(), {{0, 4 * kWords}});
      isa::AccessLog accesses;
      if (is_observed) launch.observations.push_back(accesses.observation());
      finished += isa::Dispatch(launch, machine).run() == isa::Dispatch::State::finished;
      ASSERT_EQ(
          std::count(&memory[0], &memory[kWords], kGuard) + std::count(&memory[2 * kWords], &memory.back() + 1, kGuard),
          2 * kWords);
    }
    EXPECT_GT(finished, opcodes.size() / 4) << target;
  }
}

// Says which registers each step changes though its dataflow does not list them, and which of those that it does not
// list make a difference to its arithmetic.
struct DataflowAuditor : isa::Observer {
  using State = std::vector<uint32_t>;
  static constexpr unsigned kVectors = 512, kLanes = 2;

  explicit DataflowAuditor(std::set<std::string>& faults) : faults(faults) {}

  static void for_each_register(const isa::Gang& gang, auto visit) {
    for (uint16_t index = 0; index < kVectors; ++index)
      visit(isa::Registers{index, 1, true}, std::span(gang.row(index), kLanes));
    for (uint16_t index = 0; index < isa::kDiscard; ++index)
      visit(isa::Registers{index, 1}, std::span(&gang.waves[0].scalars.at(index), 1));
    uint32_t scc = gang.waves[0].scc;
    visit(isa::Registers{isa::kScc, 1}, std::span(&scc, 1));
    gang.waves[0].scc = (scc & 1) != 0;
  }
  static bool lists(const isa::RegisterList& list, const isa::Registers& one) {
    return std::ranges::any_of(list, [&](const isa::Registers& listed) { return listed.overlaps(one); });
  }
  static bool is_implicit(const isa::Registers& one) {
    return !one.is_vector && (one.first == isa::kM0 || one.first / 2 == isa::kExec / 2);
  }
  static State state_of(const isa::Gang& gang, const isa::RegisterList* only = nullptr) {
    State state;
    for_each_register(gang, [&](const isa::Registers& one, std::span<uint32_t> words) {
      if (!only || lists(*only, one)) state.insert(state.end(), words.begin(), words.end());
    });
    return state;
  }
  void scramble(const isa::Gang& gang, auto is_spared) {
    for_each_register(gang, [&](const isa::Registers& one, std::span<uint32_t> words) {
      if (!is_implicit(one) && !is_spared(one))
        std::ranges::generate(words, [&] { return state = state * 1664525 + 1013904223; });
    });
  }

  void before(const isa::Step& step) override {
    const bool is_arithmetic = step.flow.unit == isa::Dataflow::Unit::arithmetic;
    if (is_arithmetic) scramble(step.gang, [](const isa::Registers&) { return false; });
    earlier = state_of(step.gang);
  }

  void after(const isa::Step& step) override {
    const State results = state_of(step.gang, &step.flow.writes);
    auto old = earlier.begin();
    for_each_register(step.gang, [&](const isa::Registers& one, std::span<uint32_t> words) {
      if (!std::equal(words.begin(), words.end(), old) && !lists(step.flow.writes, one) && !is_implicit(one))
        faults.insert(fmt::format("{} ({:#x}) writes", step.in.name, step.in.bits));
      std::copy_n(old, words.size(), words.begin());
      old += std::ssize(words);
    });
    const bool has_replaced_other_lanes = (step.flow.crosses_lanes || step.in.flag_result) &&
                                          std::ranges::any_of(step.flow.writes, [&](const isa::Registers& one) {
                                            return one.is_vector && lists(step.flow.reads, one);
                                          });
    if (step.flow.unit != isa::Dataflow::Unit::arithmetic || step.in.operation->has(isa::kRelativeSource) ||
        (has_replaced_other_lanes && !step.in.operation->has(isa::kMatrix)))
      return;
    scramble(step.gang,
             [&](const isa::Registers& one) { return lists(step.flow.reads, one) || lists(step.flow.writes, one); });
    isa::Gang again = step.gang;
    again.observers = nullptr;
    again.copy_exec();
    step.in.execute(step.in, again);
    if (state_of(step.gang, &step.flow.writes) != results)
      faults.insert(fmt::format("{} ({:#x}) reads", step.in.name, step.in.bits));
  }

  std::set<std::string>& faults;
  State earlier;
  uint32_t state = 1;
};

TEST(FullDataflow, ListsEveryRegisterThatAnInstructionUses) {
  std::mt19937_64 random(4);
  for (const Target& target : {Target{Processor::gfx950}, Target{Processor::gfx1030}, Target{Processor::gfx1100, 32},
                               Target{Processor::gfx1201}}) {
    const Code end = assemble(target, "s_endpgm");
    std::set<std::string> faults;
    for (const isa::Opcode& opcode : isa::all_opcodes(target.gpu)) {
      if (!opcode.operation || opcode.name.starts_with("image_")) continue;
      const auto words = random_instruction(target.gpu, opcode, random);
      std::vector<isa::Instruction> steps;
      isa::decode(target.gpu, std::as_bytes(std::span(words)), 0, steps);
      Code code(steps.back().size);
      std::memcpy(code.data(), words.data(), code.size());
      code.insert(code.end(), end.begin(), end.end());
      std::vector<uint32_t> memory(1 << 12, 0x12345678);
      Machine machine;
      machine.map_at({0, 4 * memory.size(), reinterpret_cast<std::byte*>(memory.data())});
      Descriptor every_register;
      every_register.resources1 |= 0x3f;
      isa::Launch launch = machine.load(target, code, every_register);
      launch.observations = {
          {.make_observer = [&](const isa::Workgroup&) { return std::make_unique<DataflowAuditor>(faults); }}};
      isa::Dispatch(launch, machine).run();
    }
    EXPECT_THAT(faults, testing::IsEmpty()) << target;
  }
}

TEST(Inspect, CountsInstructionsAndNamesThoseThatCannotRun) {
  const Code code =
      assemble({}, "v_mov_b32 v0, 1234; s_rfe_b64 s[0:1]; v_pk_add_f16 v0, v0, v0; s_rfe_b64 s[2:3]; .long -1");
  const isa::CodeSummary summary = isa::inspect(Processor::gfx90a, code);
  EXPECT_EQ(summary.instructions, 5U);
  EXPECT_THAT(summary.cannot_run, ElementsAre("s_rfe_b64", "unknown instruction"));
}

TEST(Inspect, KnowsGpusByAnyOfTheirNames) {
  EXPECT_EQ(emulated_processor("gfx1100"), Processor::gfx1100);
  EXPECT_EQ(emulated_processor("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"), Processor::gfx90a);
  EXPECT_EQ(emulated_processor("gfx803"), std::nullopt);
}

}  // namespace
}  // namespace hsarr::test

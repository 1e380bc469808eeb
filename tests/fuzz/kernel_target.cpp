// The decoder and the executor. Each mapping is a heap block of its own, so AddressSanitizer sees any access that
// escapes the GPU's page table.

#include "emulator/isa/decode/inspect.h"
#include "emulator/isa/execute/dispatch.h"
#include "emulator/observers/accesses.h"
#include "emulator/observers/checker.h"
#include "emulator/settings.h"
#include "format/trace_reader.h"
#include "hsa/code_object.h"
#include "tests/fuzz/targets.h"

namespace hsarr::fuzz {
namespace {

// The start of an input. The machine code follows.
struct KernelHeader {
  uint8_t gpu = 0;
  uint8_t tracking = 0;
  uint8_t workgroup = 64;
  uint8_t workgroups = 1;
  uint16_t group_segment_size = 1024;
  uint16_t private_segment_size = 64;
  std::array<uint8_t, 64> descriptor{};
};

constexpr uint64_t kDescriptorAddress = 0x7000'0000'0000;
constexpr uint64_t kCodeAddress = kDescriptorAddress + 256;
constexpr uint64_t kKernargAddress = 0x6000'0000'0000;
constexpr uint64_t kDataAddress = 0;  // Where the registers of random code mostly point.
constexpr int kTurns = 2;

class HeapMemory : public isa::AddressSpace {
 public:
  void add(uint64_t address, ByteView bytes, bool writable) {
    Bytes& block = blocks_.emplace_back(bytes.begin(), bytes.end());
    mappings_.push_back({address, block.size(), reinterpret_cast<std::byte*>(block.data()), writable,
                         isa::Grain::coarse, /*is_exclusive=*/true});
  }

  std::optional<isa::Mapping> find(uint64_t address) const override {
    const auto found = std::ranges::find_if(mappings_, [&](auto& each) { return address - each.address < each.size; });
    return found == mappings_.end() ? std::nullopt : std::optional(*found);
  }

 private:
  std::vector<Bytes> blocks_;
  std::vector<isa::Mapping> mappings_;
};

}  // namespace

void run_kernel(ByteView input) {
  if (input.size() < sizeof(KernelHeader)) return;
  auto header = value_at<KernelHeader>(input);
  const ByteView code = input.subspan(sizeof header);
  const auto gpu = static_cast<Processor>(header.gpu % emulated_names().size());
  isa::inspect(gpu, std::as_bytes(code));

  std::ranges::copy(bytes_of(kCodeAddress - kDescriptorAddress), &header.descriptor[16]);
  Bytes text(header.descriptor.begin(), header.descriptor.end());
  text.resize(kCodeAddress - kDescriptorAddress);
  append(text, code);
  text.resize(align_up(text.size(), kPageSize));
  Bytes kernargs;
  while (kernargs.size() < kPageSize) append(kernargs, bytes_of(kernargs.size() % 256 + 64));
  HeapMemory memory;
  memory.add(kDescriptorAddress, text, false);
  memory.add(kKernargAddress, kernargs, true);
  memory.add(kDataAddress, kernargs, true);
  memory.add(kDataAddress + kPageSize, Bytes(kPageSize, 0x3f), true);

  isa::AccessLog accesses;
  isa::CheckRequest request{.allocations = {{kKernargAddress, kPageSize}, {kDataAddress, 1000}},
                            .transfers = {{isa::Transfer::Kind::fresh, {kDataAddress, 1000}}},
                            .dispatches = {{1, {.kernarg_size = 64, .transfers_before = 1}}}};
  for (size_t check = 0; check < isa::kCheckNames.size(); ++check) {
    if ((header.tracking >> (check + 1) & 1) != 0) request.checks.insert(static_cast<isa::Check>(check));
  }
  isa::Checker checker(request);
  isa::Launch launch{.gpu = gpu,
                     .kernel_object = kDescriptorAddress,
                     .kernarg_address = kKernargAddress,
                     .grid = {header.workgroup * (header.workgroups % 8U), 1, 1},
                     .workgroup = {header.workgroup, 1, 1},
                     .group_segment_size = header.group_segment_size,
                     .private_segment_size = header.private_segment_size % 1024U,
                     .packet_address = kKernargAddress,
                     .queue_address = kKernargAddress,
                     .interrupt = [](uint32_t) {}};
  if ((header.tracking & 1) != 0) launch.observations.push_back(accesses.observation());
  checker.start(1, launch, memory);
  isa::Dispatch dispatch(launch, memory);
  for (int turn = 0; turn < kTurns && dispatch.run() == isa::Dispatch::State::running;) ++turn;
  dispatch.waves();
  checker.end(1);
  accesses.accesses();
}

std::vector<Bytes> kernels_in(const std::filesystem::path& trace) {
  std::vector<Bytes> seeds;
  TraceReader reader(trace);
  for (const Event event : reader.events()) {
    if (!event.isLoadCode()) continue;
    const Bytes elf = reader.read(event.getLoadCode().getFile());
    const CodeObject code(elf);
    for (const auto& [address, kernel] : code.kernels()) {
      KernelHeader header{.gpu = static_cast<uint8_t>(emulated_processor(code.target()).value())};
      std::ranges::copy(code.loaded_bytes(elf, address, header.descriptor.size()), header.descriptor.begin());
      append(seeds.emplace_back(), bytes_of(header));
      append(seeds.back(), code.loaded_bytes(elf, kernel.entry, std::min(kernel.code_size, 2 * kKiB)));
    }
  }
  return seeds;
}

}  // namespace hsarr::fuzz

// Scalar loads, stores and atomics, by address or through a buffer descriptor.

#include <utility>

#include "emulator/isa/execute/ledger.h"
#include "emulator/isa/execute/memory_view.h"
#include "emulator/isa/execute/observer.h"
#include "emulator/isa/execute/turn.h"
#include "emulator/isa/execute/wait_detector.h"
#include "emulator/isa/ops/memory/atomics.h"
#include "emulator/isa/ops/memory/buffer.h"

namespace hsarr::isa {
namespace {

struct ScalarTarget {
  u64 address;
  u64 size;  // How many of the instruction's bytes are in range.
};

// Each part of an address is aligned, to a dword at most, before they are added in 64 bits.
u64 aligned(u64 part, u64 size) { return part & -std::min<u64>(size, 4); }

u64 scalar_offset(const Instruction& in, const Wave& wave, u64 size) {
  return aligned(wave.read<u32>(in.sources[2]), size) + aligned(in.immediate, size);
}

ScalarTarget by_address(const Instruction& in, const Wave& wave, u64 size) {
  return {aligned(wave.get<u64>(in.base.index), size) + scalar_offset(in, wave, size), size};
}

// A dword is in range if its first byte is.
ScalarTarget by_descriptor(const Instruction& in, const Wave& wave, u64 size) {
  const BufferDescriptor buffer(in.gpu, wave, in.base.index);
  const u64 offset = scalar_offset(in, wave, size);
  const u64 end = align_up(u64{buffer.records} * std::max(buffer.stride, 1U), std::min<u64>(size, 4));
  return {aligned(buffer.base, size) + offset, std::min(size, end - std::min(end, offset))};
}

unsigned first_lane_of(const Gang& gang, const Wave& wave) { return (&wave - gang.waves.data()) * gang.wave_size; }

[[gnu::noinline]] void show_scalar_access(const Instruction& in, const Gang& gang, const Wave& wave, u64 address,
                                          AccessKind kind) {
  kind.is_coherent = in.coherent;
  kind.first_register = in.result.index;
  if (kind.size != 0) gang.observers->show_access(gang, first_lane_of(gang, wave), address, false, kind);
}

void note_scalar_poll(const Gang& gang, ScalarTarget target) {
  gang.turn->note_poll(target.address);
  if (gang.turn->wait_detector) gang.turn->wait_detector->note_read(gang, {target.address, target.size});
}

template <auto Locate, u64 kSize>
void load_scalars(const Instruction& in, Gang& gang) {
  constexpr unsigned kDwords = (kSize + 3) / 4;
  if (in.coherent) {
    gang.turn->wait_for_earlier_turns();
    note_scalar_poll(gang, Locate(in, gang.waves[0], kSize));
  }
  std::optional<u64> noted;
  for (Wave& wave : gang.waves) {
    const auto [address, size] = Locate(in, wave, kSize);
    if (gang.observers) show_scalar_access(in, gang, wave, address, {.size = size, .reads = true});
    if (gang.ledger && std::exchange(noted, address) != address) gang.ledger->note_load({address, size});
    const auto registers = std::as_writable_bytes(std::span<u32, kDwords>(&wave.scalars[in.result.index], kDwords));
    if (const std::byte* host = size == kSize ? gang.memory->find(address, kSize, Intent::read) : nullptr) {
      std::memcpy(registers.data(), host, kSize);
    } else {
      std::ranges::fill(registers, std::byte{0});
      gang.memory->read(address, registers.first(size), gang.first_thread + first_lane_of(gang, wave));
    }
    if constexpr (kSize < 4) {
      u32& word = wave.scalars[in.result.index];
      word = in.operation->shape.is_signed ? signed_field(word, 0, 8 * kSize) : field(word, 0, 8 * kSize);
    }
  }
}

template <auto Locate, u8 kSize>
Semantics scalar_load(bool is_signed = false) {
  return {.execute = load_scalars<Locate, kSize>, .traits = kKnowsShorthand, .shape = {kSize, is_signed}};
}

template <auto Locate>
void store_scalars(const Instruction& in, Gang& gang) {
  if (in.coherent) gang.turn->wait_for_earlier_turns();
  gang.turn->note_change();
  for (const Wave& wave : gang.waves) {
    const auto [address, size] = Locate(in, wave, in.operation->shape.bytes);
    if (gang.observers) show_scalar_access(in, gang, wave, address, {.size = size, .writes = true});
    const auto registers = std::as_bytes(std::span(wave.scalars).subspan(in.result.index));
    gang.memory->write(address, registers.first(size), gang.first_thread + first_lane_of(gang, wave));
  }
}

template <auto Locate>
void update_by_scalars(const Instruction& in, Gang& gang) {
  const unsigned bytes = in.operation->shape.bytes, data = in.result.index;
  for (Wave& wave : gang.waves) {
    const auto [address, size] = Locate(in, wave, bytes);
    const auto value = [&](unsigned index) { return wave.get<u64>(index) & low_bits(8 * bytes); };
    note_scalar_poll(gang, {address, size});
    const u64 old = update(gang, first_lane_of(gang, wave), size == bytes ? address : kNowhere, *in.operation,
                           value(data), value(data + bytes / 4));
    if (in.returns) bytes == 8 ? wave.set(data, old) : wave.set<u32>(data, old);
  }
}

template <auto Locate>
void add_scalar_accesses(SemanticsTable& table, const std::string& prefix) {
  table.add("*_load_u8", prefix, scalar_load<Locate, 1>());
  table.add("*_load_i8", prefix, scalar_load<Locate, 1>(true));
  table.add("*_load_u16", prefix, scalar_load<Locate, 2>());
  table.add("*_load_i16", prefix, scalar_load<Locate, 2>(true));
  table.add("*_load_dword *_load_b32", prefix, scalar_load<Locate, 4>());
  table.add("*_load_dwordx2 *_load_b64", prefix, scalar_load<Locate, 8>());
  table.add("*_load_b96", prefix, scalar_load<Locate, 12>());
  table.add("*_load_dwordx4 *_load_b128", prefix, scalar_load<Locate, 16>());
  table.add("*_load_dwordx8 *_load_b256", prefix, scalar_load<Locate, 32>());
  table.add("*_load_dwordx16 *_load_b512", prefix, scalar_load<Locate, 64>());
  table.add("*_store_dword", prefix, {.execute = store_scalars<Locate>, .traits = kStores, .shape = {4}});
  table.add("*_store_dwordx2", prefix, {.execute = store_scalars<Locate>, .traits = kStores, .shape = {8}});
  table.add("*_store_dwordx4", prefix, {.execute = store_scalars<Locate>, .traits = kStores, .shape = {16}});
  add_atomics(table, prefix, update_by_scalars<Locate>);
}

}  // namespace

void add_scalar_memory_operations(SemanticsTable& table) {
  add_scalar_accesses<by_address>(table, "s");
  add_scalar_accesses<by_descriptor>(table, "s_buffer");
}

}  // namespace hsarr::isa

// Makes any ROCr look like the newest, for LD_PRELOAD and HSA_TOOLS_LIB together. Tools that load after it get an AMD
// table of the newest layout, whose new functions it builds on the old, and with one more function that no release has.
// It also makes every queue with hsa_amd_queue_create, as the newest HIP does.
//
// NEWER_RUNTIME=next_major raises the table's version, and NEWER_RUNTIME=no_soft_queues makes those fail.
#define AMD_INTERNAL_BUILD
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_api_trace.h>
#include <sys/mman.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "tests/programs/hsa/newer_api.h"

using namespace hsarr::programs;

namespace {

constexpr size_t kSlots = 94;
constexpr hsa_status_t kSuccess = HSA_STATUS_SUCCESS, kInvalid = HSA_STATUS_ERROR_INVALID_ARGUMENT;

struct Table {
  ApiTableVersion version;
  std::array<void*, kSlots> slots;
};
Table table;     // The one that later tools change.
Table original;  // The runtime's own functions, in the same places.
CoreApiTable core;

template <class... Arguments>
hsa_status_t call(const Table& through, size_t slot, Arguments... values) {
  return reinterpret_cast<hsa_status_t (*)(Arguments...)>(through.slots[slot])(values...);
}

// The runtime's exported functions go on calling through its own table, whose entries become these.
using Word = uint64_t;
using StackWords = std::array<Word, 8>;
template <size_t slot>
Word forward(Word a, Word b, Word c, Word d, Word e, Word f, StackWords rest) {
  return reinterpret_cast<decltype(&forward<slot>)>(table.slots[slot])(a, b, c, d, e, f, rest);
}
template <size_t... slots>
std::array<void*, kSlots> forwarders(std::index_sequence<slots...>) {
  return {reinterpret_cast<void*>(&forward<slots>)...};
}

hsa_status_t create_queue(hsa_agent_t agent, QueueDesc& desc) {
  desc.queue = nullptr;
  if (desc.version != 1) return kInvalid;
  if (desc.flags & kRingInVram) std::puts("runtime: a ring in VRAM");
  const hsa_status_t status =
      core.hsa_queue_create_fn(agent, desc.queue_size_bytes / 64, desc.type, desc.callback, desc.callback_data,
                               desc.private_segment_size, UINT32_MAX, &desc.queue);
  if (status != kSuccess) return status;
  if (desc.priority != HSA_AMD_QUEUE_PRIORITY_NORMAL) call(original, 39, desc.queue, desc.priority);
  return desc.cu_mask ? call(original, 10, desc.queue, desc.cu_mask_count, desc.cu_mask) : kSuccess;
}

hsa_status_t create_queues(hsa_agent_t agent, QueueDesc* descs, uint32_t count) {
  hsa_status_t first = kSuccess;
  for (uint32_t i = 0; i < count; ++i) {
    if (const hsa_status_t status = create_queue(agent, descs[i]); first == kSuccess) first = status;
  }
  return first;
}

hsa_status_t create_signals(SignalDesc* descs, uint32_t count) {
  hsa_status_t result = kSuccess;
  for (SignalDesc* desc = descs; desc != descs + count; ++desc) {
    desc->signal = {};
    if (desc->version != 1 || call(original, 33, desc->initial_value, desc->num_consumers, desc->consumers,
                                   desc->attributes, &desc->signal) != kSuccess) {
      result = kInvalid;
    }
  }
  return result;
}

hsa_status_t queue_info(hsa_queue_t* queue, uint32_t attribute, void* value) {
  if (attribute != kDoorbellId) return kInvalid;
  *static_cast<int64_t*>(value) = reinterpret_cast<amd_signal_t*>(queue->doorbell_signal.handle)->value;
  return kSuccess;
}

// Stands for an engine: does `work` on a thread once the signals are 0, and then decrements `done`.
template <class Work>
void run_after(uint32_t count, const hsa_signal_t* signals, hsa_signal_t done, const Work& work) {
  std::thread([=, awaited = std::vector(signals, signals + count)] {
    for (const hsa_signal_t signal : awaited) {
      while (core.hsa_signal_load_scacquire_fn(signal) != 0) std::this_thread::yield();
    }
    work();
    core.hsa_signal_subtract_screlease_fn(done, 1);
  }).detach();
}

struct Move {
  char* to;
  char* from;
  size_t size;
};

template <class Item>
Item item(const void* list, size_t index) {
  return static_cast<const Item*>(list)[index];
}

std::vector<Move> moves_of(const CopyOp& op) {
  char* const from = static_cast<char*>(const_cast<void*>(op.src));
  const void* sizes = reinterpret_cast<const void*>(op.size);
  if (op.num_entries == 0) return {{static_cast<char*>(op.dst), from, op.size}};
  std::vector<Move> moves;
  for (size_t i = 0; i < op.num_entries; ++i) {
    if (op.type == CopyType::broadcast) {
      moves.push_back({item<char*>(op.dst, i), from, op.size});
    } else if (op.type != CopyType::rect) {
      moves.push_back({item<char*>(op.dst, i), item<char*>(from, i), item<size_t>(sizes, i)});
    } else {
      const auto box = item<hsa_dim3_t>(sizes, i);
      for (uint32_t row = 0; row < box.y * box.z; ++row) {
        const auto start = [&](RectEnd end) {
          return static_cast<char*>(end.pitched_ptr.base) + end.offset.x +
                 (end.offset.y + row % box.y) * end.pitched_ptr.pitch +
                 (end.offset.z + row / box.y) * end.pitched_ptr.slice;
        };
        moves.push_back({start(item<RectEnd>(op.dst, i)), start(item<RectEnd>(from, i)), box.x});
      }
    }
  }
  return moves;
}

void carry_out(CopyType type, Move move) {
  const auto copy = core.hsa_memory_copy_fn;
  if (type == CopyType::indirect_src || type == CopyType::indirect_srcdst) copy(&move.from, move.from, sizeof(void*));
  if (type == CopyType::indirect_dst || type == CopyType::indirect_srcdst) copy(&move.to, move.to, sizeof(void*));
  std::vector<char> kept(type == CopyType::swap ? move.size : 0);
  if (!kept.empty()) copy(kept.data(), move.to, move.size);
  copy(move.to, move.from, move.size);
  if (!kept.empty()) copy(move.from, kept.data(), move.size);
}

hsa_status_t batch_copy(const CopyOp* ops, uint32_t count, uint32_t signal_count, const hsa_signal_t* signals) {
  for (uint32_t i = 0; i < count; ++i) {
    if (ops[i].version != 1 || ops[i].reserved != 0) return kInvalid;
  }
  for (const CopyOp* op = ops; op != ops + count; ++op) {
    if (op->size == 0) continue;
    run_after(signal_count, signals, op->completion_signal, [type = op->type, moves = moves_of(*op)] {
      for (const Move& move : moves) carry_out(type, move);
    });
  }
  return kSuccess;
}

hsa_status_t discard(void** ranges, size_t* sizes, uint32_t count, uint32_t signal_count, const hsa_signal_t* signals,
                     hsa_signal_t done) {
  run_after(signal_count, signals, done,
            [starts = std::vector(ranges, ranges + count), lengths = std::vector(sizes, sizes + count)] {
              for (size_t i = 0; i < starts.size(); ++i) madvise(starts[i], lengths[i], MADV_DONTNEED);
            });
  return kSuccess;
}

hsa_status_t discard_and_prefetch(void** ranges, size_t* sizes, uint32_t count, const hsa_agent_t*, uint32_t,
                                  uint32_t signal_count, const hsa_signal_t* signals, hsa_signal_t done) {
  return discard(ranges, sizes, count, signal_count, signals, done);
}

hsa_status_t reserve(void** address, size_t size, uint64_t, uint64_t, uint64_t flags) {
  if (flags != kNoRegister) return kInvalid;
  *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return kSuccess;
}

hsa_status_t free_reservation(void* address, size_t size) { return munmap(address, size) == 0 ? kSuccess : kInvalid; }

hsa_status_t succeed() { return kSuccess; }
hsa_status_t refuse() { return HSA_STATUS_ERROR_OUT_OF_RESOURCES; }

double weigh(int a, int b, int c, int d, int e, int f, int g, double h) {
  return a + 10.0 * (b + 10 * (c + 10 * (d + 10 * (e + 10 * (f + 10 * g))))) + h;
}

template <class Function>
void provide(size_t slot, Function* function) {
  table.slots[slot] = reinterpret_cast<void*>(function);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

bool OnLoad(HsaApiTable* tables, uint64_t, uint64_t, const char* const*) {
  const std::string_view oddity = std::getenv("NEWER_RUNTIME") ? std::getenv("NEWER_RUNTIME") : "";
  core = *tables->core_;
  if (oddity == "no_soft_queues")
    reinterpret_cast<void*&>(tables->core_->hsa_soft_queue_create_fn) = reinterpret_cast<void*>(refuse);

  auto& own = *reinterpret_cast<Table*>(tables->amd_ext_);
  const size_t count = (own.version.minor_id - sizeof own.version) / sizeof(void*);
  const auto forwarding = forwarders(std::make_index_sequence<kSlots>());
  original.slots.fill(reinterpret_cast<void*>(refuse));
  for (size_t i = 0; i < count; ++i) {
    // ROCr 5.2 lacks two functions after its 16th, and three after its 47th.
    const size_t slot = count >= 55 ? i : i + (i >= 16 ? 2 : 0) + (i >= 47 ? 3 : 0);
    original.slots[slot] = std::exchange(own.slots[i], forwarding[slot]);
  }
  table = {{oddity == "next_major" ? 3U : 2U, sizeof table, 0, 0}, original.slots};
  provide(56, free_reservation);
  provide(68, queue_info);
  provide(69, reserve);
  provide(78, batch_copy);
  provide(80, discard);
  for (const size_t slot : {81, 82, 83, 87, 88}) provide(slot, succeed);
  provide(86, create_queues);
  provide(91, discard_and_prefetch);
  provide(92, create_signals);
  provide(93, weigh);
  tables->amd_ext_ = reinterpret_cast<AmdExtTable*>(&table);
  return true;
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t private_size,
                              uint32_t, hsa_queue_t** queue) {
  QueueDesc desc{.flags = kRingInVram,
                 .queue_size_bytes = size * 64,
                 .callback = callback,
                 .callback_data = data,
                 .type = type,
                 .private_segment_size = private_size};
  const hsa_status_t status = call(table, 86, agent, &desc, 1U);
  *queue = desc.queue;
  return status;
}

// Gives a queue that no table has seen.
hsa_status_t newer_runtime_hidden_queue(hsa_agent_t agent, QueueDesc* desc) { return create_queue(agent, *desc); }

// What an exported function would call.
void* newer_runtime_function(size_t slot) { return table.slots.at(slot); }
}
#pragma GCC visibility pop

#include "capture/memory/memory_recorder.h"

#include <bit>

#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

constexpr uint64_t kMaxChecksAtFree = 256;

// HIP keeps kernargs in rings of 512 KiB or more, along with fill patterns and arguments passed by reference.
constexpr uint64_t kKernargRingSize = 256 * kKiB;
constexpr uint64_t kRingDataSize = 1 * kKiB;

constexpr uint64_t kFarthestBias = uint64_t{64} << 30;
constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;  // A buffer descriptor or a tagged pointer has more above.

// Calls visit(word, kind). A packed structure may hold a pointer anywhere. A word that straddles two arguments is one
// only if they are its halves, and taking others for one could expose gigabytes.
template <typename Visit>
void for_each_possible_pointer(const Kernel* kernel, ByteView kernargs, Visit visit) {
  using enum Allocations::Word;
  size_t described = 0;
  size_t end_of_half = SIZE_MAX;
  for (const KernelArgument& argument : kernel ? std::span(kernel->arguments) : std::span<const KernelArgument>()) {
    const size_t end = size_t{argument.offset} + argument.size;
    if (end > kernargs.size()) continue;
    described = std::max(described, end);
    if (argument.size == sizeof(uint32_t) && std::exchange(end_of_half, end) == argument.offset) {
      const auto halves = value_at<uint64_t>(kernargs, end - sizeof(uint64_t));
      visit(halves, exact);
      visit(std::rotl(halves, 32), exact);
    }
    if (argument.size < sizeof(uint64_t)) continue;
    const std::string_view kind = argument.kind;
    for_each_word(kernargs.subspan(argument.offset, argument.size), 1, [&](uint64_t word, size_t) {
      if (word != 0) visit(word, kind == "global_buffer" ? pointer : kind.starts_with("hidden_") ? exact : any);
      if (word > kAddressBits) visit(word & kAddressBits, exact);
    });
  }
  for_each_word(kernargs.subspan(align_down(described, 4)), 4, [&](uint64_t word, size_t) { visit(word, any); });
}

std::vector<uint64_t> numbers_of(const Kernel& kernel, ByteView kernargs, uint64_t work_items) {
  std::vector<uint64_t> numbers{work_items};
  for (const KernelArgument& argument : kernel.arguments) {
    if (argument.kind != "by_value") continue;
    for (size_t offset = 0; offset < argument.size; offset += sizeof(int32_t))
      numbers.push_back(std::abs(int64_t{value_at<int32_t>(kernargs, argument.offset + offset)}));
  }
  return numbers;
}

RangeSet uncompared_parts(const Allocation& pool) {
  RangeSet parts;
  if (!pool.shadow || !pool.shadow->skipped_since) return parts;
  parts.add(pool.range);
  for (const Range slice : pool.shadow->slices->in_use().within()) parts.remove(slice);
  return parts;
}

}  // namespace

Allocation& MemoryRecorder::add(Allocation allocation) {
  // Managed memory may have gone unseen.
  while (Allocation* stale = allocations_.first_overlapping(allocation.range)) discard(*stale);
  Allocation& added = allocations_.add(std::move(allocation));
  host_.consider(added);
  return added;
}

void MemoryRecorder::discard(Allocation& allocation) {
  const uint64_t address = allocation.range.begin;
  remove(allocation);
  log_.add_by_thread([&](schema::Event::Builder event) { event.setFree(address); });
}

void MemoryRecorder::remove(Allocation& allocation) {
  if (allocation.in_vram) {
    bar_.release(allocation.range);
    stale_.forget(allocation.range);
    freed_vram_.add(allocation.range.widened(kPageSize));
  } else {
    host_.forget(allocation);
  }
  allocations_.extract(allocation.range.begin);
}

void MemoryRecorder::clear() {
  while (!allocations_.all().empty()) remove(allocations_.all().begin()->second);
  freed_vram_ = {};
  vram_.forget_staging();
}

void MemoryRecorder::take_new_vram(Range range) {
  const bool is_recycled = range.size() <= kVramBlock && freed_vram_.overlaps(range);
  is_recycled ? save_contents(range) : stale_.look_at(range);
}

void MemoryRecorder::save_contents(Range vram) {
  vram_.read(vram, [&](uint64_t address, ByteView block) {
    if (!all_zero(block) && !stale_.restate(address, block))
      log_write(log_, allocations_, address, block, Writer::SNAPSHOT);
  });
}

void MemoryRecorder::check_if_nothing_else(const Allocation& allocation) {
  if (!allocation.in_vram || allocation.last_kernel == 0 || work_.size() != 0 || log_.checks() != checks_at_free_)
    return;
  if (checks_at_free_ >= kMaxChecksAtFree) return;
  bar_.close_all();
  vram_.read(allocation.range & Range::of(allocation.range.begin, kVramBlock), [&](uint64_t address, ByteView block) {
    if (stale_.is_untouched(address, block)) return;
    log_.check(address, block, allocation.last_kernel);
    ++checks_at_free_;
  });
}

void MemoryRecorder::restate() {
  for (auto& [address, allocation] : allocations_.all()) {
    if (!allocation.in_vram) {
      host_.restate(allocation);
    } else if (!allocation.variables) {
      save_contents(allocation.range);
    }
    // Variables do not start as zeros.
    for (const Range variable : allocation.variables.value_or(std::vector<Range>())) {
      vram_.read(variable,
                 [&](uint64_t at, ByteView block) { log_write(log_, allocations_, at, block, Writer::SNAPSHOT); });
    }
  }
}

bool MemoryRecorder::read_mapped(const Allocation& holder, Range range, Bytes& into) {
  range = holder.to_host(range & holder.range);
  return holder.in_vram ? bar_.peek(range, into) : try_read(range.begin, range.size(), into);
}

bool MemoryRecorder::read_kernargs(Range range, Bytes& into) {
  Allocation* holder = allocations_.at(range.begin);
  if (!holder) return try_read(range.begin, range.size(), into);
  if (holder->in_vram && holder->range.size() >= kKernargRingSize) bar_.release(holder->range);
  if (!read_mapped(*holder, range, into)) return false;
  host_.absorb(*holder, range.begin, into);
  return true;
}

// Whether a pointer lies far below some allocation and near none, as the base of a section of an array does.
bool MemoryRecorder::is_stray(uint64_t pointer) {
  const Range near = Range::of(pointer - std::min(pointer, kPageSize), 2 * kPageSize);
  return !allocations_.first_overlapping(near) && !freed_vram_.overlaps(near) &&
         allocations_.first_overlapping(Range::of(pointer, kFarthestBias));
}

void MemoryRecorder::give(Allocation& allocation, const WatchedOperation& operation) {
  host_.expose(allocation);
  allocation.used_by(operation);
  if (allocation.shadow && allocation.shadow->slices) allocation.shadow->slices->add_user(operation);
  allocations_.note_way_to(allocation);
}

void MemoryRecorder::give_all_pinned(const WatchedOperation& operation) {
  for (auto& [address, allocation] : allocations_.all()) {
    if (!allocation.in_vram && !allocation.has_plain_use) give(allocation, operation);
  }
}

void MemoryRecorder::prepare_kernel(WatchedOperation& operation, const Kernel* kernel, ByteView kernargs,
                                    uint64_t work_items) {
  loans_.end_if_costly();
  dead_ends_.run_if_it_pays();
  if (!kernargs.empty()) operation.kernarg_checksum = checksum_of(kernargs);
  if (Allocation* code = allocations_.at(operation.kernel_object)) {
    code->used_by(operation);
    allocations_.note_way_to(*code);
  }

  Allocation* holder = allocations_.at(operation.kernargs.begin);
  if (holder) host_.note_plain_use(*holder);
  const bool in_ring = holder && holder->range.size() >= kKernargRingSize;
  bool has_stray = false;
  std::map<Allocation*, std::vector<uint64_t>> pointers_by_pool;
  for_each_possible_pointer(kernel, kernargs, [&](uint64_t word, Allocations::Word kind) {
    const auto targets = allocations_.meant_by(word, kind);
    has_stray |= kind == Allocations::Word::pointer && targets == decltype(targets){} && is_stray(word);
    for (Allocation* target : targets) {
      if (!target) continue;
      if (target == holder && in_ring && !holder->shadow && word < operation.kernargs.end + kRingDataSize &&
          word + kRingDataSize >= operation.kernargs.begin) {
        if (holder->range.contains(word)) save_ring_data(*holder, word);
        continue;
      }
      give(*target, operation);
      stale_.release_near(word, *target);
      if (target->shadow && target->shadow->slices) pointers_by_pool[target].push_back(word);
      if (!target->shadow || is_runtime_kernel(kernel)) continue;
      target->shadow->was_given = true;
      host_.end_suspicion(*target);
      loans_.lend(*target, kernel, operation.number);
    }
  });
  if (has_stray && !is_runtime_kernel(kernel)) {
    give_all_pinned(operation);
  } else if (kernel) {
    for (const auto& [pool, pointers] : pointers_by_pool)
      host_.scan_slices(*pool, {pointers, numbers_of(*kernel, kernargs, work_items)});
  }
  // GCC lists no arguments, and its kernels use far more of the buffer than the size that they declare.
  if (holder && kernel && kernel->has_metadata && kernel->arguments.empty() && kernel->kernarg_size != 0) {
    holder->is_mailbox |= !holder->shadow && holder->range.begin == operation.kernargs.begin;
    give(*holder, operation);
  }
  if (log_.settings().scan_all) {
    for (auto& [address, allocation] : allocations_.all()) host_.expose(allocation);
  }
  host_.expose_unused();
  host_.expose_escaped();
  host_.scan_for(operation.number);
  for (const auto& [pool, pointers] : pointers_by_pool)
    std::ranges::copy(uncompared_parts(*pool).within(), std::back_inserter(operation.uncompared));
  release_stale_behind_pointers();
}

void MemoryRecorder::release_stale_behind_pointers() {
  for (const uint64_t pointer : allocations_.pointers_into_vram) {
    if (const Allocation* target = allocations_.at(pointer)) stale_.release_near(pointer, *target);
  }
  allocations_.pointers_into_vram.clear();
}

void MemoryRecorder::save_ring_data(Allocation& ring, uint64_t address) {
  Bytes bytes;
  if (!read_mapped(ring, Range::of(address, kRingDataSize), bytes)) return;
  allocations_.are_dead_ends_known = false;  // Nobody has searched those bytes.
  log_.add([&](schema::Event::Builder event) {
    event.initWrite().setAddress(address);
    log_.store(event.getWrite().initData(), bytes);
  });
}

void MemoryRecorder::add_transfers(WatchedOperation& operation, schema::Copy::Reader copy,
                                   schema::Copy::Side::Reader destination, schema::Copy::Side::Reader source) {
  const bool has_source = copy.getKind() != schema::Copy::Kind::FILL;
  Allocation* from = has_source ? allocations_.at(source.getAddress()) : nullptr;
  Allocation* to = allocations_.at(destination.getAddress());
  for (Allocation* end : {from, to}) {
    if (end) host_.note_plain_use(*end);
  }
  if (to) to->used_by(operation);
  if (from && from->in_vram) allocations_.note_way_to(*from);  // What comes from the host is searched as it is saved.

  const std::vector<Range> sources = rows_of(copy, source);
  const std::vector<Range> destinations = rows_of(copy, destination);
  for (size_t row = 0; row < destinations.size(); ++row) {
    if (has_source && !(from && from->in_vram)) operation.sources.push_back({sources[row], destinations[row].begin});
    // Only a check of the copy itself can tell which of its bytes were stale.
    if (has_source && to && (to->in_vram || to->shadow)) stale_.release(sources[row]);
    stale_.forget(destinations[row]);
    if (!(to && to->in_vram)) {
      const Range range = to ? destinations[row] & to->range : destinations[row];
      operation.destinations.push_back({range, has_source ? sources[row].begin : 0});
    }
  }
}

// Like a kernel, it finds its buffers through pointers in memory, which may change until it starts.
void MemoryRecorder::prepare_indirect_copy(WatchedOperation& operation, schema::Copy::Reader copy) {
  operation.is_kernel = true;
  for (const schema::Copy::Side::Reader side : {copy.getDestination(), copy.getSource()}) {
    if (Allocation* allocation = allocations_.at(side.getAddress())) give(*allocation, operation);
  }
  host_.expose_escaped();
  host_.scan_for(operation.number);
}

void MemoryRecorder::prepare_copy(WatchedOperation& operation, schema::Copy::Reader copy) {
  bar_.close_all();
  if (copy.getKind() == schema::Copy::Kind::PREFETCH) return;
  if (is_indirect(copy)) {
    prepare_indirect_copy(operation, copy);
  } else {
    add_transfers(operation, copy, copy.getDestination(), copy.getSource());
  }
  if (copy.getKind() == schema::Copy::Kind::SWAP)
    add_transfers(operation, copy, copy.getSource(), copy.getDestination());
  for (const Transfer& source : operation.sources) host_.save_input(source);
  // A kernel that was submitted before this copy may follow it.
  if (work_.waits_on(operation.completion)) save_inputs_again();
}

void MemoryRecorder::save_inputs_again() {
  bar_.close_all();
  std::vector<WatchedOperation*> held;
  work_.for_each_held_back([&](WatchedOperation& operation) { held.push_back(&operation); });
  Bytes kernargs;
  for (WatchedOperation* operation : held) {
    for (const Transfer& source : operation->sources) host_.save_input(source);
    if (operation->kernargs.empty() || !read_kernargs(operation->kernargs, kernargs)) continue;
    const uint64_t checksum = checksum_of(kernargs);
    if (std::exchange(operation->kernarg_checksum, checksum) == checksum) continue;
    log_write(log_, allocations_, operation->kernargs.begin, kernargs, Writer::HOST);
  }
  host_.expose_escaped();
  host_.scan_for_unfinished();
  release_stale_behind_pointers();
}

void MemoryRecorder::after_finish(const Finished& finished) {
  bar_.close_all(Writer::HOST_OR_FINISHED);
  host_.after_finish(finished);
}

void MemoryRecorder::checkpoint(uint64_t operation) {
  bar_.close_all();
  for (auto& [address, allocation] : allocations_.all()) {
    const bool reachable = allocation.last_kernel == operation || allocation.escaped;
    if (!reachable || !allocation.in_vram || allocation.named_by_unfinished(work_)) continue;
    if (allocation.escaped && work_.has_kernels()) continue;
    for (const Range range : allocation.changeable_parts()) {
      vram_.read(range, [&](uint64_t at, ByteView block) {
        if (!stale_.is_untouched(at, block)) log_.check(at, block, operation, 0, Log::Occasion::checkpoint);
      });
    }
  }
}

}  // namespace hsarr::capture

#include "replay/memory/rebuilt_memory.h"

#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "replay/memory/placement.h"
#include "replay/runtime/malformed.h"

namespace hsarr::replay {
namespace {

using Kind = schema::Allocation::Kind;

constexpr Range kPlainMemory{0, uint64_t{1} << 47};
constexpr uint64_t kLeastBulk = 256 * kKiB, kMostBulk = 8 * kMiB;

void require_plain(Range range) {
  if (!kPlainMemory.contains(range)) throw malformed("names the impossible address {:#x}", range.begin);
}

// The kernel does not count the pages of a memory file against `ulimit -d`.
void require_room_in(const File& file, uint64_t more) {
  constexpr uint64_t kSectorSize = 512;
  rlimit limit{};
  struct stat status{};
  if (getrlimit(RLIMIT_DATA, &limit) != 0 || fstat(file.descriptor(), &status) != 0) return;
  if (status.st_blocks * kSectorSize + more > limit.rlim_cur) throw std::bad_alloc();
}

// The runs of bytes that a mask selects, the longest first: a flag must not arrive before the data that it announces.
std::vector<Range> runs_of(ByteView mask, size_t size) {
  std::vector<Range> runs;
  for (size_t i = 0; i < size; ++i) {
    if (!mask_has(mask, i)) continue;
    if (runs.empty() || runs.back().end != i) runs.push_back({i, i});
    ++runs.back().end;
  }
  std::ranges::stable_partition(runs, [](Range run) { return run.size() > sizeof(uint64_t); });
  return runs;
}

}  // namespace

RebuiltMemory::RebuiltMemory(Context& context)
    : context_(context), plain_(memfd_create("plain host memory", MFD_CLOEXEC)) {
  const auto setting = context.survey.environment.find("HSA_DISABLE_FRAGMENT_ALLOCATOR");
  shares_blocks_ = setting == context.survey.environment.end() || setting->second != "1";
  if (ftruncate(plain_.descriptor(), kPlainMemory.end) != 0)
    throw_errno("cannot make the sparse file that stands for host memory, which `ulimit -f` must not limit");
}

void RebuiltMemory::require_vacant(Range range) const {
  const auto next = first_ending_after(regions_, range.begin);
  if (next != regions_.end() && next->first < range.end) {
    throw malformed("has two allocations at {:#x}", std::max(range.begin, next->first));
  }
}

void RebuiltMemory::make_room(Range range) {
  require_vacant(range);
  blocks_.make_room(range.widened(kPageSize));
}

void RebuiltMemory::note_unmapped(Range range) {
  require_vacant(range);
  mapped_.remove(range);
}

// By copies, since not every ROCr can fill what the vmem calls have mapped.
void RebuiltMemory::wipe_mapping(Range fresh) {
  if (!is_vram(fresh.begin) || !holds(fresh)) return;
  const Bytes zeros(kMiB);
  for_each_piece(Range::of(fresh.begin, std::min(fresh.size(), context_.request.stale_vram)), zeros.size(), 0,
                 [&](Range piece) { store(piece.begin, ByteView(zeros).first(piece.size())); });
}

void RebuiltMemory::adopt(Range range) {
  if (!range.empty()) regions_[range.begin] = {range, Kind::MAPPED};
}

void RebuiltMemory::allocate(schema::Allocation::Reader allocation) {
  Region region{Range::of(allocation.getAddress(), allocation.getSize()), allocation.getKind()};
  if (region.range.empty()) return;
  region.kind == Kind::DEVICE ? require_vacant(region.range) : make_room(region.range);
  const auto pool = [&] { return context_.handles.at("pool", allocation.getPool()); };
  const auto backing = backings_.find(region.range.begin);
  if (backing != backings_.end()) region.kind = Kind::LOCKED;  // Only a lock takes the pages of a file.
  switch (region.kind) {
    case Kind::DEVICE:
      blocks_.acquire(region.range, pool(), allocation.getFlags(), shares_blocks_ && allocation.getFlags() == 0);
      break;
    case Kind::SHARED:
      blocks_.acquire(region.range, context_.machine.first_vram_pool(), 0, false);
      break;
    case Kind::HOST:
      allocate_host(region, pool(), allocation.getFlags());
      break;
    case Kind::MANAGED:
      allocate_host(region, allocation.getPool() == 0 ? context_.machine.system_pool() : pool(), kForAllGpus);
      for (const Range part : kept_.within(region.range)) {
        plain_.read_at(part.begin, {region.host + (part.begin - region.range.begin), part.size()});
      }
      kept_.remove(region.range);
      break;
    case Kind::LOCKED:
      lock(region, backing != backings_.end() ? backing->second.host_range.begin : allocation.getHostAddress(),
           allocation.getPool() == 0 ? Live::none : pool());
      break;
    case Kind::MAPPED:
      if (mapped_.within(region.range) != std::vector{region.range}) {
        throw malformed("claims a mapping at {:#x} that no call made", region.range.begin);
      }
  }
  regions_[region.range.begin] = std::move(region);
  // A block may owe a peer's access to a buffer that is no longer in the trace. With no fault, none was lacking.
  const bool may_inherit = allocation.getKind() == Kind::DEVICE && context_.survey.starts_late &&
                           !context_.survey.failure && context_.machine.gpus().size() > 1;
  if (allocation.getKind() == Kind::SHARED || may_inherit)
    allow_access(allocation.getAddress(), context_.machine.gpus());
}

void RebuiltMemory::attach(Range allocation, Range block, const std::array<uint32_t, 8>& ipc_handle) {
  if (!block.contains(allocation)) throw malformed("takes more memory at {:#x} than its peer has", allocation.begin);
  make_room(block);
  const Placement placement(block);
  const std::vector<Live>& gpus = context_.machine.gpus();
  uint64_t address = 0;
  runtime_.require(hsa_amd_ipc_memory_attach, ipc_handle.data(), block.size(), gpus.size(), gpus.data(), &address);
  if (address != block.begin) {
    throw unsupported(
        fmt::format("this runtime did not attach a peer's memory at {:#x}, where the trace needs it", block.begin));
  }
  regions_[allocation.begin] = {.range = allocation, .kind = Kind::SHARED, .attached_block = block.begin};
}

void RebuiltMemory::back_with(uint64_t address, Range host_range, const File& file, uint64_t offset) {
  if (host_range.begin % kPageSize != offset % kPageSize)
    throw malformed("maps a file at the odd address {:#x}", address);
  backings_[address] = {host_range, &file, offset};
}

void RebuiltMemory::allocate_host(Region& region, Live pool, uint32_t flags) {
  if (!context_.machine.is_host_pool(pool)) throw malformed("takes host memory from a GPU's pool");
  allocate_at(runtime_, pool, region.range, flags & ~kForAllGpus);
  region.host = reinterpret_cast<uint8_t*>(region.range.begin);
  if ((flags & kForAllGpus) != 0) allow_access(region.range.begin, context_.machine.gpus());
}

uint32_t RebuiltMemory::allow_access(uint64_t address, std::vector<Live> agents) {
  const Region* region = find_containing(regions_, address);
  if (region && region->attached_block != 0) return HSA_STATUS_SUCCESS;  // Every GPU has it already.
  if (region && region->kind != Kind::MAPPED && !region->host) address = blocks_.widen_access(region->range, agents);
  return runtime_.status_of(hsa_amd_agents_allow_access, agents.size(), agents.data(), nullptr, address);
}

std::pair<const File&, uint64_t> RebuiltMemory::file_behind(Range host_range) const {
  for (const auto& [address, backing] : backings_) {
    if (backing.host_range.contains(host_range))
      return {*backing.file, backing.offset + (host_range.begin - backing.host_range.begin)};
  }
  return {plain_, host_range.begin};
}

MappedMemory RebuiltMemory::view_of(Range host_range) {
  require_plain(host_range);
  const auto [file, offset] = file_behind(host_range);
  const Range pages = Range::of(offset, host_range.size()).widened(kPageSize);
  require_room_in(file, pages.size());
  return {file, pages.begin, pages.size()};
}

// The pool, if there is one, gives the memory its grain.
void RebuiltMemory::lock(Region& region, uint64_t host_address, Live pool) {
  if (pool != Live::none && !context_.machine.is_host_pool(pool)) throw malformed("locks memory to a GPU's pool");
  const Range range = region.range;
  region.recorded_host = Range::of(host_address, range.size());
  region.view = view_of(region.recorded_host);
  region.host = region.view.data() + host_address % kPageSize;
  const Placement placement(range);
  const auto lock_here = [&] {
    uint64_t address = 0;
    if (pool == Live::none) {
      runtime_.require(hsa_amd_memory_lock, region.host, range.size(), nullptr, 0, &address);
    } else {
      runtime_.require(hsa_amd_memory_lock_to_pool, region.host, range.size(), nullptr, 0, pool, 0, &address);
    }
    return address;
  };
  uint64_t address = lock_here();
  if (address == as_word(region.host) && host_address % kPageSize == range.begin % kPageSize) {
    // This driver gives the GPU the host's own address, so the view itself must move.
    runtime_.require(hsa_amd_memory_unlock, region.host);
    region.view.move_to(align_down(range.begin, kPageSize));
    region.host = reinterpret_cast<uint8_t*>(range.begin);
    address = lock_here();
  }
  if (address != range.begin) {
    throw unsupported(fmt::format("this runtime did not lock memory at {:#x}, where the trace needs it", range.begin));
  }
}

void RebuiltMemory::free(uint64_t address) {
  const auto node = regions_.extract(address);
  if (!node) return;
  const Region& region = node.mapped();
  patches_.erase(patches_.lower_bound(region.range.begin), patches_.lower_bound(region.range.end));
  backings_.erase(address);
  if (region.kind == Kind::LOCKED) {
    runtime_.require(hsa_amd_memory_unlock, region.host);
  } else if (region.attached_block != 0) {
    runtime_.require(hsa_amd_ipc_memory_detach, region.attached_block);
  } else if (region.host) {
    runtime_.require(hsa_amd_memory_pool_free, region.host);
  } else if (region.kind != Kind::MAPPED) {
    blocks_.release(region.range);
  }
}

void RebuiltMemory::keep_contents(Range range) {
  const uint8_t* bytes = host_pointer(range);
  if (!bytes) return;
  plain_.write_at(range.begin, {bytes, range.size()});
  kept_.add(range);
}

bool RebuiltMemory::is_locked_host_range(Range range) const {
  return std::ranges::any_of(regions_, [&](const auto& entry) { return entry.second.recorded_host.contains(range); });
}

bool RebuiltMemory::holds(Range range) const {
  const Region* region = find_containing(regions_, range.begin);
  return region && region->range.contains(range);
}

std::vector<Range> RebuiltMemory::allocations() const {
  std::vector<Range> ranges;
  ranges.reserve(regions_.size());
  for (const auto& [address, region] : regions_) ranges.push_back(region.range);
  return ranges;
}

bool RebuiltMemory::is_all_in_reach() {
  const auto is_open = [&](Range range) {
    return !mapped_.overlaps(range) || std::ranges::any_of(context_.machine.gpus(), [&](Live gpu) {
      uint32_t access = 0;
      runtime_.call(hsa_amd_vmem_get_access, range.begin, &access, gpu);
      return access == HSA_ACCESS_PERMISSION_RW;
    });
  };
  return std::ranges::all_of(allocations(), is_open);
}

bool RebuiltMemory::is_vram(uint64_t address) const {
  const Region* region = find_containing(regions_, address);
  return region && !region->host;
}

uint8_t* RebuiltMemory::host_pointer(Range range) const {
  const Region* region = find_containing(regions_, range.begin);
  return region && region->host && region->range.contains(range) ? region->host + (range.begin - region->range.begin)
                                                                 : nullptr;
}

Live RebuiltMemory::pointer_for(Range range, MappedMemory& view) {
  if (holds(range) || blocks_.hold(range)) return Live{range.begin};
  if (is_vram(range.begin)) {
    throw unsupported(fmt::format("the trace copies {} bytes at {}, and so runs off its end, which crashes the runtime",
                                  range.size(), context_.state.describe(range.begin)));
  }
  view = view_of(range);
  return Live{as_word(view.data()) + range.begin % kPageSize};
}

uint8_t* RebuiltMemory::staging() {
  if (!staging_) runtime_.require(hsa_memory_allocate, context_.machine.system_pool(), kMiB, &staging_);
  return staging_;
}

// hsa_memory_copy takes what the vmem calls have mapped for host memory, so there a GPU with access is named.
void RebuiltMemory::copy_with_staging(Range vram, Direction direction) {
  const bool reads = direction == Direction::from_vram;
  const uint64_t to = reads ? as_word(staging()) : vram.begin, from = reads ? vram.begin : as_word(staging());
  for (const Live gpu : mapped_.overlaps(vram) ? context_.machine.gpus() : std::vector<Live>()) {
    uint32_t access = 0;
    runtime_.call(hsa_amd_vmem_get_access, vram.begin, &access, gpu);
    if ((access & (reads ? HSA_ACCESS_PERMISSION_RO : HSA_ACCESS_PERMISSION_WO)) == 0) continue;
    const Live cpu = context_.machine.cpu();
    return copy_and_wait(to, reads ? cpu : gpu, Range::of(from, vram.size()), reads ? gpu : cpu);
  }
  runtime_.require(hsa_memory_copy, to, from, vram.size());
}

void RebuiltMemory::copy_and_wait(uint64_t to, Live receiver, Range from, Live sender) {
  Live done{};
  runtime_.require(hsa_signal_create, 1, 0, nullptr, &done);
  runtime_.require(hsa_amd_memory_async_copy, to, receiver, from.begin, sender, from.size(), 0, nullptr, done);
  while (runtime_.call(hsa_signal_wait_scacquire, done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                       HSA_WAIT_STATE_BLOCKED) == 1) {
  }
  runtime_.require(hsa_signal_destroy, done);
}

// Into `bulk_`, by the copy engine, which is far quicker than the kernel behind hsa_memory_copy. That engine does not
// see into the GPU's cache, so the kernel runs first for one byte: its fence writes the cache back.
bool RebuiltMemory::read_in_bulk(Range vram) {
  if (vram.size() < kLeastBulk || !blocks_.hold(vram)) return false;
  hsa_amd_pointer_info_t info{.size = sizeof info};
  runtime_.require(hsa_amd_pointer_info, vram.begin, &info, nullptr, nullptr, nullptr);
  if (!bulk_) runtime_.require(hsa_memory_allocate, context_.machine.system_pool(), kMostBulk, &bulk_);
  if (std::exchange(streamed_, {}).end != vram.begin) copy_with_staging(Range::of(vram.begin, 1), Direction::from_vram);
  copy_and_wait(as_word(bulk_), context_.machine.cpu(), vram, Live{info.agentOwner.handle});
  return true;
}

std::optional<ByteView> RebuiltMemory::stream(Range range) {
  if (const auto patch = first_patch_in(range); patch != patches_.end() && patch->first < range.end)
    return std::nullopt;
  if (!streamed_.contains(range)) {
    const Region* region = find_containing(regions_, range.begin);
    const Range ahead = region && !region->host ? Range::of(range.begin, kMostBulk) & region->range : Range();
    if (!ahead.contains(range) || !read_in_bulk(ahead)) return std::nullopt;
    streamed_ = ahead;
  }
  return ByteView(bulk_ + (range.begin - streamed_.begin), range.size());
}

// Calls visit(part, region), with a null region for plain memory.
template <typename Visit>
void RebuiltMemory::for_each_part(Range range, Visit visit) {
  while (!range.empty()) {
    const auto next = first_ending_after(regions_, range.begin);
    Region* region = next != regions_.end() && next->first <= range.begin ? &next->second : nullptr;
    const uint64_t end = region ? region->range.end : next != regions_.end() ? next->first : range.end;
    const Range part{range.begin, std::min({end, range.end, range.begin + kMiB})};
    if (!region) require_plain(part);
    visit(part, region);
    range.begin = part.end;
  }
}

RebuiltMemory::Patches::iterator RebuiltMemory::first_patch_in(Range range) {
  return patches_.lower_bound(align_down(range.begin, sizeof(Live)));
}

Bytes RebuiltMemory::read_live(Range range) {
  Bytes bytes(range.size());
  for_each_part(range, [&](Range part, const Region* region) {
    uint8_t* into = &bytes[part.begin - range.begin];
    if (!region) {
      const auto [file, offset] = file_behind(part);
      file.read_at(offset, {into, part.size()});
    } else if (region->host) {
      std::memcpy(into, host_pointer(part), part.size());
    } else if (read_in_bulk(part)) {
      std::memcpy(into, bulk_, part.size());
    } else {
      copy_with_staging(part, Direction::from_vram);
      std::memcpy(into, staging_, part.size());
    }
  });
  return bytes;
}

Bytes RebuiltMemory::read(Range range) {
  Bytes bytes = read_live(range);
  for (auto next = first_patch_in(range); next != patches_.end() && next->first < range.end; ++next) {
    const Range word = Range::of(next->first, sizeof(Live)), part = word & range;
    uint8_t* into = &bytes[part.begin - range.begin];
    if (part != word) {
      copy_bytes(ByteView(read(word)).subspan(part.begin - word.begin, part.size()), into);
    } else if (value_at<Live>(bytes, word.begin - range.begin) == next->second.live) {
      copy_bytes(bytes_of(next->second.recorded), into);
    }
  }
  return bytes;
}

void RebuiltMemory::store(uint64_t address, ByteView bytes) {
  for_each_part(Range::of(address, bytes.size()), [&](Range part, const Region* region) {
    const ByteView from = bytes.subspan(part.begin - address, part.size());
    if (!region) {
      const auto [file, offset] = file_behind(part);
      file.write_at(offset, from);
    } else if (uint8_t* to = host_pointer(part)) {
      // Reading first keeps untouched pages from taking up memory.
      if (!std::ranges::equal(from, std::span(to, from.size()))) copy_bytes(from, to);
    } else {
      copy_bytes(from, staging());
      copy_with_staging(part, Direction::to_vram);
    }
  });
}

// A store to part of a handle must leave the rest of the recorded one, and not of the live one.
void RebuiltMemory::store_over_patches(uint64_t address, ByteView bytes) {
  const Range range = Range::of(address, bytes.size());
  for (auto next = first_patch_in(range); next != patches_.end() && next->first < range.end;
       next = patches_.erase(next)) {
    if (const Range word = Range::of(next->first, sizeof(Live)); !range.contains(word)) store(word.begin, read(word));
  }
  store(address, bytes);
}

void RebuiltMemory::write(uint64_t address, ByteView bytes, ByteView mask) {
  const Range range = Range::of(address, bytes.size());
  if (mask.empty()) {
    store_over_patches(address, bytes);
  } else if (host_pointer(range)) {
    for (const Range run : runs_of(mask, bytes.size()))
      store_over_patches(address + run.begin, bytes.subspan(run.begin, run.size()));
  } else {
    Bytes merged = read(range);
    for (size_t i = 0; i < merged.size(); ++i) {
      if (mask_has(mask, i)) merged[i] = bytes[i];
    }
    return write(address, merged);
  }
  context_.handles.find_embedded(address, bytes, [&](size_t offset, Live live) {
    const auto recorded = value_at<uint64_t>(bytes, offset);
    if (!mask.empty() && value_at<uint64_t>(read(Range::of(address + offset, 8))) != recorded) return;
    patches_[address + offset] = {recorded, live};
    context_.stand_ins.add(recorded, as_word(live));
    store(address + offset, bytes_of(live));
  });
}

}  // namespace hsarr::replay

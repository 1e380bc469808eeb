#pragma once

#include "base/file.h"
#include "replay/memory/contents.h"
#include "replay/memory/vram_blocks.h"

namespace hsarr::replay {

// The recorded process's memory, rebuilt. Every access goes through here, so that no address in a trace can reach the
// replayer's own memory.
class RebuiltMemory final : public Contents {
 public:
  explicit RebuiltMemory(Context& context);

  void allocate(schema::Allocation::Reader allocation);
  void free(uint64_t address);
  void free_spare_blocks() { blocks_.free_spares(); }  // As the runtime does when it shuts down.
  // Call before freeing managed memory that grows or shrinks. What is allocated in its place then has its bytes.
  void keep_contents(Range range);

  // For memory that is shared. A peer's `block` comes to lie around the allocation; and host memory lies in a file,
  // from an offset on. That must be said before it is allocated.
  Range block_at(uint64_t address) const { return blocks_.block_at(address); }
  void attach(Range allocation, Range block, const std::array<uint32_t, 8>& ipc_handle);
  void back_with(uint64_t address, Range host_range, const File& file, uint64_t offset);
  bool is_backed(uint64_t address) const { return backings_.contains(address); }

  // For memory that other calls place: code objects and vmem mappings.
  void make_room(Range range);
  void adopt(Range range);
  void note_mapped(Range range) { mapped_.add(range); }
  void note_unmapped(Range range);
  void wipe_mapping(Range fresh);

  // Returns the status of hsa_amd_agents_allow_access.
  uint32_t allow_access(uint64_t address, std::vector<Live> agents);

  Bytes read(Range range) override;
  Bytes read_live(Range range) override;
  void write(uint64_t address, ByteView bytes, ByteView mask = {}) override;
  bool holds(Range range) const override;

  // What read() would give, for a caller that goes through VRAM in order while nothing changes it. Nothing if it takes
  // read(). Call end_streaming() before anything does change.
  std::optional<ByteView> stream(Range range);
  void end_streaming() { streamed_ = {}; }

  // For snapshots.
  std::vector<Range> allocations() const;
  bool is_all_in_reach();  // False while a mapping is closed to every GPU, or read-only.
  const File& plain() const { return plain_; }

  bool is_vram(uint64_t address) const;
  bool is_locked_host_range(Range range) const;
  uint8_t* host_pointer(Range range) const;  // Null unless host memory holds it.

  // A pointer to give the runtime for a range: the address itself in an allocation, else one into `view`. Throws
  // Stop if it runs off the end of VRAM, since the runtime would then take it for host memory.
  Live pointer_for(Range range, MappedMemory& view);

 private:
  struct Region {
    Range range;
    schema::Allocation::Kind kind{};
    uint8_t* host = nullptr;  // Of its first byte; null for VRAM.
    MappedMemory view;        // Of a locked region.
    Range recorded_host;
    uint64_t attached_block = 0;
  };
  struct Backing {
    Range host_range;
    const File* file;
    uint64_t offset;
  };
  struct Patch {
    uint64_t recorded;
    Live live;
  };
  enum class Direction { from_vram, to_vram };
  using Patches = std::map<uint64_t, Patch>;

  void require_vacant(Range range) const;
  void allocate_host(Region& region, Live pool, uint32_t flags);
  void lock(Region& region, uint64_t host_address, Live pool);
  std::pair<const File&, uint64_t> file_behind(Range host_range) const;  // And the offset in it.
  MappedMemory view_of(Range host_range);
  template <typename Visit>
  void for_each_part(Range range, Visit visit);
  void store(uint64_t address, ByteView bytes);
  void store_over_patches(uint64_t address, ByteView bytes);
  Patches::iterator first_patch_in(Range range);
  uint8_t* staging();
  void copy_with_staging(Range vram, Direction direction);
  void copy_and_wait(uint64_t to, Live receiver, Range from, Live sender);
  bool read_in_bulk(Range vram);

  Context& context_;
  Runtime& runtime_ = context_.runtime;
  std::map<uint64_t, Region> regions_;
  RangeSet mapped_;  // By the vmem calls.
  VramBlocks blocks_{runtime_, context_.request.stale_vram};
  bool shares_blocks_;
  File plain_;     // Plain host memory, each byte at the offset of its address. Locks of the same pages then alias.
  RangeSet kept_;  // Of `plain_`, by keep_contents().
  std::map<uint64_t, Backing> backings_;  // By allocation.
  uint8_t *staging_ = nullptr, *bulk_ = nullptr;
  Range streamed_;   // It lies in `bulk_`.
  Patches patches_;  // Where a live handle was written in place of a recorded one.
};

}  // namespace hsarr::replay

#pragma once

// What the workgroups of a convoy have read from global memory, and what they would write. Nothing is written until
// all have ended, and then only if each has read what it would have read had they run one after the other.

#include <vector>

#include "emulator/isa/execute/addresses.h"

namespace hsarr::isa {

class Ledger {
 public:
  void clear();
  // Whether there has been an access that it cannot keep account of. The convoy must then give up.
  bool is_spoiled() const { return is_spoiled_; }

  void note_load(AddressRange range);  // By any of the waves.
  void note_load(const Gang& gang, u64 address, const Pattern& offsets, unsigned bytes);
  void note_load(const Gang& gang, const LaneAddresses& addresses, unsigned bytes);

  void put_off_store(const Gang& gang, u64 address, const Pattern& offsets, const Instruction& in);
  void put_off_store(const Gang& gang, const LaneAddresses& addresses, Shape shape, const u32* rows);

  bool has_stores() const { return !stores_.empty(); }
  bool settle(unsigned waves);  // Makes the stores. False if their order would have mattered.

 private:
  // Wave N reads within `size` bytes from `first + N * step`.
  struct Load {
    u64 first, step, size;
    size_t stores_before;
  };
  // Bytes that follow one another in memory and in `data_`.
  struct Store {
    u64 address;
    std::byte* host;
    u32 offset;
    u16 size, wave;
  };

  std::byte* make_room(size_t bytes);
  void add_store(const Gang& gang, unsigned lane, u64 address, size_t offset, size_t size);
  bool misses_a_store(const Load& load, unsigned waves) const;

  std::vector<Load> loads_;
  std::vector<Store> stores_;
  u64 lowest_stored_ = 0, end_of_stored_ = 0;
  std::vector<std::byte> data_;
  size_t data_size_ = 0;
  bool is_spoiled_ = false;
};

}  // namespace hsarr::isa

#include "analysis/variables/location.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <utility>

#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

// From LLVM's "DWARF Extensions For Heterogeneous Debugging". Each comes after the prefix.
constexpr uint8_t kLlvmUser = 0xe9;
enum LlvmOperation : uint8_t {
  kNop = 1,
  kFormAspaceAddress,
  kPushLane,
  kOffset,
  kOffsetUconst,
  kBitOffset,
  kCallFrameEntryReg,
  kUndefined,
  kAspaceBregx,
  kPieceEnd,
};

[[noreturn]] void refuse_location(std::string_view why) { throw Error(fmt::format("its location {}", why)); }

class ByteCursor {
 public:
  explicit ByteCursor(ByteView bytes, uint64_t position = 0) : bytes_(bytes) { move_to(position); }

  bool at_end() const { return position_ == bytes_.size(); }
  uint64_t position() const { return position_; }

  void move_to(uint64_t position) {
    if (position > bytes_.size()) refuse_location("is damaged");
    position_ = position;
  }

  ByteView take(uint64_t count) {
    if (count > bytes_.size() - position_) refuse_location("is cut short");
    return bytes_.subspan(std::exchange(position_, position_ + count), count);
  }

  uint64_t fixed(uint64_t size) { return value_at<uint64_t>(take(size)); }

  uint64_t signed_fixed(uint64_t size) {
    const uint64_t sign = uint64_t{1} << (8 * size - 1);
    return (fixed(size) ^ sign) - sign;
  }

  uint64_t leb(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = fixed(1);
      value |= (byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      return is_signed && byte >= 0x40 && shift + 7 < 64 ? value | UINT64_MAX << (shift + 7) : value;
    }
    refuse_location("has a number that is too long");
  }

 private:
  ByteView bytes_;
  uint64_t position_ = 0;
};

uint64_t indexed_address(const UnitTables& unit, uint64_t index) {
  if (index >= unit.addresses.size() / sizeof(uint64_t)) refuse_location("names an address that the file lacks");
  return value_at<uint64_t>(unit.addresses, index * sizeof(uint64_t));
}

// By the numbers of LLVM's "User Guide for AMDGPU Backend".
Piece register_piece(uint64_t number) {
  struct Bank {
    uint64_t first_number, count;
    Store store;
    uint64_t first_index = 0;
  };
  constexpr Bank kBanks[] = {{32, 64, Store::scalars},         {1088, 42, Store::scalars, 64},
                             {1536, 256, Store::vectors},      {2560, 256, Store::vectors},
                             {2048, 256, Store::accumulators}, {3072, 256, Store::accumulators}};
  for (const Bank& bank : kBanks) {
    if (number - bank.first_number < bank.count)
      return {bank.store, 4 * (number - bank.first_number + bank.first_index), 4};
  }
  refuse_location(fmt::format("is in register {}, which hsarr does not know", number));
}

class Locator {
 public:
  Locator(ByteView expression, ByteView frame_base, const UnitTables& unit, Machine& machine)
      : code_(expression), frame_base_(frame_base), unit_(unit), machine_(machine) {}

  std::vector<Piece> pieces(uint64_t size) {
    run();
    if (pieces_.empty()) add_piece(size);
    return std::move(pieces_);
  }

 private:
  // An entry of the stack: a number, which may be an address, or else a place.
  struct Item {
    uint64_t number = 0;
    Store space = Store::generic;  // If the number is taken for an address.
    bool is_narrow = false;        // It comes from one register, so its upper half is not known.
    bool is_lost = false;
    bool is_generic_by_habit = false;
    std::optional<Piece> source;  // The register, for as long as the number is just what that holds.
    std::optional<Piece> place;
  };

  void run() {
    constexpr unsigned kMostOperations = 10'000;
    for (unsigned count = 0; !code_.at_end(); ++count) {
      if (count == kMostOperations) refuse_location("is a loop");
      execute(code_.fixed(1));
    }
  }

  Item& top(size_t depth = 0) {
    if (depth >= stack_.size()) refuse_location("takes more from its stack than it put there");
    return stack_[stack_.size() - 1 - depth];
  }

  Item pop() {
    Item item = top();
    stack_.pop_back();
    return item;
  }

  void push(uint64_t number, Store space = Store::generic) { stack_.push_back({number, space}); }
  void push_place(Piece place) { stack_.push_back({.place = std::move(place)}); }

  Item contents(const Piece& place) {
    Bytes bytes(place.size);
    const bool is_known = machine_.read(place.store, place.address, bytes);
    // Only pointers to private memory and LDS are so short, and a variable is not in LDS without saying so.
    const bool is_narrow = place.size < sizeof(uint64_t);
    return {value_at<uint64_t>(bytes), is_narrow ? Store::private_memory : Store::generic, is_narrow, !is_known};
  }

  void push_register(uint64_t number, uint64_t offset) {
    const Piece place = register_piece(number);
    Item& item = stack_.emplace_back(contents(place));
    item.number += offset;
    if (offset == 0) item.source = place;
  }

  // Upstream clang names the frame pointer, and leaves it to the reader to know what that counts.
  void push_in_frame(uint64_t offset) {
    if (frame_base_.empty()) return push(offset, Store::private_memory);  // A kernel's frame starts at 0.
    Locator base(frame_base_, {}, unit_, machine_);
    base.run();
    Item item = base.top();
    if (item.place) {
      if (item.place->store != Store::scalars) refuse_location("has a frame base that hsarr does not understand");
      item = contents(*item.place);
      item.number = machine_.private_address(item.number);
    }
    stack_.push_back({item.number + offset, item.space, false, item.is_lost});
  }

  // Clang 22 puts the generic address space on everything, also on values that are in registers. Before that, 1 was the
  // private one, and 2 was LDS.
  void set_space(Item& address, uint64_t space) {
    constexpr uint64_t kGlobal = 0, kGeneric = 1, kOldLds = 2, kLds = 3, kPrivate = 5;
    if (space == kGeneric) {
      address.is_generic_by_habit = true;
      return;
    }
    if (space != kGlobal && space != kOldLds && space != kLds && space != kPrivate)
      refuse_location(fmt::format("is in address space {}, which hsarr does not know", space));
    if (std::exchange(has_load_base_, false) && space != kGlobal) address.number -= machine_.load_base();
    address = {address.number,
               space == kGlobal    ? Store::generic
               : space == kPrivate ? Store::private_memory
                                   : Store::lds,
               false, address.is_lost};
  }

  void push_address(uint64_t in_file) {
    has_load_base_ = true;
    push(machine_.load_base() + in_file);
  }

  void dereference(uint64_t size) {
    if (size > sizeof(uint64_t)) refuse_location("is damaged");
    const Item item = pop();
    if (item.is_lost) return stack_.push_back(item);
    if (item.place && item.place->store < Store::scalars) refuse_location("is damaged");
    stack_.push_back(contents(item.place ? Piece{item.place->store, item.place->address, size}
                                         : Piece{item.space, item.number, size}));
  }

  // A vector register is taken for the current lane's part of it, so what leads to that lane is left out.
  void move_by(uint64_t offset) {
    Item& item = top();
    item.source.reset();
    if (!item.place) {
      item.number += offset;
      return;
    }
    if (item.place->store > Store::scalars && std::exchange(has_lane_, false)) offset -= uint64_t{4} * machine_.lane();
    if (item.place->store < Store::scalars || offset >= item.place->size) refuse_location("leads out of its register");
    item.place->address += offset;
    item.place->size -= offset;
  }

  Piece piece_of(const Item& item, uint64_t size) const {
    if (item.is_lost) return {};
    if (item.place) return *item.place;
    if (item.is_generic_by_habit && item.source) return *item.source;
    return {item.space, item.number, size};
  }

  void add_piece(uint64_t size) {
    constexpr size_t kMostPieces = 1024;
    if (pieces_.size() > kMostPieces) refuse_location("has too many pieces");
    Piece piece = stack_.empty() ? Piece() : piece_of(pop(), size);
    piece.size = std::min(piece.size, size);
    piece.constant.resize(piece.store == Store::constant ? piece.size : 0);
    const uint64_t lacking = size - piece.size;
    if (piece.size != 0) pieces_.push_back(std::move(piece));
    if (lacking != 0) pieces_.push_back({.size = lacking});
  }

  void make_constant() {
    Item& item = top();
    const ByteView bytes = bytes_of(item.number).first(item.is_narrow ? 4 : 8);
    item.place = {Store::constant, 0, bytes.size(), {bytes.begin(), bytes.end()}};
  }

  void convert(uint64_t type_offset) {
    Item& item = top();
    const Type type = type_offset == 0 ? Type{.size = 8} : unit_.base_type(type_offset);
    if (type.kind == Type::Kind::real || type.size == 0) refuse_location("computes with floats");
    if (type.size < sizeof(uint64_t)) {
      const uint64_t sign = uint64_t{1} << (8 * type.size - 1), kept = item.number & (2 * sign - 1);
      item.number = type.kind == Type::Kind::signed_integer ? (kept ^ sign) - sign : kept;
      item.is_narrow = false;
    }
    item.source.reset();
  }

  static std::optional<uint64_t> binary_result(uint8_t operation, uint64_t a, uint64_t b) {
    const auto signed_a = static_cast<int64_t>(a), signed_b = static_cast<int64_t>(b);
    // clang-format off
    switch (operation) {
      case DW_OP_plus: return a + b;
      case DW_OP_minus: return a - b;
      case DW_OP_mul: return a * b;
      case DW_OP_div: return b == 0 || signed_b == -1 ? -a : signed_a / signed_b;
      case DW_OP_mod: return b == 0 ? 0 : a % b;
      case DW_OP_and: return a & b;
      case DW_OP_or: return a | b;
      case DW_OP_xor: return a ^ b;
      case DW_OP_shl: return b < 64 ? a << b : 0;
      case DW_OP_shr: return b < 64 ? a >> b : 0;
      case DW_OP_shra: return signed_a >> std::min<uint64_t>(b, 63);
      case DW_OP_eq: return a == b;
      case DW_OP_ne: return a != b;
      case DW_OP_lt: return signed_a < signed_b;
      case DW_OP_le: return signed_a <= signed_b;
      case DW_OP_gt: return signed_a > signed_b;
      case DW_OP_ge: return signed_a >= signed_b;
      default: return std::nullopt;
    }
    // clang-format on
  }

  void compute(uint8_t operation) {
    if (!binary_result(operation, 0, 0))
      refuse_location(fmt::format("uses the operation {:#x}, which hsarr does not know", operation));
    const Item right = pop();
    Item& left = top();
    // A register's sign is in its own top bit.
    const bool heeds_sign =
        operation == DW_OP_shra || operation == DW_OP_div || (operation >= DW_OP_eq && operation <= DW_OP_ne);
    const auto number = [&](const Item& item) {
      return !item.is_narrow ? item.number : heeds_sign ? static_cast<int32_t>(item.number) : item.number & UINT32_MAX;
    };
    left = {*binary_result(operation, number(left), number(right)), left.space, left.is_narrow || right.is_narrow,
            left.is_lost || right.is_lost || left.place || right.place};
  }

  // clang-format off
  void execute(uint8_t operation) {
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) return push(operation - DW_OP_lit0);
    if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
      const uint64_t size = 1U << (operation - DW_OP_const1u) / 2;
      return push((operation - DW_OP_const1u) % 2 == 0 ? code_.fixed(size) : code_.signed_fixed(size));
    }
    switch (operation) {
      case DW_OP_nop: return;
      case DW_OP_constu: return push(code_.leb());
      case DW_OP_consts: return push(code_.leb(true));
      case DW_OP_addr: return push_address(code_.fixed(8));
      case DW_OP_addrx: return push_address(indexed_address(unit_, code_.leb()));
      case DW_OP_regx: return push_place(register_piece(code_.leb()));
      case DW_OP_bregx: { const uint64_t number = code_.leb(); return push_register(number, code_.leb(true)); }
      case DW_OP_fbreg: return push_in_frame(code_.leb(true));
      case DW_OP_dup: return stack_.push_back(Item(top()));
      case DW_OP_over: return stack_.push_back(Item(top(1)));
      case DW_OP_pick: return stack_.push_back(Item(top(code_.fixed(1))));
      case DW_OP_drop: pop(); return;
      case DW_OP_swap: return std::swap(top(), top(1));
      case DW_OP_rot: std::swap(top(), top(1)); return std::swap(top(1), top(2));
      case DW_OP_deref: return dereference(8);
      case DW_OP_deref_size: return dereference(code_.fixed(1));
      case DW_OP_xderef: { std::swap(top(), top(1)); const uint64_t space = pop().number; return set_space(top(), space); }
      case DW_OP_plus_uconst: return move_by(code_.leb());
      case DW_OP_neg: push(UINT64_MAX); return compute(DW_OP_mul);
      case DW_OP_not: push(UINT64_MAX); return compute(DW_OP_xor);
      case DW_OP_skip: return branch(true);
      case DW_OP_bra: return branch(pop().number != 0);
      case DW_OP_convert: case DW_OP_GNU_convert: return convert(code_.leb());
      case DW_OP_stack_value: return make_constant();
      case DW_OP_implicit_value: { const ByteView bytes = code_.take(code_.leb()); return push_place({Store::constant, 0, bytes.size(), {bytes.begin(), bytes.end()}}); }
      case DW_OP_entry_value: case DW_OP_GNU_entry_value: code_.take(code_.leb()); return stack_.push_back({.is_lost = true});
      case DW_OP_piece: return add_piece(code_.leb());
      case DW_OP_bit_piece: { const uint64_t size = whole_bytes(code_.leb()), offset = whole_bytes(code_.leb()); if (offset != 0) move_by(offset); return add_piece(size); }
      case kLlvmUser: return execute_extension(code_.leb());
      default: return compute(operation);
    }
  }

  void execute_extension(uint64_t operation) {
    switch (operation) {
      case kNop: case kPieceEnd: return;
      case kFormAspaceAddress: { const uint64_t space = pop().number; top().source.reset(); return set_space(top(), space); }
      case kPushLane: has_lane_ = true; return push(machine_.lane());
      case kOffset: return move_by(pop().number);
      case kOffsetUconst: return move_by(code_.leb());
      case kBitOffset: return move_by(whole_bytes(pop().number));
      case kCallFrameEntryReg: code_.leb(); [[fallthrough]];
      case kUndefined: return stack_.push_back({.is_lost = true});
      case kAspaceBregx: { const uint64_t space = pop().number; execute(DW_OP_bregx); top().source.reset(); return set_space(top(), space); }
      default: refuse_location(fmt::format("uses LLVM's operation {}, which hsarr does not know", operation));
    }
  }
  // clang-format on

  void branch(bool is_taken) {
    const uint64_t distance = code_.signed_fixed(2);
    if (is_taken) code_.move_to(code_.position() + distance);
  }

  static uint64_t whole_bytes(uint64_t bits) {
    if (bits % 8 != 0) refuse_location("is in parts of bytes");
    return bits / 8;
  }

  ByteCursor code_;
  ByteView frame_base_;
  const UnitTables& unit_;
  Machine& machine_;
  std::vector<Item> stack_;
  std::vector<Piece> pieces_;
  bool has_lane_ = false, has_load_base_ = false;
};

ByteView in_old_list(const UnitTables& unit, ByteCursor list, uint64_t address) {
  for (uint64_t base = unit.base_address;;) {
    const uint64_t begin = list.fixed(8), end = list.fixed(8);
    if (begin == 0 && end == 0) return {};
    if (begin == UINT64_MAX) {
      base = end;
      continue;
    }
    const ByteView expression = list.take(list.fixed(2));
    if (address >= base + begin && address < base + end) return expression;
  }
}

}  // namespace

ByteView expression_at(const UnitTables& unit, uint64_t list, bool is_index, uint64_t address) {
  if (is_index) list = unit.list_table + ByteCursor(unit.lists, unit.list_table + 4 * list).fixed(4);
  ByteCursor entries(unit.lists, list);
  if (unit.version < 5) return in_old_list(unit, entries, address);
  const auto indexed = [&] { return indexed_address(unit, entries.leb()); };
  ByteView otherwise;
  for (uint64_t base = unit.base_address;;) {
    uint64_t begin = 0, end = 0;
    // clang-format off
    switch (entries.fixed(1)) {
      case DW_LLE_end_of_list: return otherwise;
      case DW_LLE_base_addressx: base = indexed(); continue;
      case DW_LLE_base_address: base = entries.fixed(8); continue;
      case DW_LLE_default_location: otherwise = entries.take(entries.leb()); continue;
      case DW_LLE_startx_endx: begin = indexed(); end = indexed(); break;
      case DW_LLE_startx_length: begin = indexed(); end = begin + entries.leb(); break;
      case DW_LLE_offset_pair: begin = base + entries.leb(); end = base + entries.leb(); break;
      case DW_LLE_start_end: begin = entries.fixed(8); end = entries.fixed(8); break;
      case DW_LLE_start_length: begin = entries.fixed(8); end = begin + entries.leb(); break;
      default: refuse_location("is damaged");
    }
    // clang-format on
    const ByteView expression = entries.take(entries.leb());
    if (address >= begin && address < end) return expression;
  }
}

std::vector<Piece> locate(ByteView expression, uint64_t size, ByteView frame_base, const UnitTables& unit,
                          Machine& machine) {
  return Locator(expression, frame_base, unit, machine).pieces(size);
}

}  // namespace hsarr::analysis

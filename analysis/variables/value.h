#pragma once

// A value of the source program: its type, and where a thread keeps its bytes.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace hsarr::analysis {

// A generic address is a global one, or lies in the aperture of LDS or of private memory.
enum class Store : uint8_t { nowhere, constant, generic, lds, private_memory, scalars, vectors, accumulators };

// Some bytes of a value.
struct Piece {
  Store store = Store::nowhere;
  uint64_t address = 0;  // In registers, four bytes for each.
  uint64_t size = 0;
  Bytes constant;

  bool is_in_memory() const { return store >= Store::generic && store <= Store::private_memory; }
};

// One thread in one frame.
class Machine {
 public:
  virtual ~Machine() = default;

  // False if a register's value is lost. Throws Error if there is no such memory.
  virtual bool read(Store store, uint64_t address, std::span<uint8_t> bytes) = 0;
  virtual unsigned lane() const = 0;
  virtual uint64_t load_base() const = 0;
  // The place in private memory that the stack pointer or the frame pointer stands for.
  virtual uint64_t private_address(uint32_t pointer) const = 0;
};

struct Member;

struct Type {
  enum class Kind : uint8_t {
    opaque,
    boolean,
    signed_integer,
    unsigned_integer,
    real,
    pointer,
    reference,
    array,
    structure,
    enumeration,
  };

  Kind kind = Kind::opaque;
  std::string name = "void";
  uint64_t size = 0;
  bool is_character = false, is_bfloat = false;
  Store points_into = Store::generic;
  // Both are worked out when they are wanted, since types refer to each other.
  std::function<Type()> target;                  // Of a pointer, a reference or an array.
  std::function<std::vector<Member>()> members;  // Or enumerators.

  bool is_scalar() const { return kind != Kind::opaque && kind != Kind::array && kind != Kind::structure; }
};

struct Member {
  std::string name;  // Empty for a base class, or an anonymous structure or union.
  Type type;
  uint64_t first_bit = 0;  // Or an enumerator's value.
  uint64_t bits = 0;       // Of a bit field.
};

Type pointer_to(const Type& target, Store store = Store::generic);
Type array_of(const Type& element, uint64_t count);
std::optional<Type> builtin_type(std::string_view name);

struct Value {
  Type type;
  std::vector<Piece> pieces;  // What they do not cover is optimised out.

  static Value of_bits(Type type, uint64_t bits);
  static Value in_memory(Type type, Store store, uint64_t address);

  Value part(Type part_type, uint64_t offset) const;
  Value member(const Member& member, Machine& machine) const;
  std::optional<Bytes> bytes(Machine& machine) const;  // Nothing if any is optimised out.
  Value frozen(Machine& machine) const;                // With its present contents, wherever the thread goes next.

  // These are for a scalar, and throw Error if it is none or is optimised out.
  uint64_t bits(Machine& machine) const;  // With its sign extended.
  double real(Machine& machine) const;
  Value pointee(Machine& machine, int64_t index = 0) const;  // Of an array too.
};

// The largest that is read as a whole.
constexpr uint64_t kLargestValue = 1 * kMiB;

std::string number_text(const Type& type, uint64_t bits);

// As gdb prints it. `format` is one of gdb's letters x, d, u, t, c and f, or 0.
std::string value_text(const Value& value, Machine& machine, char format = 0);

}  // namespace hsarr::analysis

#include "analysis/variables/value.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/range.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

using Kind = Type::Kind;

uint64_t extended(uint64_t bits, uint64_t width, bool is_signed) {
  if (width == 0 || width >= 64) return bits;
  const uint64_t sign = uint64_t{1} << (width - 1), kept = bits & (2 * sign - 1);
  return is_signed ? (kept ^ sign) - sign : kept;
}

double half_as_real(uint64_t half) {
  const int exponent = static_cast<int>(half >> 10 & 31);
  const auto fraction = static_cast<double>(half & 1023);
  const double size = exponent == 31  ? (fraction == 0 ? HUGE_VAL : NAN)
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (half & 0x8000) != 0 ? -size : size;
}

double real_in(const Type& type, uint64_t bits) {
  if (type.size == sizeof(double)) return value_at<double>(bytes_of(bits));
  if (type.size == sizeof(float)) return value_at<float>(bytes_of(bits));
  return type.is_bfloat ? value_at<float>(bytes_of(bits << 16)) : half_as_real(bits);
}

class ValuePrinter {
 public:
  ValuePrinter(Machine& machine, char format) : machine_(machine), format_(format) {}

  std::string text(const Value& value, unsigned depth) {
    constexpr unsigned kDeepest = 20;
    if (std::ranges::all_of(value.pieces, [](const Piece& piece) { return piece.store == Store::nowhere; }) &&
        value.type.size != 0)
      return "<optimized out>";
    if (depth > kDeepest) return "{...}";
    left_ -= left_ != 0;
    if (value.type.kind == Kind::structure) return structure(value, depth);
    if (value.type.kind == Kind::array) return array(value, depth);
    if (value.type.size > sizeof(uint64_t) || value.type.kind == Kind::opaque) return raw(value);
    if (!value.bytes(machine_)) return "<optimized out>";
    if (value.type.kind != Kind::reference) return scalar(value);
    return fmt::format("@{:#x}: {}", value.bits(machine_), text(value.pointee(machine_), depth + 1));
  }

 private:
  std::string structure(const Value& value, unsigned depth) {
    std::vector<std::string> parts;
    for (const Member& member : value.type.members()) {
      parts.push_back(left_ == 0 ? "..."
                                 : (member.name.empty() ? "" : member.name + " = ") +
                                       text(value.member(member, machine_), depth + 1));
      if (parts.back() == "...") break;
    }
    return fmt::format("{{{}}}", fmt::join(parts, ", "));
  }

  std::string array(const Value& value, unsigned depth) {
    const Type element = value.type.target();
    const uint64_t count = element.size == 0 ? 0 : value.type.size / element.size;
    std::vector<std::string> parts;
    while (parts.size() < count && left_ != 0)
      parts.push_back(text(value.part(element, parts.size() * element.size), depth + 1));
    return fmt::format("{{{}{}}}", fmt::join(parts, ", "), parts.size() < count ? "..." : "");
  }

  std::string raw(const Value& value) {
    constexpr uint64_t kMostShown = 64;
    if (value.type.size == 0 || value.type.size > kMostShown) return fmt::format("<{}>", value.type.name);
    const std::optional<Bytes> bytes = value.bytes(machine_);
    return bytes ? fmt::format("0x{:02x}", fmt::join(bytes->rbegin(), bytes->rend(), "")) : "<optimized out>";
  }

  std::string scalar(const Value& value) {
    const Type& type = value.type;
    const uint64_t bits = value.bits(machine_), plain = extended(bits, 8 * type.size, false);
    const auto as_signed = static_cast<int64_t>(extended(bits, 8 * type.size, true));
    if (format_ == 'x') return fmt::format("{:#x}", plain);
    if (format_ == 't') return fmt::format("{:b}", plain);
    if (format_ == 'u') return fmt::format("{}", plain);
    if (format_ == 'd') return fmt::format("{}", as_signed);
    if (type.kind == Kind::real) return number_text(type, bits);
    if (format_ == 'f' && type.size > 1) return number_text({.kind = Kind::real, .size = type.size}, bits);
    if (type.kind == Kind::pointer) {
      const char* space = type.points_into == Store::lds              ? "local#"
                          : type.points_into == Store::private_memory ? "private#"
                                                                      : "";
      return fmt::format("{}{:#x}", space, plain);
    }
    if (type.kind == Kind::boolean && plain <= 1) return plain == 1 ? "true" : "false";
    for (const Member& enumerator : type.kind == Kind::enumeration ? type.members() : std::vector<Member>()) {
      if (extended(enumerator.first_bit, 8 * type.size, false) == plain) return enumerator.name;
    }
    const std::string number = number_text(type, bits);
    const bool is_letter = (type.is_character || format_ == 'c') && plain >= ' ' && plain <= '~';
    return is_letter ? fmt::format("{} '{:c}'", number, static_cast<char>(plain)) : number;
  }

  Machine& machine_;
  const char format_;
  unsigned left_ = 1 + 256;  // Values that may still be shown.
};

}  // namespace

Type pointer_to(const Type& target, Store store) {
  return {.kind = Kind::pointer, .name = target.name + " *", .size = 8, .points_into = store, .target = [target] {
            return target;
          }};
}

Type array_of(const Type& element, uint64_t count) {
  uint64_t size = 0;
  if (__builtin_mul_overflow(element.size, count, &size)) size = 0;
  const size_t inner = std::min(element.name.find(" ["), element.name.size());
  return {.kind = Kind::array,
          .name = fmt::format("{} [{}]{}", element.name.substr(0, inner), count,
                              element.name.substr(std::min(inner + 1, element.name.size()))),
          .size = size,
          .target = [element] { return element; }};
}

std::optional<Type> builtin_type(std::string_view name) {
  constexpr Kind kSigned = Kind::signed_integer, kUnsigned = Kind::unsigned_integer;
  static const std::map<std::string_view, std::pair<Kind, uint64_t>> kTypes{{"void", {Kind::opaque, 0}},
                                                                            {"bool", {Kind::boolean, 1}},
                                                                            {"char", {kSigned, 1}},
                                                                            {"signed char", {kSigned, 1}},
                                                                            {"unsigned char", {kUnsigned, 1}},
                                                                            {"short", {kSigned, 2}},
                                                                            {"unsigned short", {kUnsigned, 2}},
                                                                            {"int", {kSigned, 4}},
                                                                            {"unsigned", {kUnsigned, 4}},
                                                                            {"unsigned int", {kUnsigned, 4}},
                                                                            {"long", {kSigned, 8}},
                                                                            {"long long", {kSigned, 8}},
                                                                            {"unsigned long", {kUnsigned, 8}},
                                                                            {"unsigned long long", {kUnsigned, 8}},
                                                                            {"size_t", {kUnsigned, 8}},
                                                                            {"int8_t", {kSigned, 1}},
                                                                            {"uint8_t", {kUnsigned, 1}},
                                                                            {"int16_t", {kSigned, 2}},
                                                                            {"uint16_t", {kUnsigned, 2}},
                                                                            {"int32_t", {kSigned, 4}},
                                                                            {"uint32_t", {kUnsigned, 4}},
                                                                            {"int64_t", {kSigned, 8}},
                                                                            {"uint64_t", {kUnsigned, 8}},
                                                                            {"half", {Kind::real, 2}},
                                                                            {"__half", {Kind::real, 2}},
                                                                            {"_Float16", {Kind::real, 2}},
                                                                            {"__bf16", {Kind::real, 2}},
                                                                            {"float", {Kind::real, 4}},
                                                                            {"double", {Kind::real, 8}}};
  const auto found = kTypes.find(name);
  if (found == kTypes.end()) return std::nullopt;
  return Type{found->second.first, std::string(name), found->second.second, name.ends_with("char"), name == "__bf16"};
}

Value Value::of_bits(Type type, uint64_t bits) {
  const ByteView bytes = bytes_of(bits).first(std::min<uint64_t>(type.size, sizeof bits));
  return {std::move(type), {{Store::constant, 0, bytes.size(), {bytes.begin(), bytes.end()}}}};
}

Value Value::in_memory(Type type, Store store, uint64_t address) {
  const uint64_t size = type.size;
  return {std::move(type), {{store, address, size}}};
}

Value Value::part(Type part_type, uint64_t offset) const {
  const Range wanted = Range::of(offset, part_type.size);
  Value result{std::move(part_type)};
  uint64_t start = 0;
  for (const Piece& piece : pieces) {
    const Range own = Range::of(start, piece.size), shared = own & wanted;
    start = own.end;
    if (shared.empty()) continue;
    const uint64_t skipped = shared.begin - own.begin;
    Piece& added = result.pieces.emplace_back(Piece{piece.store, piece.address + skipped, shared.size()});
    if (piece.store == Store::constant)
      append(added.constant, ByteView(piece.constant).subspan(skipped, shared.size()));
  }
  return result;
}

Value Value::member(const Member& member, Machine& machine) const {
  if (member.bits == 0) return part(member.type, member.first_bit / 8);
  const uint64_t shift = member.first_bit % 8;
  const std::optional<Bytes> held =
      member.bits > 64 - shift ? std::nullopt
                               : part({.size = (shift + member.bits + 7) / 8}, member.first_bit / 8).bytes(machine);
  if (!held) return {member.type};
  return of_bits(member.type,
                 extended(value_at<uint64_t>(*held) >> shift, member.bits, member.type.kind == Kind::signed_integer));
}

std::optional<Bytes> Value::bytes(Machine& machine) const {
  if (type.size > kLargestValue)
    throw Error(fmt::format("a value of {} bytes is too large; ask for a part", type.size));
  Bytes all;
  for (const Piece& piece : part(type, 0).pieces) {
    Bytes more = piece.store == Store::constant ? piece.constant : Bytes(piece.size);
    if (piece.store == Store::nowhere ||
        (piece.store != Store::constant && !machine.read(piece.store, piece.address, more)))
      return std::nullopt;
    append(all, more);
  }
  return all.size() == type.size ? std::optional(all) : std::nullopt;
}

Value Value::frozen(Machine& machine) const {
  Value copy = part(type, 0);
  for (Piece& piece : copy.pieces) {
    const std::optional<Bytes> held = Value{{.size = piece.size}, {piece}}.bytes(machine);
    piece = {held ? Store::constant : Store::nowhere, 0, piece.size, held.value_or(Bytes())};
  }
  return copy;
}

uint64_t Value::bits(Machine& machine) const {
  if (!type.is_scalar() || type.size > sizeof(uint64_t))
    throw Error(fmt::format("a value of type {} is no number", type.name));
  const std::optional<Bytes> held = bytes(machine);
  if (!held) throw Error("that value is optimized out here");
  return extended(value_at<uint64_t>(*held), 8 * type.size,
                  type.kind == Kind::signed_integer || type.kind == Kind::enumeration);
}

double Value::real(Machine& machine) const {
  const uint64_t held = bits(machine);
  if (type.kind == Kind::signed_integer) return static_cast<double>(static_cast<int64_t>(held));
  if (type.kind != Kind::real) return static_cast<double>(held);
  return real_in(type, held);
}

Value Value::pointee(Machine& machine, int64_t index) const {
  if (!type.target)
    throw Error(fmt::format("a value of type {} points to nothing; cast it first, as in *(int *)ADDRESS", type.name));
  const Type target = type.target();
  if (target.kind == Kind::opaque && target.size == 0)
    throw Error(fmt::format("the size of {} is not known; cast the pointer, as in ((float *)p)[3]", target.name));
  const uint64_t offset = static_cast<uint64_t>(index) * target.size;
  if (type.kind != Kind::array) return in_memory(target, type.points_into, bits(machine) + offset);
  // An index past the end shows what the kernel would have got.
  const bool is_in_memory = pieces.size() == 1 && pieces[0].is_in_memory();
  return is_in_memory ? in_memory(target, pieces[0].store, pieces[0].address + offset) : part(target, offset);
}

std::string number_text(const Type& type, uint64_t bits) {
  if (type.kind == Kind::real)
    return type.size == sizeof(double) ? fmt::format("{}", real_in(type, bits))
                                       : fmt::format("{}", static_cast<float>(real_in(type, bits)));
  return type.kind == Kind::unsigned_integer
             ? std::to_string(extended(bits, 8 * type.size, false))
             : std::to_string(static_cast<int64_t>(extended(bits, 8 * type.size, true)));
}

std::string value_text(const Value& value, Machine& machine, char format) {
  return ValuePrinter(machine, format).text(value, 0);
}

}  // namespace hsarr::analysis

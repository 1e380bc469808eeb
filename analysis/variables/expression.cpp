#include "analysis/variables/expression.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <map>
#include <utility>

#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

using Kind = Type::Kind;

Value truth(bool value) { return Value::of_bits(*builtin_type("bool"), value); }

Value of_real(const Type& type, double real) {
  if (type.size == sizeof(float)) return Value::of_bits(type, value_at<uint32_t>(bytes_of(static_cast<float>(real))));
  return Value::of_bits(*builtin_type("double"), value_at<uint64_t>(bytes_of(real)));
}

Value address_of(const Value& value) {
  if (value.pieces.size() != 1 || !value.pieces[0].is_in_memory()) throw Error("that value is not in memory here");
  return Value::of_bits(pointer_to(value.type, value.pieces[0].store), value.pieces[0].address);
}

Value without_reference(const Value& value, Machine& machine) {
  return value.type.kind == Kind::reference ? value.pointee(machine) : value;
}

Value as_operand(const Value& value, Machine& machine) {
  const Value plain = without_reference(value, machine);
  return plain.type.kind == Kind::array ? address_of(plain.pointee(machine)) : plain;
}

Value converted(const Value& value, Type type, Machine& machine) {
  if (type.kind == Kind::real) return of_real(type, value.real(machine));
  if (type.kind == Kind::boolean) return truth(is_true(value, machine));
  if (type.kind == Kind::pointer && value.type.kind == Kind::pointer) type.points_into = value.type.points_into;
  if (value.type.kind != Kind::real) return Value::of_bits(type, value.bits(machine));
  const double real = value.real(machine);
  if (!(std::abs(real) < 0x1p63)) throw Error(fmt::format("{} is no {}", real, type.name));
  return Value::of_bits(type, static_cast<int64_t>(real));
}

Type common_type(const Type& a, const Type& b) {
  if (a.kind == Kind::real || b.kind == Kind::real) {
    const auto is_double = [](const Type& type) { return type.kind == Kind::real && type.size == sizeof(double); };
    return *builtin_type(is_double(a) || is_double(b) ? "double" : "float");
  }
  const uint64_t size = std::max({a.size, b.size, uint64_t{sizeof(int)}});
  const auto is_unsigned = [&](const Type& type) {
    return type.size == size && (type.kind == Kind::unsigned_integer || type.kind == Kind::pointer);
  };
  const bool has_sign = !is_unsigned(a) && !is_unsigned(b);
  return *builtin_type(size == sizeof(int) ? (has_sign ? "int" : "unsigned") : has_sign ? "long" : "unsigned long");
}

template <typename Number>
std::optional<bool> comparison(std::string_view sign, Number a, Number b) {
  const std::map<std::string_view, bool> outcomes{{"==", a == b}, {"!=", a != b}, {"<", a < b},
                                                  {">", a > b},   {"<=", a <= b}, {">=", a >= b}};
  const auto found = outcomes.find(sign);
  return found == outcomes.end() ? std::nullopt : std::optional(found->second);
}

uint64_t integer_result(std::string_view sign, uint64_t a, uint64_t b, bool has_sign) {
  const auto signed_a = static_cast<int64_t>(a), signed_b = static_cast<int64_t>(b);
  if ((sign == "/" || sign == "%") && b == 0) throw Error("that divides by zero");
  if (sign == "/") return !has_sign ? a / b : signed_b == -1 ? -a : signed_a / signed_b;
  if (sign == "%") return !has_sign ? a % b : signed_b == -1 ? 0 : signed_a % signed_b;
  if (sign == "<<") return a << b % 64;
  if (sign == ">>") return has_sign ? signed_a >> b % 64 : a >> b % 64;
  return sign == "+"   ? a + b
         : sign == "-" ? a - b
         : sign == "*" ? a * b
         : sign == "&" ? a & b
         : sign == "|" ? a | b
                       : a ^ b;
}

Value pointer_sum(std::string_view sign, const Value& pointer, const Value& other, Machine& machine) {
  const uint64_t step = std::max<uint64_t>(pointer.type.target().size, 1), a = pointer.bits(machine),
                 b = other.bits(machine);
  if (other.type.kind == Kind::pointer)
    return Value::of_bits(*builtin_type("long"), integer_result("/", a - b, step, true));
  return Value::of_bits(pointer.type, sign == "+" ? a + b * step : a - b * step);
}

Value binary(std::string_view sign, const Value& left, const Value& right, Machine& machine) {
  if (sign == "@") {
    const Piece first = address_of(left).pointee(machine).pieces[0];
    return Value::in_memory(array_of(left.type, right.bits(machine)), first.store, first.address);
  }
  const Value a = as_operand(left, machine), b = as_operand(right, machine);
  if (a.type.kind == Kind::pointer && (sign == "+" || sign == "-")) return pointer_sum(sign, a, b, machine);
  if (b.type.kind == Kind::pointer && sign == "+") return pointer_sum(sign, b, a, machine);
  const Type type = common_type(a.type, b.type);
  if (type.kind == Kind::real) {
    // A float equals the literal that is printed for it.
    const bool is_single =
        std::min(a.type.kind == Kind::real ? a.type.size : 8, b.type.kind == Kind::real ? b.type.size : 8) < 8;
    const double x = a.real(machine), y = b.real(machine);
    if (const auto outcome = is_single ? comparison<float>(sign, x, y) : comparison(sign, x, y)) return truth(*outcome);
    if (sign.find_first_of("+-*/") == sign.npos) throw Error(fmt::format("{} takes integers", sign));
    return of_real(type, sign == "+" ? x + y : sign == "-" ? x - y : sign == "*" ? x * y : x / y);
  }
  const bool has_sign = type.kind == Kind::signed_integer;
  const uint64_t x = converted(a, type, machine).bits(machine), y = converted(b, type, machine).bits(machine);
  if (const auto outcome = has_sign ? comparison<int64_t>(sign, x, y) : comparison(sign, x, y)) return truth(*outcome);
  return Value::of_bits(type, integer_result(sign, x, y, has_sign));
}

Value unary(char sign, const Value& operand, Machine& machine) {
  const Value value = without_reference(operand, machine);
  if (sign == '*') return value.pointee(machine);
  if (sign == '&') return address_of(value);
  if (sign == '!') return truth(!is_true(value, machine));
  const Value minus_one = Value::of_bits(*builtin_type("int"), UINT64_MAX);
  return sign == '+' ? value : binary(sign == '-' ? "*" : "^", value, minus_one, machine);
}

// Looks in base classes and anonymous members too. `left` bounds that, since a stranger's types may hold themselves.
std::optional<Value> find_member(const Value& whole, const std::string& name, Machine& machine, unsigned& left) {
  if (whole.type.kind != Kind::structure || left == 0) return std::nullopt;
  --left;
  const std::vector<Member> members = whole.type.members();
  if (const auto own = std::ranges::find(members, name, &Member::name); own != members.end())
    return whole.member(*own, machine);
  for (const Member& member : members) {
    if (!member.name.empty()) continue;
    if (auto found = find_member(whole.member(member, machine), name, machine, left)) return found;
  }
  return std::nullopt;
}

Value member_of(const Value& operand, const std::string& name, Machine& machine) {
  Value whole = without_reference(operand, machine);
  if (whole.type.kind == Kind::pointer) whole = whole.pointee(machine);
  unsigned most_structures = 100;
  if (const auto found = find_member(whole, name, machine, most_structures)) return *found;
  throw Error(fmt::format("{} has no member {}", whole.type.name, name));
}

class ExpressionParser {
 public:
  explicit ExpressionParser(std::string_view text) : rest_(text) { advance(); }

  Expression whole() {
    Expression expression = operation(0);
    if (!token_.empty()) refuse("an operator");
    return expression;
  }

 private:
  static bool is_word_letter(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
  }
  bool is_number() const { return !token_.empty() && std::isdigit(static_cast<unsigned char>(token_[0])) != 0; }
  bool is_word() const { return !token_.empty() && is_word_letter(token_[0]) && !is_number(); }

  std::string_view advance() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    size_t length = std::min<size_t>(rest_.size(), 1);
    for (const std::string_view pair : {"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"})
      length += rest_.starts_with(pair);
    if (rest_.size() >= 3 && rest_[0] == '\'' && rest_[2] == '\'') length = 3;
    const bool is_decimal =
        length != 0 && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0 && !rest_.starts_with("0x");
    const auto goes_on = [&](size_t at) {
      const bool is_exponents_sign = (rest_[at] == '-' || rest_[at] == '+') && rest_[at - 1] == 'e';
      return is_word_letter(rest_[at]) || (is_decimal && (rest_[at] == '.' || is_exponents_sign));
    };
    while (length != 0 && is_word_letter(rest_[0]) && length < rest_.size() && goes_on(length)) ++length;
    const std::string_view next = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return std::exchange(token_, next);
  }

  [[noreturn]] void refuse(std::string_view wanted) const {
    if (token_ == "=") throw Error("a replay cannot be changed; to compare, write ==");
    throw Error(token_.empty() ? fmt::format("the expression ends where {} should come", wanted)
                               : fmt::format("'{}' stands where {} should", printable(token_), wanted));
  }

  bool take(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void require(std::string_view token) {
    if (!take(token)) refuse(token);
  }

  Expression operation(size_t level) {
    constexpr std::array kLevels{"||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "@", "+ -", "* / %"};
    if (level == kLevels.size()) return prefixed();
    Expression left = operation(level + 1);
    for (const auto signs = split(kLevels[level], " "); std::ranges::count(signs, token_) != 0;) {
      const std::string sign(advance());
      left = [sign, left = std::move(left), right = operation(level + 1)](Scope& scope) {
        if (sign == "&&") return truth(is_true(left(scope), scope) && is_true(right(scope), scope));
        if (sign == "||") return truth(is_true(left(scope), scope) || is_true(right(scope), scope));
        return binary(sign, left(scope), right(scope), scope);
      };
    }
    return left;
  }

  Expression prefixed() {
    constexpr unsigned kDeepest = 50;
    if (++depth_ > kDeepest) throw Error(fmt::format("the expression is nested more than {} deep", kDeepest));
    Expression expression;
    if (token_.size() == 1 && std::string_view("-+!~*&").find(token_) != token_.npos) {
      const char sign = advance()[0];
      expression = [sign, operand = prefixed()](Scope& scope) { return unary(sign, operand(scope), scope); };
    } else if (const std::optional<Type> type = cast()) {
      expression = [type = *type, operand = prefixed()](Scope& scope) {
        return converted(as_operand(operand(scope), scope), type, scope);
      };
    } else {
      expression = suffixed(primary());
    }
    --depth_;
    return expression;
  }

  std::optional<Type> cast() {
    constexpr unsigned kMostStars = 8;
    const ExpressionParser start = *this;
    std::string name;
    if (take("(")) {
      while (is_word()) {
        if (const std::string_view word = advance(); word != "const")
          name += (name.empty() ? "" : " ") + std::string(word);
      }
    }
    std::optional<Type> type = builtin_type(name);
    for (unsigned stars = 0; type && stars < kMostStars && take("*"); ++stars) type = pointer_to(*type);
    if (type && take(")")) return type;
    *this = start;
    return std::nullopt;
  }

  Expression suffixed(Expression whole) {
    for (;;) {
      if (take("[")) {
        whole = [whole = std::move(whole), index = operation(0)](Scope& scope) {
          const uint64_t number = without_reference(index(scope), scope).bits(scope);
          return without_reference(whole(scope), scope).pointee(scope, static_cast<int64_t>(number));
        };
        require("]");
      } else if (take(".") || take("->")) {
        if (!is_word()) refuse("a member's name");
        whole = [whole = std::move(whole), name = std::string(advance())](Scope& scope) {
          return member_of(whole(scope), name, scope);
        };
      } else {
        return whole;
      }
    }
  }

  static Expression constant(const Value& value) {
    return [value](Scope&) { return value; };
  }

  Expression primary() {
    if (take("(")) {
      Expression inner = operation(0);
      require(")");
      return inner;
    }
    if (token_.size() == 3 && token_[0] == '\'') return constant(Value::of_bits(*builtin_type("char"), advance()[1]));
    if (is_number()) return constant(number());
    if (!is_word()) refuse("a value");
    const std::string name(advance());
    if (take("#")) return in_space(name);
    if (name == "true" || name == "false") return constant(truth(name == "true"));
    return [name](Scope& scope) { return scope.look_up(name); };
  }

  Expression in_space(const std::string& name) {
    static const std::map<std::string, Store> kSpaces{{"global", Store::generic},
                                                      {"local", Store::lds},
                                                      {"lds", Store::lds},
                                                      {"private", Store::private_memory},
                                                      {"private_lane", Store::private_memory}};
    if (!kSpaces.contains(name)) throw Error(fmt::format("{}# is not one of global#, local# and private#", name));
    return [store = kSpaces.at(name), address = prefixed()](Scope& scope) {
      return Value::of_bits(pointer_to({}, store), address(scope).bits(scope));
    };
  }

  Value number() {
    const bool is_hex = token_.starts_with("0x");
    const char *first = token_.data() + (is_hex ? 2 : 0), *end = token_.data() + token_.size();
    uint64_t whole = 0;
    double real = 0;
    const auto as_whole = std::from_chars(first, end, whole, is_hex ? 16 : 10);
    const std::string_view suffix(as_whole.ptr, end);
    if (as_whole.ec == std::errc() && suffix.find_first_not_of("uUlL") == suffix.npos) {
      advance();
      const bool is_long = whole > INT32_MAX || suffix.find_first_of("lL") != suffix.npos;
      const bool has_sign = whole <= INT64_MAX && suffix.find_first_of("uU") == suffix.npos;
      return Value::of_bits(*builtin_type(std::string(has_sign ? "" : "unsigned ") + (is_long ? "long" : "int")),
                            whole);
    }
    const bool is_float = token_.ends_with('f');
    if (const auto as_real = std::from_chars(first, end, real);
        is_hex || as_real.ec != std::errc() || as_real.ptr != end - is_float)
      refuse("a number");
    advance();
    return of_real(*builtin_type(is_float ? "float" : "double"), real);
  }

  std::string_view rest_, token_;
  unsigned depth_ = 0;
};

}  // namespace

bool is_true(const Value& value, Machine& machine) { return as_operand(value, machine).real(machine) != 0; }

Expression parse_expression(std::string_view text) {
  if (text.size() > kLongestExpression)
    throw Error(fmt::format("an expression may have {} characters at most", kLongestExpression));
  return ExpressionParser(text).whole();
}

}  // namespace hsarr::analysis

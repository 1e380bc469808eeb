#include "tests/isa/cases.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <set>
#include <sstream>

#include "emulator/isa/decode/opcodes.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

using Strings = std::vector<std::string>;

constexpr uint32_t kUntouched = 0xcdcdcdcd;

Strings split(const std::string& text, char separator) {
  Strings parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream >> std::ws, part, separator);) {
    parts.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
  }
  return parts;
}

// Each example once for each row, with the row's cells in place of $`first`, and of the characters that follow it.
std::vector<Example> for_each_row(const std::vector<Example>& examples, const std::vector<Example>& rows, char first) {
  if (rows.empty()) return examples;
  std::vector<Example> result;
  for (const Example& row : rows) {
    const Strings cells = split(row.text.substr(1), '|');
    for (Example example : examples) {
      for (size_t i = 0; i < cells.size(); ++i)
        replace_all(example.text, {'$', static_cast<char>(first + i)}, cells[i]);
      example.origins.push_back(row.origins[0]);
      result.push_back(example);
    }
  }
  return result;
}

// The examples have only halves that need no rounding.
uint32_t half_bits(double value) {
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  return sign | (((exponent + 14) << 10) + static_cast<uint32_t>(std::ldexp(std::abs(value), 10 - exponent)));
}

uint64_t parse_number(const std::string& text, bool is_wide) {
  if (text == "_") return uint64_t{kUntouched} << 32 | kUntouched;
  if (const size_t colon = text.find(':'); colon != std::string::npos) {
    return parse_number(text.substr(0, colon), false) << 16 | (parse_number(text.substr(colon + 1), false) & 0xffff);
  }
  if (text.find_first_of(".nhp") == std::string::npos) return std::stoull(text, nullptr, 0);
  const double value = std::strtod(text.c_str(), nullptr);
  if (text.ends_with('h')) return half_bits(value);
  return is_wide ? std::bit_cast<uint64_t>(value) : std::bit_cast<uint32_t>(static_cast<float>(value));
}

std::vector<uint32_t> parse_words(const std::string& text, bool is_wide) {
  std::vector<uint32_t> words;
  for (std::string number : split(text, ' ')) {
    const bool is_long = number.ends_with('L');
    if (is_long) number.pop_back();
    const uint64_t value = parse_number(number, is_wide || is_long);
    words.push_back(value);
    if (is_wide || is_long) words.push_back(value >> 32);
  }
  return words;
}

std::string describe_difference(const Snapshot& actual, const Snapshot& expected) {
  using Rows = std::array<Snapshot::Row, sizeof(Snapshot) / sizeof(Snapshot::Row)>;
  const auto got = std::bit_cast<Rows>(actual), wanted = std::bit_cast<Rows>(expected);
  const size_t row = std::ranges::mismatch(got, wanted).in1 - got.begin(), count = actual.vectors.size();
  const size_t lane = std::ranges::mismatch(got[row], wanted[row]).in1 - got[row].begin();
  std::ostringstream text;
  if (row < count) text << 'v' << row + Snapshot::kFirstVector;
  if (row / count == 1) text << 's' << row - count + Snapshot::kFirstScalar;
  if (row / count == 2) text << std::array{"scc", "lds", "global"}.at(row % count);
  text << '[' << lane << "] is " << std::hex << std::showbase << got[row][lane] << ", not " << wanted[row][lane];
  return text.str();
}

}  // namespace

std::vector<Example> read_examples() {
  std::vector<Example> all, patterns, rows, more_rows;
  const auto end_block = [&] {
    for (const Example& example : for_each_row(for_each_row(patterns, more_rows, 'a'), rows, '1'))
      all.push_back(example);
    patterns = rows = more_rows = {};
  };
  for (const auto& file : std::filesystem::directory_iterator(source("tests/isa/cases"))) {
    if (file.path().extension() != ".txt") continue;
    std::istringstream lines(read_file(file.path()));
    unsigned number = 0;
    for (std::string line; std::getline(lines, line);) {
      const Example example{line, {file.path().filename().string() + ":" + std::to_string(++number)}};
      if (line.empty()) {
        end_block();
      } else if (line[0] != '#') {
        (line[0] == '|' ? rows : line[0] == '+' ? more_rows : patterns).push_back(example);
      }
    }
    end_block();
  }
  return all;
}

Case::Case(const Example& example, const Target& target) : target_(target) {
  std::string text = example.text;
  if (text.starts_with('[')) {
    const auto fits = [&](const std::string& part) { return target.name().find(part) != std::string::npos; };
    if (std::ranges::none_of(split(text.substr(1, text.find(']') - 1), ' '), fits)) return;
    text.erase(0, text.find(']') + 1);
  }
  replace_all(text, "VCC", target.wave_size == 32 ? "vcc_lo" : "vcc");
  // gfx12 takes no constant for a buffer's scalar offset.
  if (isa::is_gfx12(target.gpu) && text.find("s_buffer") == std::string::npos)
    replace_all(text, "s[4:7], 0", "s[4:7], null");
  static const std::set<std::string> kKinds = {"v", "vv", "_v", "s", "ss", "_s", "mask", "scc", "lds", "global"};
  for (size_t open = 0; (open = text.find('(', open + 1)) != std::string::npos;) {
    const size_t start = text.find_last_not_of("abcdefghijklmnopqrstuvwxyz_", open - 1) + 1,
                 close = text.find(')', open);
    const std::string kind = text.substr(start, open - start);
    if (!kKinds.contains(kind)) continue;
    text.replace(start, close + 1 - start, place(kind, text.substr(open + 1, close - open - 1)));
    open = start;
  }
  assembly_ = text;
}

// Gives the operand's text.
std::string Case::place(const std::string& kind, const std::string& values) {
  const size_t arrow = values.find("->");
  const bool is_wide = kind == "vv" || kind == "ss";
  Value& value = values_.emplace_back(kind == "mask" || kind.size() > 2 ? kind : kind.substr(kind.size() - 1));
  value.before = parse_words(values.substr(0, arrow), is_wide);
  if (arrow != std::string::npos) value.after = parse_words(values.substr(arrow + 2), is_wide);
  if (kind == "scc" || kind == "lds" || kind == "global") return "";
  for (Words* words : {&value.before, &value.after}) {
    if (kind == "mask" && !words->empty()) *words = Words(target_.wave_size / 32, -words->front());
  }

  const unsigned count = std::max(value.before.size(), value.after.size());
  const std::string file = value.kind == "v" ? "v" : "s";
  unsigned& next = file == "v" ? next_vector_ : next_scalar_;
  next += -next % std::min(std::bit_ceil(count), file == "v" ? 2U : 4U);
  value.first_register = next;
  next += count;
  if (kind[0] == '_') return "";
  return file + "[" + std::to_string(value.first_register) + ":" + std::to_string(next - 1) + "]";
}

std::string Case::check(const Code& code) const {
  const auto mentions = [&](const char* word) { return assembly_.find(word) != std::string::npos; };
  const auto is_memory = [](const Value& value) { return value.kind == "lds" || value.kind == "global"; };
  if (std::ranges::any_of(values_, is_memory)) return check(code, 1, true);
  std::string complaint = check(code, ~uint64_t{0}, false);
  if (!complaint.empty() || mentions("exec") || mentions("lane")) return complaint;
  complaint = check(code, 0x00ff'1234'ffff'8421, false);
  return complaint.empty() ? "" : complaint + ", with some lanes inactive";
}

std::string Case::check(const Code& code, uint64_t exec, bool one_wave) const {
  Snapshot start;
  std::memset(&start, kUntouched & 0xff, sizeof start);
  start.scc = {};
  const auto put = [&](Snapshot& snapshot, const Value& value, const Words& words, bool is_result) {
    const unsigned threads = is_result && one_wave ? target_.wave_size : Snapshot::kThreads;
    for (unsigned i = 0; i < words.size(); ++i) {
      if (value.kind == "lds" || value.kind == "global") {
        (value.kind == "lds" ? snapshot.lds : snapshot.global)[i] = words[i];
      } else if (value.kind == "v") {
        uint32_t* row = snapshot.v(value.first_register + i).data();
        for (unsigned lane = 0; lane < threads; ++lane) {
          if (!is_result || (exec >> lane % target_.wave_size & 1) != 0) row[lane] = words[i];
        }
      } else {
        const uint32_t word = words[i] & (is_result && value.kind == "mask" ? exec >> (32 * i) : ~0U);
        std::fill_n((value.kind == "scc" ? snapshot.scc : snapshot.s(value.first_register + i)).data(), threads, word);
      }
    }
  };
  for (const Value& value : values_) put(start, value, value.before, false);
  Snapshot expected = start;
  for (const Value& value : values_) put(expected, value, value.after, true);
  try {
    const Snapshot actual = run_snippet(target_, code, start, exec, one_wave);
    return std::memcmp(&actual, &expected, sizeof actual) == 0 ? "" : describe_difference(actual, expected);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace hsarr::test

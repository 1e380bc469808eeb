#include "hsa/kernel_names.h"

#include <fmt/format.h>

#include <atomic>
#include <cstdlib>

#include "base/bytes.h"
#include "base/text.h"

namespace hsarr {
namespace {

std::atomic<bool> full_names = false;
constexpr size_t kHashLetters = 8;
constexpr int kTemplateDepth = 3;
constexpr std::string_view kEllipsis = "...";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Where `sought` first stands outside all brackets; or else the size of the text.
size_t find_outside_brackets(std::string_view text, std::string_view sought) {
  size_t at = 0;
  for (size_t depth = 0; at < text.size() && (depth != 0 || !text.substr(at).starts_with(sought)); ++at) {
    if (std::string_view("<({[").find(text[at]) != text.npos) ++depth;
    if (std::string_view(">)}]").find(text[at]) != text.npos && depth != 0) --depth;
  }
  return at;
}

std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; (end = find_outside_brackets(text, separator)) < text.size();) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

// What stands between the bracket at `open` and its partner.
std::string_view bracketed(std::string_view text, size_t open, std::string_view closing) {
  text.remove_prefix(open + 1);
  return text.substr(0, find_outside_brackets(text, closing));
}

// A C++ name or template argument without scopes and parameters, and with `depth` levels of template arguments.
std::string outline(std::string_view text, int depth) {
  if (text.starts_with("&(")) text = bracketed(text, 1, ")");  // A function's address.
  const std::vector<std::string_view> scopes = split_outside_brackets(text, "::");
  const auto is_lambda = [](std::string_view scope) { return scope.starts_with("{lambda") || scope.starts_with("$_"); };
  const auto lambda = std::find_if(scopes.begin() + 1, scopes.end(), is_lambda);
  const std::string_view name = *std::prev(lambda);
  const std::string_view suffix = lambda == scopes.end() ? "" : "::lambda";  // Known by the function that holds it.

  if (name.starts_with('(')) return std::string(name.substr(name.rfind(')') + 1));  // A cast of a constant.
  const size_t open = std::min(name.find_first_of("<("), name.size());
  if (!name.substr(open).starts_with('<')) return fmt::format("{}{}", name.substr(0, open), suffix);
  if (depth == 0) return fmt::format("{}<{}>{}", name.substr(0, open), kEllipsis, suffix);
  std::vector<std::string> arguments;
  for (std::string_view argument : split_outside_brackets(bracketed(name, open, ">"), ", ")) {
    if (argument.ends_with(' ')) argument.remove_suffix(1);
    arguments.push_back(outline(argument, depth - 1));
  }
  return fmt::format("{}<{}>{}", name.substr(0, open), fmt::join(arguments, ", "), suffix);
}

// GCC calls the kernels that it makes of a function's regions "f(int) [clone ._omp_fn.0]".
std::string function_gist(std::string_view name) {
  constexpr std::string_view kClone = " [clone ";
  const size_t clone = find_outside_brackets(name, kClone);
  const std::string_view suffix = clone == name.size() ? "" : bracketed(name, clone + kClone.size() - 1, "]");
  name = name.substr(0, clone);
  // The result's type ends at the last space before the parameters.
  const std::vector<std::string_view> words = split_outside_brackets(name, " ");
  const auto function = std::ranges::find_if(words, [](std::string_view word) { return word.ends_with(')'); });
  if (function != words.end()) name.remove_prefix(function->data() - name.data());
  return outline(name, kTemplateDepth).append(suffix);
}

// For a symbol that is too long or too new for the demangler: the last of the names that it starts with, each of which
// follows its length.
std::string symbol_gist(std::string_view symbol) {
  std::string_view name = symbol;
  for (size_t at = symbol.find_first_not_of("_ZNLK"); at < symbol.size() && is_digit(symbol[at]);) {
    size_t length = 0;
    for (; at < symbol.size() && is_digit(symbol[at]) && length < symbol.size(); ++at) {
      length = 10 * length + (symbol[at] - '0');
    }
    name = symbol.substr(at, length);
    at = symbol.find_first_not_of('L', at + name.size());
  }
  return printable(name);  // A length may end within a character.
}

std::string cxx_gist(std::string_view name) { return name.starts_with("_Z") ? symbol_gist(name) : function_gist(name); }

// Clang's are "__omp_offloading_DEVICE_FILE_FUNCTION_lLINE".
std::string openmp_gist(std::string_view name) {
  for (int number = 0; number < 2; ++number) name.remove_prefix(name.find('_') + 1);
  const size_t line = std::min(name.rfind("_l"), name.size());
  return fmt::format("omp_{}{}", cxx_gist(printable(demangle(std::string(name.substr(0, line))))), name.substr(line));
}

// Tensile's give the layout, the types and the tile, as in "Cijk_Ailk_Bljk_SB_MT64x32x16", and then all of the tuning.
std::string tensile_gist(std::string_view name) {
  const size_t tile = name.find("_MT");
  return std::string(name.substr(0, tile == name.npos ? tile : name.find('_', tile + 1)));
}

std::string gist_of(std::string_view name) {
  constexpr std::string_view kOpenMp = "__omp_offloading_";
  if (name.starts_with(kOpenMp)) return openmp_gist(name.substr(kOpenMp.size()));
  return name.starts_with("Cijk_") ? tensile_gist(name) : cxx_gist(name);
}

std::string cut_to(size_t size, std::string text) {
  if (text.size() <= size) return text;
  size -= kEllipsis.size();
  while (size != 0 && (text[size] & 0xc0) == 0x80) --size;  // Not within a character of UTF-8.
  return text.erase(size).append(kEllipsis);
}

std::string hash_letters(std::string_view name) {
  constexpr std::string_view kLetters = "0123456789abcdefghjkmnpqrstvwxyz";
  std::string letters;
  for (uint64_t hash = checksum_of({reinterpret_cast<const uint8_t*>(name.data()), name.size()});
       letters.size() < kHashLetters; hash /= kLetters.size()) {
    letters += kLetters[hash % kLetters.size()];
  }
  return letters;
}

}  // namespace

std::string short_name(std::string_view name) {
  if (name.size() <= kLongestShortName) return std::string(name);
  const std::string tag = "#" + hash_letters(name);
  return cut_to(kLongestShortName - tag.size(), gist_of(name)) + tag;
}

std::string bare_name(std::string_view name) {
  const std::string gist = gist_of(name);
  return gist.substr(0, gist.find('<'));
}

std::vector<std::string_view> parameter_types(std::string_view name) {
  if (!name.ends_with(')')) return {};
  size_t open = name.size() - 1;
  for (int depth = 1; depth != 0 && open != 0;) {
    --open;
    depth += (name[open] == ')') - (name[open] == '(');
  }
  return split_outside_brackets(bracketed(name, open, ")"), ", ");
}

std::string shown_name(std::string_view name) { return full_names ? std::string(name) : short_name(name); }

void show_full_names(bool wanted) { full_names = wanted; }
bool shows_full_names() { return full_names; }

}  // namespace hsarr

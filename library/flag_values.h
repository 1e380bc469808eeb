#pragma once

// The kinds of value that flags take.

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/regression/corpus.h"
#include "replay/request.h"

namespace hsarr::library {

template <typename T>
struct Syntax {
  std::string placeholder;  // For the help. Lower case stands for itself, as in "gpu|emulator".
  std::string complaint;    // Follows a value that `parse` refuses.
  std::function<std::optional<T>(std::string_view)> parse;
};

Syntax<std::string> any_text(std::string placeholder);
Syntax<std::string> file_name(std::string placeholder);  // Any text but the empty one.
Syntax<uint64_t> whole_number(uint64_t least = 0, uint64_t most = UINT64_MAX, std::string placeholder = "N");

Syntax<double> seconds();
Syntax<double> percent();
Syntax<Range> dispatch_range();
Syntax<Range> watched_bytes();
Syntax<engine::Shard> shard();
Syntax<replay::Tolerance> tolerance();

template <typename T>
Syntax<T> one_of(std::vector<std::pair<std::string_view, T>> choices) {
  std::vector<std::string_view> words(choices.size());
  std::ranges::transform(choices, words.begin(), [](const auto& choice) { return choice.first; });
  return {fmt::to_string(fmt::join(words, "|")), fmt::format("is not one of {}", fmt::join(words, ", ")),
          [choices](std::string_view text) -> std::optional<T> {
            for (const auto& [word, value] : choices) {
              if (word == text) return value;
            }
            return std::nullopt;
          }};
}

Syntax<std::string> one_word_of(const std::vector<std::string_view>& words);

}  // namespace hsarr::library

#pragma once

// Text files that users write, as their editors save them.

#include <filesystem>
#include <functional>
#include <string_view>

namespace hsarr {

// Calls visit(line, number). An Error that it throws gains the file's name and the line's number.
void for_each_line(const std::filesystem::path& file, const std::function<void(std::string_view, size_t)>& visit);

}  // namespace hsarr

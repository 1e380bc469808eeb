#pragma once

// Kernels' names for people. Those of templates, lambdas and generated kernels run to hundreds of characters.

#include <string>
#include <string_view>
#include <vector>

namespace hsarr {

constexpr size_t kLongestShortName = 80;

// The name itself if it is short. Otherwise its gist and a hash of the whole, as in "scale<__half, 64>#7m2kqa0d". It
// depends on nothing but the name, so it is the same in every command and every trace.
std::string short_name(std::string_view name);

// Without scopes, template arguments and parameters, as in "scale".
std::string bare_name(std::string_view name);

// The name as a message gives it: short, unless whole ones were asked for.
std::string shown_name(std::string_view name);

// For this process. A replayer is told by its request.
void show_full_names(bool wanted);
bool shows_full_names();

// Those of a demangled function, as in {"int", "Job<float>"}. None for any other name.
std::vector<std::string_view> parameter_types(std::string_view name);

}  // namespace hsarr

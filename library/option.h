#pragma once

// Declaring a flag. CLI11 is slow to compile, so only the two files that declare flags include this.

#include <CLI/CLI.hpp>

#include "hsarr/error.h"
#include "library/flag_values.h"

namespace hsarr::library {

// A flag with a value; or, with a name that has no dashes, a positional argument.
template <typename Target, typename T>
CLI::Option* option(CLI::App& app, const std::string& name, Target& target, const Syntax<T>& syntax,
                    const std::string& description) {
  const auto read = [&target, syntax, flag = name.substr(name.find(',') + 1)](const std::string& text) {
    const std::optional<T> value = syntax.parse(text);
    if (!value) throw Error(fmt::format("{} '{}' {}", flag, text, syntax.complaint));
    target = static_cast<T>(*value);
  };
  return app.add_option_function<std::string>(name, read, description)->type_name(syntax.placeholder);
}

void trace_argument(CLI::App& app, auto& trace) {
  option(app, "TRACE", trace, file_name(""), "A file from `hsarr record`")->required();
}

}  // namespace hsarr::library

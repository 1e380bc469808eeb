#pragma once

// How hsarr answers whoever ran it.

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

namespace hsarr {
class TraceReader;
}

namespace hsarr::tools {

constexpr int kExitOk = 0;
constexpr int kExitDiffers = 1;
constexpr int kExitUsage = 2;
constexpr int kExitFault = 3;
constexpr int kExitHang = 4;
constexpr int kExitUnsupported = 5;
constexpr int kExitNotRecorded = 125;

// Writes to standard error, with control characters made visible. A failure to do so changes nothing.
void write_diagnostic(std::string_view message);

template <typename... Values>
void warn(fmt::format_string<Values...> format, Values&&... values) {
  write_diagnostic(fmt::format(format, std::forward<Values>(values)...));
}

// For a command whose answer would not show that it is about only the start of a trace.
void warn_of_damage(const std::filesystem::path& trace);

// If `output` leads to the file or pipe on standard output, whatever is printed from now on goes to standard error.
void leave_standard_output_to(const std::filesystem::path& output);

// For a command that found nothing wrong. That proves nothing if the trace lacks part of the run, and then it says so.
int status_of_no_fault_in(const TraceReader& trace, const std::filesystem::path& path);

void print_json(const nlohmann::ordered_json& json);

// Throws std::system_error if standard output cannot be written, as fmt::print does when its buffer is full.
void flush_output();

}  // namespace hsarr::tools

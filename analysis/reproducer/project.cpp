#include "analysis/reproducer/project.h"

#include <fmt/format.h>

#include <cctype>

#include "analysis/output_file.h"
#include "base/range.h"
#include "base/text.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kStatementsPerFunction = 500;  // Compilers are slow on longer ones.
constexpr size_t kMaxNameLength = 40;

constexpr std::string_view kProjectCMakeLists =
#include "analysis/reproducer/project/CMakeLists.txt.in.inc"
    ;
constexpr std::string_view kProjectGpuHeader =
#include "analysis/reproducer/project/gpu.h.inc"
    ;
constexpr std::string_view kProjectGpuSource =
#include "analysis/reproducer/project/gpu.cpp.inc"
    ;
constexpr std::string_view kProjectPrintf =
#include "hsa/device_printf.h.inc"
    ;
constexpr std::string_view kProjectHostcall =
#include "hsa/hostcall.h.inc"
    ;

bool is_letter_or_digit(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

std::string as_comment(std::string_view text) {
  std::string comment = printable(text);
  std::ranges::replace(comment, '\\', '/');  // At the end of a line, one would take in the next.
  return comment;
}

}  // namespace

std::string as_string_literal(std::string_view text) {
  std::string literal;
  for (const char letter : text) {
    const bool plain = is_letter_or_digit(letter) || letter == '_' || letter == '.';
    literal += plain ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<uint8_t>(letter));
  }
  return '"' + literal + '"';
}

Project::Project(std::filesystem::path directory) : directory_(std::move(directory)) {
  std::filesystem::create_directories(directory_ / "data");
}

std::string Project::name_address(std::string_view hint, uint64_t address, std::string_view comment) {
  std::string name(hint.substr(0, kMaxNameLength));
  std::ranges::replace_if(name, std::not_fn(is_letter_or_digit), '_');
  name = fmt::format("{}_{}", name, name_counts_[name]++);
  constants_ += fmt::format("constexpr Address {} = {:#x};  // {}\n", name, address, as_comment(comment));
  return name;
}

std::string Project::bytes(ByteView contents, std::string_view purpose, std::string_view extension) {
  if (all_zero(contents)) return fmt::format("Bytes({})", contents.size());
  const auto [file, is_new] =
      data_files_.try_emplace(hash_of(contents), fmt::format("{}{}.{}", purpose, data_files_.size(), extension));
  if (is_new) write_whole(directory_ / "data" / file->second, contents);
  return fmt::format("data(\"{}\")", file->second);
}

void Project::finish() const {
  std::string source =
      "// A recorded workload, one operation at a time. CMakeLists.txt says how to run it.\n\n#include \"gpu.h\"\n\n" +
      constants_;
  std::string calls;
  for_each_piece({0, statements_.size()}, kStatementsPerFunction, 0, [&](Range part) {
    const std::string name = fmt::format("part{}", part.begin / kStatementsPerFunction + 1);
    source += fmt::format("\nstatic void {}() {{\n  {}\n}}\n", name,
                          fmt::join(std::span(statements_).subspan(part.begin, part.size()), "\n  "));
    calls += fmt::format("  {}();\n", name);
  });
  source +=
      fmt::format("\nint main(int argc, char** argv) {{\n  start(argc, argv);\n{}  return finish();\n}}\n", calls);
  write_whole(directory_ / "main.cpp", source);
  write_whole(directory_ / "CMakeLists.txt", kProjectCMakeLists);
  write_whole(directory_ / "gpu.h", kProjectGpuHeader);
  write_whole(directory_ / "gpu.cpp", kProjectGpuSource);
  write_whole(directory_ / "device_printf.h", kProjectPrintf);
  write_whole(directory_ / "hostcall.h", kProjectHostcall);
}

}  // namespace hsarr::analysis

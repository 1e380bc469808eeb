#pragma once

// The files of a stand-alone reproducer: those of project/ as they are, main.cpp, and the data that it reads.

#include <filesystem>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/bytes.h"

namespace hsarr::analysis {

// Text from a trace, made harmless for C++ source.
std::string as_string_literal(std::string_view text);

class Project {
 public:
  explicit Project(std::filesystem::path directory);

  // Declares a constant for an address, and gives its name, which is `hint` or like it.
  std::string name_address(std::string_view hint, uint64_t address, std::string_view comment);

  // An expression that gives these bytes.
  std::string bytes(ByteView contents, std::string_view purpose, std::string_view extension = "bin");

  void add_statement(std::string statement) { statements_.push_back(std::move(statement)); }
  void finish() const;

 private:
  std::filesystem::path directory_;
  std::string constants_;
  std::vector<std::string> statements_;
  std::map<std::string, size_t> name_counts_;
  std::unordered_map<Hash, std::string> data_files_;
};

}  // namespace hsarr::analysis

#pragma once

#include <string_view>

#include "emulator/report.h"

namespace hsarr::emulator {

// Sends records to the report file. With no file, it prints those that mean trouble.
class Reporter {
 public:
  explicit Reporter(std::string file) : file_(std::move(file)) {}

  void report(const Record& record) const;

 private:
  std::string file_;
};

// A line on standard error. It takes no lock that the program could be holding.
void complain(std::string_view message);

}  // namespace hsarr::emulator

#pragma once

#include <string_view>

#include "emulator/report.h"
#include "emulator/settings.h"

namespace hsarr::emulator {

// Sends records to the report file. With no file, it prints those that mean trouble.
class Reporter {
 public:
  explicit Reporter(Settings settings) : settings_(std::move(settings)) {}

  const Settings& settings() const { return settings_; }
  void report(const Record& record) const;

 private:
  Settings settings_;
};

// A line on standard error. It takes no lock that the program could be holding.
void complain(std::string_view message);

}  // namespace hsarr::emulator

#pragma once

#include <mutex>
#include <string_view>

#include "emulator/report.h"

namespace hsarr::emulator {

// Sends records to the engine, from any thread. With no connection, it prints those that mean trouble.
class Reporter {
 public:
  explicit Reporter(int socket) : engine_(socket) {}

  void report(const Record& record) const;

 private:
  bool send(const Record& record) const;

  EmulatorEnd engine_;
  mutable std::mutex sending_;
};

// A line on standard error. It takes no lock that the program could be holding.
void complain(std::string_view message);

}  // namespace hsarr::emulator

#pragma once

// The functions and source lines of a recorded program's own code, from its files on this machine.

#include <map>
#include <memory>
#include <string>

namespace hsarr::analysis {

class HostFrames {
 public:
  HostFrames();
  ~HostFrames();

  // "function at path:line", or as much of it as the file tells, for a return address at this offset.
  std::string describe(const std::string& path, uint64_t offset);

 private:
  struct Object;
  std::map<std::string, std::unique_ptr<Object>> objects_;
};

}  // namespace hsarr::analysis

#pragma once

#include <stdexcept>

namespace hsarr {

// Bad usage or unreadable input. The message is for the user: it names the cause and the next step.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Sound input that cannot be replayed on this machine or runtime.
class Unsupported : public Error {
 public:
  using Error::Error;
};

}  // namespace hsarr

#pragma once

// The slots through which loaded code calls the functions of other libraries.

#include <cstdint>
#include <functional>
#include <string_view>

namespace hsarr::capture {

struct Import {
  std::string_view name;
  uint64_t slot = 0;
  bool is_only_called = true;  // Otherwise the code may also use the function's address.
  bool is_read_only = false;

  void redirect(uint64_t function) const;
};

// Of the program, whose path is empty, and of the libraries. `visit` may not call the loader.
void for_each_import(const std::function<bool(std::string_view path)>& is_wanted,
                     const std::function<void(const Import&)>& visit);

}  // namespace hsarr::capture

#pragma once

// What a program and spoiling_runtime.cpp agree on.

namespace hsarr::spoiled {

// The launch to spoil asks for this much more LDS than the whole KiB that it uses.
constexpr unsigned kMark = 236;

// That kernel's first argument. It adds the salt into each of so many results, one for each work-item.
struct Arguments {
  unsigned count;
  unsigned salt;
};

}  // namespace hsarr::spoiled

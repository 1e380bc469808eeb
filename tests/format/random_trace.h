#pragma once

#include <random>
#include <string>
#include <vector>

#include "format/trace_reader.h"

namespace hsarr::test {

using Random = std::mt19937_64;

Bytes random_bytes(Random& random, size_t size);

// A host write, as the writer is given it and the reader must give it back.
struct Sample {
  uint64_t address = 0;
  Bytes data;

  bool operator==(const Sample&) const = default;
};

// Of every size that a blob may have, with zeros and repeats among them.
std::vector<Sample> random_samples(Random& random, size_t count, size_t largest = kBlockSize);

void write_samples(const std::string& path, const std::vector<Sample>& samples);

// As far as the trace can be read.
std::vector<Sample> read_samples(TraceReader& trace);

bool is_prefix(const std::vector<Sample>& part, const std::vector<Sample>& whole);

}  // namespace hsarr::test

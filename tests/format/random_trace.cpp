#include "tests/format/random_trace.h"

#include "format/trace_writer.h"
#include "hsarr/error.h"

namespace hsarr::test {

Bytes random_bytes(Random& random, size_t size) {
  Bytes bytes(align_up(size, 8));
  for (size_t at = 0; at < size; at += 8) {
    const uint64_t word = random();
    std::memcpy(&bytes[at], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

std::vector<Sample> random_samples(Random& random, size_t count, size_t largest) {
  std::vector<Sample> samples;
  while (samples.size() < count) {
    const size_t sizes[] = {0, 1, 256, 257, largest, random() % 300, random() % largest};
    Sample sample{random(), random_bytes(random, sizes[random() % std::size(sizes)])};
    if (random() % 8 == 0) std::ranges::fill(sample.data, 0);
    if (random() % 8 == 0 && !samples.empty()) sample.data = samples[random() % samples.size()].data;
    samples.push_back(std::move(sample));
  }
  return samples;
}

void write_samples(const std::string& path, const std::vector<Sample>& samples) {
  TraceWriter writer(path);
  for (const Sample& sample : samples) {
    writer.add([&](schema::Event::Builder event) {
      event.initWrite().setAddress(sample.address);
      writer.store(event.getWrite().initData(), sample.data);
    });
  }
  writer.finish();
}

std::vector<Sample> read_samples(TraceReader& trace) {
  std::vector<Sample> samples;
  try {
    for (const Event event : trace.events()) {
      if (event.isWrite()) samples.push_back({event.getWrite().getAddress(), trace.read(event.getWrite().getData())});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): trace.damage() names it.
  }
  return samples;
}

bool is_prefix(const std::vector<Sample>& part, const std::vector<Sample>& whole) {
  return std::ranges::mismatch(part, whole).in1 == part.end();
}

}  // namespace hsarr::test

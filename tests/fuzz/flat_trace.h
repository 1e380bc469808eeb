#pragma once

// A trace with nothing between a fuzzer and its events: no compression, no checksums, and every blob inside its event.
// Each event is a word that holds its length in words, and then those.

#include <filesystem>

#include "base/bytes.h"

namespace hsarr::fuzz {

std::vector<Bytes> split_events(ByteView flat);
Bytes join_events(const std::vector<Bytes>& events);

Bytes flatten(const std::filesystem::path& trace);

// A short seed: without bulk data, and with only the first call to a function among those that have no effect.
Bytes abridge(const std::filesystem::path& trace);

// Makes a trace file with sound checksums of any bytes: a finished one, or one whose recorder died at once.
void write_in_chunks(ByteView flat, const std::filesystem::path& trace);
void write_in_journal(ByteView flat, const std::filesystem::path& trace);

// Corrects the checksums of a finished trace file after its bytes have been changed.
void reseal(Bytes& file);

void write_bytes(ByteView bytes, const std::filesystem::path& path);

}  // namespace hsarr::fuzz

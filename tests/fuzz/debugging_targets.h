#pragma once

// The readers behind `hsarr debug`. Each may throw Error.

#include <filesystem>

#include "base/bytes.h"

namespace hsarr::fuzz {

void read_location(ByteView input);
std::vector<Bytes> locations(const std::filesystem::path& trace);

void read_debug_information(ByteView elf);

void read_typed_text(ByteView input);
std::vector<Bytes> typed_texts(const std::filesystem::path& trace);

}  // namespace hsarr::fuzz

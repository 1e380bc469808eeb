#pragma once

// Phrases that several commands use.

#include <string>

#include "format/event.h"

namespace hsarr::analysis {

std::string hex(uint64_t value);
std::string hex(ByteView bytes);

std::string size_text(uint64_t bytes);  // "512 bytes", "1.5 MiB"

// "1 copy", "2 copies". Without a plural, an s is added.
std::string counted(uint64_t count, std::string_view singular, std::string_view plural = {});

// Each line that is not empty, printable, indented and ended.
std::string printable_lines(std::string_view text, std::string_view indent = {});
std::string last_line(std::string_view text);  // Printable too.

// The C name of a constant of one of hsa/value_types.h's enumerations, or else its number.
std::string constant_name(const ValueType& type, uint32_t value);

std::string describe_ending(schema::End::How how, uint32_t code);
std::string describe(schema::End::Reader end);          // "exited with status 0"
std::string describe(schema::Failure::Reader failure);  // "a GPU memory fault on the page at 0x..."
std::string describe(schema::Copy::Reader copy);        // "copy of 4096 bytes"

}  // namespace hsarr::analysis

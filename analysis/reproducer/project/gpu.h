#pragma once

// The few things that main.cpp does with ROCr. Each returns when its work is over.
//
// Addresses are those of the recorded process. Buffers land elsewhere now, so every address is translated, and so is
// each aligned 8-byte word of written data and of kernel arguments that points into a buffer.

#include <array>
#include <cstdint>
#include <vector>

using Address = uint64_t;
using Bytes = std::vector<uint8_t>;

constexpr int kHost = -1;  // In place of a GPU's number.

struct Argument {
  uint32_t offset;
  uint32_t size;
  uint64_t value;
};

struct Launch {
  Address queue;
  Address kernel;
  uint16_t dimensions;
  std::array<uint32_t, 3> grid;  // In work-items.
  std::array<uint16_t, 3> workgroup;
  uint32_t group_segment_size;
  uint32_t private_segment_size;
  std::vector<Argument> arguments;  // Other bytes are zero.
};

void start(int argc, char** argv);
int finish();  // Gives the exit status.

Bytes data(const char* file_name);

// Host memory is usually fine-grained, and a GPU's coarse-grained. Some atomics work only on the latter kind.
enum Grain { kUsualGrain, kOtherGrain };
void allocate(Address buffer, uint64_t size, int gpu, Grain grain = kUsualGrain);
void release(Address buffer);
void write_memory(Address to, Bytes bytes);
void write_memory(Address to, const Bytes& bytes, const Bytes& mask);  // With a bit for each byte to change.
void copy(Address to, Address from, uint64_t size);
void fill(Address to, uint32_t pattern, uint64_t size);
void check(Address at, const Bytes& expected);

void define_variable(int executable, int gpu, const char* name, Address address);
void load_code(int executable, int gpu, Address code, uint64_t size, Bytes file);
void freeze(int executable);

void create_queue(Address queue, int gpu, uint32_t type);
void destroy_queue(Address queue);
void answer_hostcalls(Address buffer);  // So that printf and assert go on. Their text is not shown.
void launch(const Launch& launch);

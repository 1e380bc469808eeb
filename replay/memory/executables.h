#pragma once

#include <list>

#include "replay/memory/rebuilt_memory.h"

namespace hsarr::replay {

// Executables, with their code objects at the recorded addresses.
class Executables {
 public:
  Executables(Context& context, RebuiltMemory& memory) : context_(context), memory_(memory) {}

  void create(schema::Executable::Reader executable);
  void define(schema::Variable::Reader variable);
  void load(schema::Code::Reader code);
  void freeze(uint64_t recorded);
  void destroy(uint64_t recorded);
  void destroy_all();

  std::vector<Range> blocks_of(uint64_t recorded) const;

 private:
  struct Loaded {
    Range range;
    Bytes file;  // The runtime keeps a pointer to it.
    Live reader;
  };

  Context& context_;
  Runtime& runtime_ = context_.runtime;
  RebuiltMemory& memory_;
  std::map<uint64_t, std::list<Loaded>> executables_;
};

}  // namespace hsarr::replay

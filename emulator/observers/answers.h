#pragma once

// Finds the thread and the instruction by which a dispatch touches some bytes.

#include "emulator/observers/facts.h"
#include "emulator/observers/search.h"

namespace hsarr::isa {

std::unique_ptr<Search> search_answer(Subject subject, const Question& question);

}  // namespace hsarr::isa

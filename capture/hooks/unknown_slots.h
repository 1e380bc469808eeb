#pragma once

// Entries for the slots of ROCr's tables that are newer than hsarr. Nothing is known of their arguments or results, so
// an entry reports the call, and then jumps to the runtime's function with registers and stack as they were.

#include "hsa/functions.h"

namespace hsarr::capture {

using Registers = std::array<uint64_t, kRegisterArguments>;

// Returns the function to go on to.
using UnknownHook = AnyFunction (*)(uint16_t id, const Registers& arguments) noexcept;

// The entry that calls `hook` with this id, which is below kFunctionIds. All entries share the last hook given.
AnyFunction entry_for_unknown(uint16_t id, UnknownHook hook);

}  // namespace hsarr::capture

#pragma once

// `hsarr why`: follows a value back through registers, LDS, memory, copies and earlier dispatches, to where it began.

#include "engine/debug/history.h"
#include "model/origin.h"

namespace hsarr::engine {

// In the units of isa::Lineage::effort(). The first is some tens of seconds.
constexpr uint64_t kFullEffort = 100'000'000, kBriefEffort = 4'000'000;

bool has_value_to_follow(const replay::Result& result);

// All of these throw Error if there is nothing to follow.

// The address that faulted, the word that a hang polls, or the first byte that differs.
Origins origins_of_failure(History& history, uint64_t effort = kFullEffort);
// As they are after a dispatch, or else at last.
Origins origins_of_bytes(History& history, Range bytes, std::optional<uint64_t> dispatch_number);
// Of a thread's value; or without one, of the address that it is about to use.
Origins origins_in_thread(History& history, const Whereabouts& where, const std::optional<analysis::Value>& value,
                          const std::string& subject);

}  // namespace hsarr::engine

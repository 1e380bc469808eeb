#include "engine/debug/breakpoints.h"

#include <fmt/core.h>

#include "base/text.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

using BreakpointKind = Breakpoint::Kind;

constexpr uint64_t kLargestWatch = 64 * kKiB;

}  // namespace

bool goes_by(const std::string& symbol, const std::string& name) {
  const std::string whole = printable(demangle(symbol));
  const std::string before_parameters = whole.substr(0, whole.rfind('('));
  return name == symbol || name == whole || name == short_name(whole) || name == bare_name(whole) ||
         name == before_parameters || before_parameters.ends_with(" " + name) ||
         before_parameters.ends_with("::" + name);
}

std::optional<uint64_t> Coordinates::within(const std::array<uint32_t, 3>& size) const {
  const bool fits =
      index ? *index / size[0] / size[1] < size[2] : id[0] < size[0] && id[1] < size[1] && id[2] < size[2];
  return fits ? std::optional(index.value_or(flat_index(id, size))) : std::nullopt;
}

std::optional<isa::Watched> watched_bytes_of(const Breakpoint& breakpoint) {
  if (breakpoint.kind != BreakpointKind::watch || breakpoint.watched.pieces.size() != 1) return std::nullopt;
  const analysis::Piece piece = resolved(breakpoint.watched.pieces[0]);
  if (piece.store != analysis::Store::generic && piece.store != analysis::Store::lds) return std::nullopt;
  const bool is_lds = piece.store == analysis::Store::lds;
  return isa::Watched{
      is_lds ? isa::Space::lds : isa::Space::global, Range::of(piece.address, piece.size),
      is_lds && breakpoint.conditions.workgroup ? breakpoint.conditions.workgroup->index.value_or(0) : 0};
}

std::vector<size_t> Breakpoints::one_dispatch_of_each_kernel() const {
  std::set<const Kernel*> seen{nullptr};
  std::vector<size_t> firsts;
  for (size_t dispatch = 0; dispatch < history_.dispatches().size(); ++dispatch) {
    if (seen.insert(history_.dispatches()[dispatch].kernel).second) firsts.push_back(dispatch);
  }
  return firsts;
}

unsigned Breakpoints::add(Breakpoint breakpoint) {
  if (breakpoint.conditions.dispatch) history_.find_number(*breakpoint.conditions.dispatch);
  const std::vector<size_t> kernels = one_dispatch_of_each_kernel();
  if (breakpoint.kind == BreakpointKind::watch) {
    const std::optional<isa::Watched> bytes = watched_bytes_of(breakpoint);
    if (!bytes)
      throw Error("only global memory and LDS can be watched; for a variable, try `why` or `break LINE if CONDITION`");
    if (bytes->range.empty() || bytes->range.size() > kLargestWatch)
      throw Error(
          fmt::format("from 1 to {} bytes can be watched, and that has {}", kLargestWatch, bytes->range.size()));
  } else if (breakpoint.kind == BreakpointKind::line) {
    uint64_t first = UINT64_MAX;
    for (const size_t dispatch : kernels)
      first = std::min(
          first,
          history_.code(dispatch).statements().first_line_from(breakpoint.name, breakpoint.line).value_or(first));
    if (first == UINT64_MAX) {
      throw Error(
          fmt::format("no kernel of this replay has code for {}:{} or after it; lines need -g or -gline-tables-only",
                      breakpoint.name, breakpoint.line));
    }
    breakpoint.line = first;
    breakpoint.text = fmt::format("{}:{}", breakpoint.name, first);
  }
  const bool has_code =
      std::ranges::any_of(kernels, [&](size_t dispatch) { return !resolve(breakpoint, dispatch).empty(); });
  if (!has_code && breakpoint.kind != BreakpointKind::watch && breakpoint.kind != BreakpointKind::dispatch)
    throw Error(fmt::format("{} is in no kernel that this replay runs; `info dispatches` lists them", breakpoint.text));
  all_[++last_number_] = std::move(breakpoint);
  return last_number_;
}

std::pair<std::string, uint64_t> Breakpoints::source_of(const Breakpoint& breakpoint) {
  for (const size_t dispatch : one_dispatch_of_each_kernel()) {
    for (const uint64_t address : resolve(breakpoint, dispatch)) {
      const std::vector<Frame>& frames = history_.code(dispatch).at(address).frames;
      if (const Frame& own = frames[own_depth(frames) - 1]; own.line != 0) return {own.file, own.line};
    }
  }
  throw Error(fmt::format("{} has no source line in any kernel that this replay runs", breakpoint.text));
}

std::string Breakpoints::recorded_path(const std::string& path) {
  const std::vector<std::string_view> wanted = split(path, "/");
  std::pair<ptrdiff_t, std::string> best{0, path};
  for (const size_t dispatch : one_dispatch_of_each_kernel()) {
    for (const std::string& file : history_.code(dispatch).statements().files()) {
      const std::vector<std::string_view> parts = split(file, "/");
      const ptrdiff_t shared =
          std::mismatch(wanted.rbegin(), wanted.rend(), parts.rbegin(), parts.rend()).first - wanted.rbegin();
      if (shared > best.first) best = {shared, file};
    }
  }
  return best.second;
}

Breakpoint& Breakpoints::at(unsigned number) {
  if (!all_.contains(number))
    throw Error(fmt::format("there is no breakpoint {}; `info breakpoints` lists them", number));
  return all_[number];
}

void Breakpoints::remove(unsigned number) {
  at(number);
  all_.erase(number);
}

std::set<uint64_t> Breakpoints::resolve(const Breakpoint& breakpoint, size_t dispatch) {
  const Launched& launched = history_.dispatches()[dispatch];
  const Kernel& kernel = *launched.kernel;
  if (breakpoint.kind == BreakpointKind::watch) return {};
  if (breakpoint.kind == BreakpointKind::dispatch) return {kernel.entry};
  std::set<uint64_t> addresses;
  if (breakpoint.kind == BreakpointKind::address) {
    const uint64_t offset = *breakpoint.address - launched.load_base;
    if (offset < launched.object->read_only_size() || !history_.code(dispatch).at(offset).function.empty())
      addresses = {offset};
  } else if (breakpoint.kind == BreakpointKind::line) {
    addresses = history_.code(dispatch).statements().starts_of_line(breakpoint.name, breakpoint.line);
  } else {
    const auto add_function = [&](Range function) {
      addresses.insert(breakpoint.address ? function.begin + *breakpoint.address
                                          : history_.code(dispatch).statements().end_of_prologue(function));
    };
    if (goes_by(kernel.symbol, breakpoint.name)) {
      add_function(Range::of(kernel.entry, kernel.code_size));
      return addresses;
    }
    if (!breakpoint.address) addresses = history_.code(dispatch).statements().starts_of_inlined(breakpoint.name);
    for (const CodeSymbol& function : launched.object->functions()) {
      if (function.name.find(bare_name(breakpoint.name)) != std::string::npos &&
          goes_by(function.name, breakpoint.name))
        add_function(Range::of(function.address, function.size));
    }
  }
  std::erase_if(addresses, [&](uint64_t address) {
    return std::ranges::any_of(launched.object->kernels(), [&](const auto& other) {
      return &other.second != &kernel && Range::of(other.second.entry, other.second.code_size).contains(address);
    });
  });
  return addresses;
}

const std::set<uint64_t>& Breakpoints::addresses_of(unsigned number, size_t dispatch) {
  static const std::set<uint64_t> kNone;
  const Breakpoint& breakpoint = all_[number];
  const Launched& launched = history_.dispatches()[dispatch];
  if (!breakpoint.is_enabled || !launched.kernel ||
      breakpoint.conditions.dispatch.value_or(launched.number) != launched.number)
    return kNone;
  const std::pair key(number, launched.kernel);
  return addresses_.contains(key) ? addresses_[key] : addresses_[key] = resolve(breakpoint, dispatch);
}

bool Breakpoints::stops_once(unsigned number, size_t dispatch) {
  const Breakpoint& breakpoint = all_[number];
  if (!breakpoint.conditions.hold_for_all_threads() || addresses_of(number, dispatch).empty()) return false;
  return breakpoint.kind == BreakpointKind::dispatch ||
         (breakpoint.kind == BreakpointKind::function && !breakpoint.address &&
          goes_by(history_.dispatches()[dispatch].kernel->symbol, breakpoint.name));
}

std::vector<std::pair<unsigned, std::optional<uint64_t>>> Breakpoints::at_start_of(size_t dispatch) {
  const Launched& launched = history_.dispatches()[dispatch];
  std::vector<std::pair<unsigned, std::optional<uint64_t>>> found;
  for (const auto& [number, breakpoint] : all_) {
    if (!stops_once(number, dispatch)) continue;
    const uint64_t offset = *addresses_of(number, dispatch).begin();
    found.emplace_back(number,
                       offset == launched.kernel->entry ? std::nullopt : std::optional(launched.load_base + offset));
  }
  return found;
}

bool Breakpoints::accepts(unsigned number, size_t dispatch, const isa::Pass& pass, uint32_t thread, Hit& hit) {
  const Breakpoint& breakpoint = all_[number];
  const std::shared_ptr<isa::Player> player = history_.player(dispatch);
  if (breakpoint.conditions.workgroup &&
      breakpoint.conditions.workgroup->within(player->beginning().workgroups) != pass.workgroup)
    return false;
  const std::array<uint32_t, 3> size = size_of_workgroup(*player, pass.workgroup);
  if (thread >= size[0] * size[1] * size[2] ||
      (breakpoint.conditions.thread && breakpoint.conditions.thread->within(size) != thread))
    return false;
  std::string trouble;
  try {
    ThreadView view(history_, dispatch, pass, thread);
    if (breakpoint.conditions.expression && breakpoint.kind == BreakpointKind::line)
      view.select(depth_of_line(view.frames(), breakpoint.line));
    if (breakpoint.conditions.expression && !analysis::is_true(breakpoint.conditions.expression(view), view))
      return false;
  } catch (const Error& error) {
    trouble = error.what();
  }
  hit = {number, {pass.workgroup, thread}, trouble};
  return true;
}

std::optional<isa::Lookout> Breakpoints::lookout(size_t dispatch, Direction direction, Focus preferred, bool is_alone,
                                                 Hit& hit) {
  const Launched& launched = history_.dispatches()[dispatch];
  std::multimap<uint64_t, unsigned> by_pc;
  std::vector<unsigned> watchers;
  isa::Lookout lookout;
  for (const auto& [number, breakpoint] : all_) {
    for (const uint64_t offset : addresses_of(number, dispatch)) {
      if (!stops_once(number, dispatch)) by_pc.emplace(launched.load_base + offset, number);
    }
    const std::optional<isa::Watched> watched = watched_bytes_of(breakpoint);
    if (!watched || !breakpoint.is_enabled ||
        breakpoint.conditions.dispatch.value_or(launched.number) != launched.number)
      continue;
    if (watched->space == isa::Space::global && !history_.label(dispatch).first_written_in(watched->range)) continue;
    watchers.push_back(number);
    lookout.watched.push_back(*watched);
  }
  if (by_pc.empty() && watchers.empty()) return std::nullopt;

  const std::shared_ptr<isa::Player> player = history_.player(dispatch, direction);
  const unsigned wave_size = player->beginning().wave_size;
  // A kernel whose arguments are preloaded starts past its entry.
  for (auto entry = by_pc.end();
       launched.kernel && launched.load_base + launched.kernel->entry != player->beginning().pc &&
       (entry = by_pc.find(launched.load_base + launched.kernel->entry)) != by_pc.end();
       by_pc.erase(entry))
    by_pc.emplace(player->beginning().pc, entry->second);

  std::set<uint64_t> turns;
  std::set<std::optional<uint64_t>> workgroups;
  for (const auto& [pc, number] : by_pc) {
    const std::optional<Coordinates>& chosen = all_[number].conditions.workgroup;
    workgroups.insert(chosen ? std::optional(chosen->within(player->beginning().workgroups).value_or(UINT64_MAX))
                             : std::nullopt);
  }
  for (const isa::Watched& watched : lookout.watched) {
    if (watched.space == isa::Space::lds) workgroups.insert(watched.workgroup);
    if (watched.space == isa::Space::global)
      std::ranges::copy(player->turns_that_may_write(watched.range), std::inserter(turns, turns.end()));
  }
  lookout.wants_turn = [=](uint64_t turn) {
    return workgroups.contains(std::nullopt) || workgroups.contains(player->course().turns[turn]) ||
           turns.contains(turn);
  };
  lookout.stops_at = [=, this, &hit](const isa::Pass& pass) {
    const uint32_t first = pass.moment.wave * wave_size;
    const bool has_preferred = pass.workgroup == preferred.workgroup && preferred.thread - first < wave_size;
    for (auto [entry, end] = by_pc.equal_range(pass.pc); entry != end; ++entry) {
      const auto is_hit = [&](uint32_t thread) {
        return (pass.active >> (thread - first) & 1) != 0 && accepts(entry->second, dispatch, pass, thread, hit);
      };
      if (has_preferred && is_hit(preferred.thread)) return true;
      for (uint32_t lane = 0; !is_alone && lane < wave_size; ++lane) {
        if (is_hit(first + lane)) return true;
      }
    }
    return false;
  };
  lookout.stops_for = [=, this, &hit](const isa::Pass& pass, const isa::Change& change) {
    if (is_alone && pass.moment.wave != preferred.thread / wave_size) return false;
    if (!accepts(watchers[change.watched], dispatch, pass, change.thread, hit)) return false;
    hit.change = change;
    return true;
  };
  return lookout;
}

}  // namespace hsarr::engine

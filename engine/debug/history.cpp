#include "engine/debug/history.h"

#include <fmt/core.h>

#include <ranges>

#include "analysis/decode/kernargs.h"
#include "analysis/variables/variables.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

constexpr size_t kMostPlayers = 3;
constexpr size_t kMostUntouchedBlocks = 64;

DeviceOptions on_one_emulated_thread(DeviceOptions options) {
  if (options.kind == DeviceKind::gpu)
    throw Error("this needs the emulator, which can run a kernel again and again; leave out --device gpu");
  options.kind = DeviceKind::emulator;
  options.emulator.threads = 1;
  return options;
}

replay::Request request_for(const HistoryOptions& options) {
  replay::Request own = options.request;
  own.takes_turns = own.list_supplies = true;
  replay::Request request = join(own, options.job);
  if (!request.job || options.job.rank) return request;
  options.heartbeat("Replaying the job");
  const replay::Result whole = investigate(ReplayRunner(request, on_one_emulated_thread(options.device)), request);
  return focus_on(ranks_of(request), place_of_failure(whole));
}

// The metadata has no types.
analysis::Type guessed_type(const analysis::DecodedArgument& argument) {
  using analysis::builtin_type;
  const size_t size = argument.bytes.size();
  if (argument.pointer) return analysis::pointer_to({});
  if (size != 1 && size != 2 && size != 4 && size != 8)
    return size % 4 == 0 ? analysis::array_of(*builtin_type("int"), size / 4)
                         : analysis::array_of(*builtin_type("uint8_t"), size);
  return *builtin_type(fmt::format("int{}_t", 8 * size));
}

}  // namespace

History::History(HistoryOptions options)
    : options_(std::move(options)),
      request_(request_for(options_)),
      runner_(request_, on_one_emulated_thread(options_.device)),
      shelf_(
          options_.history_mib * kMiB, [this] { runner_.run(request_, runner_.device().settings(), &shelf_); },
          [this](size_t count) { beat(fmt::format("Replaying dispatch {}", count)); }),
      trace_(request_.trace) {
  Touches* touches = request_.job ? &touches_.emplace(request_) : nullptr;
  const replay::Result whole = investigate(
      runner_, request_, {.checks = options_.checks, .is_for_people = true, .tapes = &shelf_, .touches = touches});
  result_ = part_of(whole, place_of(request_));
  request_ = mended(request_, whole);
  if (result_.outcome == replay::Outcome::unsupported && shelf_.labels().empty())
    throw Unsupported(result_.failure->message.text());
  survey();
}

void History::survey() {
  dispatches_.resize(shelf_.labels().size());
  for (size_t index = 0; index < dispatches_.size(); ++index) by_operation_[label(index).operation] = index;
  writers_.emplace(trace_, result_.supplies);
  TraceState state(trace_);
  for (const Event event : trace_.events()) {
    files_.apply(event);
    writers_->apply(event, state);
    if (const auto index = state.is_dispatch(event) ? find_operation(operation_of(event)) : std::nullopt) {
      const hsa_kernel_dispatch_packet_t packet = packet_of(event.getPacket()).dispatch();
      const ByteView kernargs = view(event.getPacket().getKernargs());
      Launched& launched = dispatches_[*index] = {state.dispatches(),
                                                  operation_of(event),
                                                  state.events(),
                                                  state.kernel_name(packet.kernel_object),
                                                  packet,
                                                  {kernargs.begin(), kernargs.end()}};
      if ((launched.kernel = state.kernel_at(packet.kernel_object))) {
        launched.load_base = packet.kernel_object - launched.kernel->descriptor;
        launched.object = state.buffer_at(packet.kernel_object)->code;
        launched.file = files_.loaded_at(launched.load_base);
      }
    }
    state.apply(event);
    note_life(event, state);
  }
  submitted_ = state.dispatches();
}

void History::note_life(Event event, const TraceState& state) {
  if (event.isFree() || event.isStop() || event.isDestroyExecutable()) {
    const auto has_gone = [&](const auto& entry) {
      if (!state.buffer_at(entry.first)) buffers_[entry.second].freed = state.events() - 1;
      return !state.buffer_at(entry.first);
    };
    if (!event.isFree()) std::erase_if(live_buffers_, has_gone);
    if (const auto freed = event.isFree() ? live_buffers_.find(event.getFree()) : live_buffers_.end();
        freed != live_buffers_.end() && has_gone(*freed))
      live_buffers_.erase(freed);
  }
  const uint64_t address = event.isAllocate()   ? event.getAllocate().getAddress()
                           : event.isLoadCode() ? event.getLoadCode().getAddress()
                                                : 0;
  if (const Buffer* made = address == 0 ? nullptr : state.buffer_at(address)) {
    live_buffers_[address] = buffers_.size();
    buffers_.emplace_back(*made).code = nullptr;
  }
}

std::optional<size_t> History::find_operation(uint64_t operation) const {
  const auto found = by_operation_.find(operation);
  return found == by_operation_.end() ? std::nullopt : std::optional(found->second);
}

size_t History::find_number(uint64_t number) const {
  const auto found = std::ranges::find(dispatches_, number, &Launched::number);
  if (found != dispatches_.end()) return found - dispatches_.begin();
  if (number >= submitted_) {
    throw Error(fmt::format("there is no dispatch {}: the trace has {}, numbered from 0", number,
                            analysis::counted(submitted_, "dispatch", "dispatches")));
  }
  throw Error(
      fmt::format("dispatch {} ran no instruction in this replay, which gives {}", number, outcome_text(result_)));
}

std::shared_ptr<isa::Player> History::player(size_t dispatch, Direction direction) {
  const auto kept = std::ranges::find(players_, dispatch, [](const auto& entry) { return entry.first; });
  if (kept != players_.end()) {
    players_.splice(players_.begin(), players_, kept);
  } else {
    const auto between_turns = [this, activity = fmt::format("Running dispatch {}", dispatches_.at(dispatch).number)] {
      beat(activity);
    };
    players_.emplace_front(dispatch, std::make_shared<isa::Player>(shelf_.tape(dispatch, direction), between_turns));
    if (players_.size() > kMostPlayers) players_.pop_back();
  }
  return players_.front().second;
}

LoadedCode& History::code(size_t dispatch) {
  const Launched& launched = dispatches_.at(dispatch);
  if (!launched.file) throw Error(fmt::format("the trace has no code object for dispatch {}", launched.number));
  if (const auto known = code_.find(launched.file); known != code_.end()) return known->second;
  return code_.try_emplace(launched.file, launched.file->read(trace_), launched.file->isa).first->second;
}

void History::load_latest_code() {
  constexpr uint64_t kMostBytes = 256 * kMiB;
  uint64_t bytes = 0;
  for (size_t dispatch = dispatches_.size(); dispatch-- > 0;) {
    const Launched& launched = dispatches_[dispatch];
    if (!launched.file || !launched.kernel || code_.contains(launched.file)) continue;
    if ((bytes += launched.file->size) > kMostBytes) return;
    beat("Reading debug information");
    code(dispatch).is_in_prologue(launched.kernel->entry);
  }
}

std::vector<Argument> History::arguments(size_t dispatch) {
  const Launched& launched = dispatches_.at(dispatch);
  std::vector<analysis::Variable> declared;
  if (launched.kernel) {
    LoadedCode& own = code(dispatch);
    const uint64_t entry = launched.kernel->entry;
    declared = analysis::variables_in(own.disassembler().lines(), own.at(entry).source, 0, entry);
    std::erase_if(declared, [](const analysis::Variable& variable) { return !variable.is_parameter; });
  }
  std::vector<Argument> all;
  auto next = declared.begin();
  for (const analysis::DecodedArgument& decoded : analysis::decode_kernargs(launched.kernel, launched.kernargs)) {
    // The metadata has nothing for a parameter of an empty class.
    const auto is_empty = [](const analysis::Type& type) {
      return type.members && type.size <= 1 && type.members().empty();
    };
    while (next != declared.end() && next->type.size != decoded.bytes.size() && is_empty(next->type)) ++next;
    const analysis::Variable* own = decoded.hidden || next == declared.end() ? nullptr : &*next++;
    const bool fits = own && own->type.size == decoded.bytes.size();
    all.push_back({fits && !own->name.empty() ? own->name : decoded.name, decoded.name, decoded.hidden,
                   analysis::Value::in_memory(fits ? own->type : guessed_type(decoded), analysis::Store::generic,
                                              launched.kernarg_range().begin + decoded.offset)});
  }
  return all;
}

Site History::site_of(size_t dispatch, const isa::Place& place) {
  const Launched& launched = dispatches_.at(dispatch);
  Site site{0, place.workgroup, place.thread, place.thread, printable(place.operation)};
  if (!launched.kernel) return site;
  site.kernel_offset = static_cast<int64_t>(place.pc - launched.load_base - launched.kernel->entry);
  site.lane %= launched.kernel->wave_size;
  const std::string text = code(dispatch).disassembler().instruction_at(place.pc - launched.load_base).text;
  if (!text.empty() && !text.starts_with('.')) site.instruction = text;
  const std::vector<uint64_t> calls(place.callers.rbegin(), place.callers.rend());
  const std::vector<Frame> frames = code(dispatch).frames(launched.load_base, place.pc, calls);
  for (const Frame& frame : frames | std::views::reverse) {
    if (frame.line != 0) site.source.push_back(frame.place());
  }
  return site;
}

const Bytes& History::untouched_block(const Launched& dispatch, Range block) {
  const std::pair key(dispatch.operation, block.begin);
  if (untouched_.contains(key)) return untouched_[key];
  beat("Replaying for memory that this dispatch does not touch");
  replay::Request request = request_;
  request.stop_before_event = dispatch.event;
  request.wanted_memory = {block};
  Bytes bytes(block.size());
  if (!runner_.run(request, runner_.device().settings()).memory.read_at(0, bytes))
    throw Error(fmt::format("dispatch {} does not touch {:#x}, and a replay up to it did not get there",
                            dispatch.number, block.begin));
  if (untouched_.size() == kMostUntouchedBlocks) untouched_.clear();
  return untouched_[key] = std::move(bytes);
}

void History::read(size_t dispatch, uint64_t address, std::span<uint8_t> bytes) {
  const Launched& launched = dispatches_.at(dispatch);
  const Range wanted = Range::of(address, bytes.size());
  if (wanted.size() != bytes.size()) throw Error(fmt::format("there is no memory at {:#x}", address));
  if (launched.kernarg_range().contains(wanted)) {
    copy_bytes(ByteView(launched.kernargs).subspan(address - launched.kernarg_range().begin, bytes.size()),
               bytes.data());
    return;
  }
  for_each_piece(wanted, kPageSize, 0, [&](Range piece) {
    const std::span<uint8_t> part = bytes.subspan(piece.begin - address, piece.size());
    if (player(dispatch)->read(piece.begin, part)) return;
    const Buffer* buffer = buffer_at(piece.begin, launched.event);
    if (!buffer || buffer->freed.value_or(UINT64_MAX) < launched.event || !buffer->range.contains(piece)) {
      const uint64_t first =
          buffer && buffer->freed.value_or(UINT64_MAX) > launched.event ? buffer->range.end : piece.begin;
      throw Error(fmt::format("there is no memory at {:#x}, which is {}", first, describe(first, launched.event)));
    }
    const Range block = piece.widened(kMiB) & buffer->range;
    copy_bytes(ByteView(untouched_block(launched, block)).subspan(piece.begin - block.begin, piece.size()),
               part.data());
  });
}

const Buffer* History::buffer_at(uint64_t address, uint64_t event) const {
  const auto made =
      std::ranges::subrange(buffers_.begin(), std::ranges::upper_bound(buffers_, event, {}, &Buffer::created));
  for (const Buffer& buffer : made | std::views::reverse) {
    if (buffer.range.contains(address)) return &buffer;
  }
  return nullptr;
}

std::string History::describe(uint64_t address, uint64_t event) const {
  const Buffer* buffer = buffer_at(address, event);
  if (!buffer) return "in no buffer";
  return fmt::format(
      "offset {} of {}{}", address - buffer->range.begin, buffer->describe(),
      buffer->freed.value_or(UINT64_MAX) < event ? fmt::format(", which event {} freed", *buffer->freed) : "");
}

std::optional<PeerWrite> History::peer_write(uint64_t address, uint64_t event, uint64_t operation) const {
  return touches_ ? engine::peer_write(*touches_, place_of(request_), address, event, operation) : std::nullopt;
}

History& History::of_rank(size_t place) {
  if (place == place_of(request_)) return *this;
  if (!peers_.contains(place)) {
    HistoryOptions options = options_;
    options.checks = {};
    options.job.rank = number_of_rank(place);
    peers_[place] = std::make_unique<History>(std::move(options));
  }
  return *peers_[place];
}

std::optional<size_t> History::failing_dispatch() const {
  if (!stopped_early(result_) || !result_.failure->detail.site) return std::nullopt;
  return find_operation(result_.failure->operation.value_or(0));
}

// A wave that meets an illegal instruction, or jumps to no code, stops without a step.
std::optional<Whereabouts> History::place_of_failure() {
  const std::optional<size_t> dispatch = failing_dispatch();
  if (!dispatch) return std::nullopt;
  const Site& site = *result_.failure->detail.site;
  const std::shared_ptr<isa::Player> own = player(*dispatch);
  const Focus focus{flat_index(site.workgroup, own->beginning().workgroups), site.thread};
  const uint32_t wave = focus.thread / own->beginning().wave_size;
  const Launched& launched = dispatches_[*dispatch];
  const uint64_t pc = launched.load_base + (launched.kernel ? launched.kernel->entry : 0) + site.kernel_offset;
  const std::vector<uint64_t>& turns = own->course().turns;
  const uint64_t last_turn = turns.rend() - std::find(turns.rbegin(), turns.rend(), focus.workgroup) - 1;
  if (last_turn >= turns.size()) return Whereabouts{{*dispatch, own->end()}, focus};
  const auto step =
      own->find_last(own->end(), {[&](uint64_t turn) { return turn == last_turn; },
                                  [&](const isa::Pass& pass) { return pass.moment.wave == wave && pass.pc == pc; }});
  return Whereabouts{{*dispatch, step.value_or(isa::Moment{last_turn, isa::Moment::kEndOfTurn, wave})}, focus};
}

uint64_t flat_index(const std::array<uint32_t, 3>& id, const std::array<uint32_t, 3>& size) {
  return (uint64_t{id[2]} * size[1] + id[1]) * size[0] + id[0];
}

std::array<uint32_t, 3> id_of(uint64_t index, const std::array<uint32_t, 3>& size) {
  return {static_cast<uint32_t>(index % size[0]), static_cast<uint32_t>(index / size[0] % size[1]),
          static_cast<uint32_t>(index / size[0] / size[1])};
}

std::array<uint32_t, 3> size_of_workgroup(const isa::Player& player, uint64_t workgroup) {
  const isa::Launch& launch = player.course().launch;
  const std::array<uint32_t, 3> id = id_of(workgroup, player.beginning().workgroups);
  std::array<uint32_t, 3> size = launch.workgroup;
  for (size_t axis = 0; axis < 3; ++axis) size[axis] = std::min(size[axis], launch.grid[axis] - id[axis] * size[axis]);
  return size;
}

}  // namespace hsarr::engine

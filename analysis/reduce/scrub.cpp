#include "analysis/reduce/scrub.h"

#include <fmt/format.h>

#include <map>

#include "analysis/decode/packets.h"
#include "analysis/reduce/search.h"
#include "analysis/reduce/steps.h"
#include "analysis/wording.h"
#include "format/kernel_names.h"
#include "format/text.h"
#include "format/trace_writer.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kPieceSizes[] = {kPageSize, 128, 4};
constexpr size_t kRoundsPerSize = 100;  // A failure that needs most of its data would take a trial for each word.

// The recorded bytes of a write, or a dispatch's arguments.
struct Payload {
  Bytes bytes;
  Bytes secrets;  // The same, with zeros for what is the runtime's and not the user's: addresses and hidden arguments.
};

Payload payload_of(TraceReader& trace, const TraceState& state, Event event, const Step* step) {
  Payload payload;
  if (step && step->kind == Step::Kind::write) payload.bytes = trace.read(event.getWrite().getData());
  if (event.isPacket()) append(payload.bytes, view(event.getPacket().getKernargs()));
  payload.secrets = payload.bytes;
  const auto exempt = [&](uint64_t offset, uint64_t size) {
    const Range part = Range::of(offset, size) & Range{0, payload.secrets.size()};
    if (!part.empty()) std::fill_n(&payload.secrets[part.begin], part.size(), 0);
  };
  for_each_word(payload.bytes, sizeof(uint64_t), [&](uint64_t word, size_t offset) {
    if (state.buffer_at(word) || state.freed_buffer_at(word) || state.has_signal(word)) exempt(offset, sizeof word);
  });
  if (!event.isPacket()) return payload;
  if (const Kernel* kernel = state.kernel_at(kernel_object_of(event.getPacket()))) {
    for (const KernelArgument& argument : kernel->arguments) {
      if (argument.kind.starts_with("hidden_") && argument.kind != "hidden_none")
        exempt(argument.offset, argument.size);
    }
  }
  return payload;
}

// Calls visit(event, state, payload), with the state just before the event.
template <typename Visit>
void walk_payloads(TraceReader& trace, Visit visit) {
  TraceState state(trace);
  walk_steps(trace, steps_of(trace, {}), [&](Event event, uint64_t, const Step* step) {
    visit(event, std::as_const(state), payload_of(trace, state, event, step));
    state.apply(event);
  });
}

void make_anonymous(schema::Event::Builder event) {
  if (!event.isNone()) event.disownCall();  // It may hold options and names.
  if (event.isProcess()) {
    const std::string recorder = event.getProcess().getRecorder().asReader();
    event.initProcess().setRecorder(recorder);
  }
  if (event.isStart()) event.getStart().disownRuntime();
  if (event.isPacket()) event.getPacket().disownStack();
  if (event.isCheck()) {
    const uint32_t size = event.getCheck().getExpected().getSize();
    event.getCheck().initExpected().setSize(size);
  }
}

bool may_hold_text(Event event) {
  const Function* function = function_of(event);
  return event.isNone() && function &&
         (function->action == Action::query || function->action == Action::lookup ||
          function->action == Action::host_only || function->action == Action::iterate);
}

struct Piece {
  uint64_t event;
  Range bytes;  // Within the payload.
};

std::vector<Piece> secret_pieces(TraceReader& trace, uint64_t size) {
  std::vector<Piece> pieces;
  walk_payloads(trace, [&](Event, const TraceState& state, const Payload& payload) {
    for_each_piece({0, payload.secrets.size()}, size, 0, [&](Range piece) {
      if (!all_zero(ByteView(payload.secrets).subspan(piece.begin, piece.size()))) {
        pieces.push_back({state.events(), piece});
      }
    });
  });
  return pieces;
}

// Writes the trace with no secrets but those of the `spared` pieces.
void write_scrubbed(TraceReader& trace, const std::vector<Piece>& pieces, const Subset& spared,
                    const std::filesystem::path& path) {
  std::map<uint64_t, std::vector<Range>> spared_by_event;
  for (const size_t piece : spared) spared_by_event[pieces[piece].event].push_back(pieces[piece].bytes);

  TraceWriter writer(path);
  walk_payloads(trace, [&](Event event, const TraceState& state, Payload payload) {
    if (may_hold_text(event)) return;
    for (const Range range : spared_by_event[state.events()])
      std::fill_n(&payload.secrets[range.begin], range.size(), 0);
    std::ranges::transform(payload.bytes, payload.secrets, payload.bytes.begin(), std::bit_xor());
    writer.copy(event, trace, [&](schema::Event::Builder copy) {
      make_anonymous(copy);
      if (payload.bytes.empty()) return;
      if (copy.isWrite()) writer.store(copy.getWrite().initData(), payload.bytes);
      if (copy.isPacket()) copy.getPacket().setKernargs(as_data(payload.bytes));
    });
  });
  writer.finish();
}

std::string describe_code(const Buffer& block) {
  std::vector<std::string> names;
  if (block.code) {
    for (const auto& [descriptor, kernel] : block.code->kernels()) names.push_back(shown_name(kernel.name()));
  }
  return fmt::format("{}, whole, with {}: {}", block.describe(), counted(names.size(), "kernel"),
                     fmt::join(names, "; "));
}

}  // namespace

bool scrub(const std::filesystem::path& best, Trials& trials) {
  for (const uint64_t size : kPieceSizes) {
    TraceReader trace(best);  // Stays what it is, since a better trace takes only its name.
    const std::vector<Piece> pieces = secret_pieces(trace, size);
    Subset all;
    for (size_t piece = 0; piece < pieces.size(); ++piece) all.push_back(piece);

    const auto try_subsets = [&](const std::vector<Subset>& subsets) {
      std::vector<Trials::Writer> writers;
      writers.reserve(subsets.size());
      for (const Subset& spared : subsets) {
        writers.emplace_back([&](const std::filesystem::path& path) { write_scrubbed(trace, pieces, spared, path); });
      }
      return trials.first_failing(writers);
    };
    const std::optional<Reduction> reduction = reduce({all}, try_subsets, {trials.width(), kRoundsPerSize});
    if (!reduction) return size != kPieceSizes[0];
    if (!reduction->finished || reduction->needed.empty()) break;
  }
  return true;
}

std::vector<std::string> list_remains(TraceReader& trace) {
  std::vector<std::string> lines;
  std::optional<uint64_t> loaded;
  walk_payloads(trace, [&](Event event, const TraceState& state, const Payload& payload) {
    if (const Buffer* block = loaded ? state.buffer_at(*loaded) : nullptr) lines.push_back(describe_code(*block));
    loaded = event.isLoadCode() ? std::optional(event.getLoadCode().getAddress()) : std::nullopt;
    if (event.isHostcallBuffer()) lines.emplace_back("the runtime's hostcall buffer, as it was before any message");

    const auto is_set = [](uint8_t byte) { return byte != 0; };
    const auto count = std::ranges::count_if(payload.secrets, is_set);
    if (count == 0) return;
    const auto first = std::ranges::find_if(payload.secrets, is_set) - payload.secrets.begin();
    lines.push_back(event.isWrite() ? fmt::format("{} of data, from {}", counted(count, "byte"),
                                                  state.describe(event.getWrite().getAddress() + first))
                                    : fmt::format("{} of the arguments of dispatch {}", counted(count, "byte"),
                                                  state.dispatches()));
  });
  return lines;
}

}  // namespace hsarr::analysis

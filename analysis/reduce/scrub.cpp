#include "analysis/reduce/scrub.h"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "analysis/decode/packets.h"
#include "analysis/reduce/code_scrubber.h"
#include "analysis/reduce/search.h"
#include "analysis/reduce/steps.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "format/trace_writer.h"
#include "hsa/kernel_names.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kDataPieceSizes[] = {kPageSize, 128, 4};
constexpr uint64_t kCodePieceSizes[] = {CodeScrubber::kWholeSymbols, 128, 4};
constexpr size_t kRoundsPerSize = 100;  // A failure that needs most of its data would take a trial for each word.

// The recorded bytes of a write, a fill's pattern, or a dispatch's arguments.
struct Payload {
  Bytes bytes;
  Bytes secrets;  // The same, with zeros for what is the runtime's and not the user's: addresses and hidden arguments.
};

bool is_fill(Event event) { return event.isCopy() && event.getCopy().getKind() == schema::Copy::Kind::FILL; }

Payload payload_of(TraceReader& trace, const TraceState& state, Event event) {
  Payload payload;
  if (event.isWrite()) payload.bytes = trace.read(event.getWrite().getData());
  if (is_fill(event)) append(payload.bytes, bytes_of(event.getCopy().getPattern()));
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

// A hostcall buffer is the runtime's up to its messages, whose address is its second word. A snapshot holds old ones.
void exempt_hostcall_headers(const TraceState& state, uint64_t address, uint64_t& messages, Payload& payload) {
  const Buffer* buffer = state.buffer_at(address);
  if (buffer && buffer->range.begin == address) messages = value_at<uint64_t>(payload.bytes, sizeof(uint64_t));
  std::fill_n(payload.secrets.begin(), (Range::of(address, payload.secrets.size()) & Range{0, messages}).size(), 0);
}

// Calls visit(event, state, payload), with the state just before the event.
template <typename Visit>
void walk_payloads(TraceReader& trace, Visit visit) {
  TraceState state(trace);
  uint64_t messages = 0;
  walk_steps(trace, steps_of(trace, {}), [&](Event event, uint64_t, const Step* step) {
    Payload payload = payload_of(trace, state, event);
    if (step && step->kind == Step::Kind::setup) {
      exempt_hostcall_headers(state, event.getWrite().getAddress(), messages, payload);
    }
    visit(event, std::as_const(state), std::move(payload));
    state.apply(event);
  });
}

// What joins the ranks of a job is hashes and numbers.
void keep_place_in_job(schema::Process::Reader from, schema::Process::Builder to) {
  to.setRun(from.getRun());
  to.setPid(from.getPid());
  to.setBoot(from.getBoot());
  to.setClock(from.getClock());
  to.setWallClock(from.getWallClock());
  to.setJob(from.getJob());
  to.setRank(from.getRank());
  to.setRanks(from.getRanks());
}

void make_anonymous(schema::Event::Builder event, bool is_rank) {
  if (!event.isNone()) event.disownCall();  // It may hold options and names.
  if (event.isNote()) event.getNote().setText("The recording had a note here, whose text was scrubbed.");
  if (event.isProcess()) {
    const std::string recorder = event.getProcess().getRecorder().asReader();
    event.initProcess().setRecorder(recorder);
  }
  if (event.isStart()) {
    event.getStart().disownRuntime();
    for (auto agent : event.getStart().getAgents()) {
      if (agent.getIsa().size() == 0) agent.disownName();  // A CPU's model.
      if (!is_rank) agent.setLocation(0);
    }
  }
  if (event.isEnd() && !is_rank) event.getEnd().disownPeers();
  if (event.isPacket()) event.getPacket().disownStack();
  event.disownStack();
  if (event.isCheck()) {
    const uint32_t size = event.getCheck().getExpected().getSize();
    event.getCheck().initExpected().setSize(size);
  }
}

bool may_hold_text(Event event) {
  if (event.isNote()) return event.getNote().getKind() == schema::Note::Kind::REMARK;
  const Function* function = function_of(event);
  const auto is_text = [](const Parameter& parameter) { return parameter.type->kind == ValueKind::string; };
  return event.isNone() && function &&
         (function->action == Action::query || function->action == Action::lookup ||
          function->action == Action::host_only || function->action == Action::iterate ||
          std::ranges::any_of(function->parameters, is_text));
}

struct Piece {
  uint64_t event;
  Range bytes;  // Within the payload, or among a code object's addresses.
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
void write_scrubbed(TraceReader& trace, const std::vector<Piece>& pieces, const Subset& spared, bool is_rank,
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
      make_anonymous(copy, is_rank);
      if (is_rank && event.isProcess()) keep_place_in_job(event.getProcess(), copy.getProcess());
      if (payload.bytes.empty()) return;
      if (copy.isWrite()) writer.store(copy.getWrite().initData(), payload.bytes);
      if (copy.isCopy()) copy.getCopy().setPattern(value_at<uint32_t>(payload.bytes));
      if (copy.isPacket()) copy.getPacket().setKernargs(as_data(payload.bytes));
    });
  });
  writer.finish();
}

// By the event that loads each. Throws Error if one does not parse.
std::map<uint64_t, CodeScrubber> code_objects_of(TraceReader& trace) {
  std::map<uint64_t, std::set<uint64_t>> dispatched;
  TraceState state(trace);
  walk(trace, state, [&](Event event) {
    const uint64_t descriptor = state.is_dispatch(event) ? kernel_object_of(event.getPacket()) : 0;
    if (const Buffer* block = state.buffer_at(descriptor))
      dispatched[block->created].insert(descriptor - block->range.begin);
  });
  std::map<uint64_t, CodeScrubber> objects;
  uint64_t number = 0;
  for (const Event event : trace.events()) {
    if (event.isLoadCode()) objects.try_emplace(number, trace.read(event.getLoadCode().getFile()), dispatched[number]);
    ++number;
  }
  return objects;
}

void store_code(TraceWriter& writer, schema::Code::Builder code, ByteView elf) {
  auto blobs = code.initFile(align_up(elf.size(), kBlockSize) / kBlockSize);
  for_each_piece({0, elf.size()}, kBlockSize, 0, [&](Range block) {
    writer.store(blobs[block.begin / kBlockSize], elf.subspan(block.begin, block.size()));
  });
}

// Writes the trace without the pieces of code objects that are not `spared`.
void write_scrubbed_code(TraceReader& trace, const std::map<uint64_t, CodeScrubber>& objects,
                         const std::vector<Piece>& pieces, const Subset& spared, const std::filesystem::path& path) {
  std::map<uint64_t, RangeSet> removed;
  for (const Piece& piece : pieces) removed[piece.event].add(piece.bytes);
  for (const size_t piece : spared) removed[pieces[piece].event].remove(pieces[piece].bytes);
  CodeScrubber::Names imported;
  for (const auto& [event, object] : objects) {
    if (!object.imports().empty()) imported.merge(CodeScrubber(object.without(removed[event], {}), {}).imports());
  }

  TraceWriter writer(path);
  uint64_t next = 0;
  for (const Event event : trace.events()) {
    const uint64_t number = next++;
    if (event.isDefineVariable() && !imported.contains(event.getDefineVariable().getName())) continue;
    writer.copy(event, trace, [&](schema::Event::Builder copy) {
      if (copy.isLoadCode())
        store_code(writer, copy.getLoadCode(), objects.at(number).without(removed[number], imported));
    });
  }
  writer.finish();
}

// Finds which of so many pieces the failure needs. write(spared, path) makes a trial.
template <typename Write>
std::optional<Reduction> reduce_pieces(size_t count, size_t rounds, Trials& trials, Write write) {
  Subset all(count);
  std::iota(all.begin(), all.end(), 0);
  const auto try_subsets = [&](const std::vector<Subset>& subsets) {
    std::vector<Trials::Writer> writers;
    writers.reserve(subsets.size());
    for (const Subset& spared : subsets) {
      writers.emplace_back([&](const std::filesystem::path& path) { write(spared, path); });
    }
    return trials.first_failing(writers);
  };
  return reduce({all}, try_subsets, {trials.width(), rounds});
}

bool may_shrink_further(const std::optional<Reduction>& reduction) {
  return reduction && reduction->finished && !reduction->needed.empty();
}

bool scrub_data(const std::filesystem::path& best, bool is_rank, Trials& trials) {
  for (const uint64_t size : kDataPieceSizes) {
    TraceReader trace(best);  // Stays what it is, since a better trace takes only its name.
    const std::vector<Piece> pieces = secret_pieces(trace, size);
    const auto reduction = reduce_pieces(pieces.size(), kRoundsPerSize, trials, [&](const Subset& spared, auto& path) {
      write_scrubbed(trace, pieces, spared, is_rank, path);
    });
    if (!reduction && size == kDataPieceSizes[0]) return false;
    if (!may_shrink_further(reduction)) break;
  }
  return true;
}

// If the failure needs the code objects as they are, they stay so, and the list of remains says that.
void scrub_code(const std::filesystem::path& best, Trials& trials) {
  for (const uint64_t size : kCodePieceSizes) {
    TraceReader trace(best);
    const std::map<uint64_t, CodeScrubber> objects = code_objects_of(trace);
    if (objects.empty()) return;
    std::vector<Piece> pieces;
    for (const auto& [event, object] : objects) {
      for (const Range range : object.pieces(size)) pieces.push_back({event, range});
    }
    // No function or variable is to stay for lack of rounds.
    const size_t rounds = size == CodeScrubber::kWholeSymbols ? SIZE_MAX : kRoundsPerSize;
    const auto write = [&](const Subset& spared, auto& path) {
      write_scrubbed_code(trace, objects, pieces, spared, path);
    };
    if (!may_shrink_further(reduce_pieces(pieces.size(), rounds, trials, write))) return;
  }
}

// Trials of one rank's trace, beside the best of the others.
class TrialsOfRank final : public Trials {
 public:
  TrialsOfRank(Trials& all, const std::filesystem::path& best, const RankNumbers& ranks, std::optional<uint32_t> own)
      : all_(all), best_(best), ranks_(ranks), own_(own) {}

  size_t width() const override { return all_.width(); }

  std::optional<size_t> first_failing(const std::vector<Writer>& traces) override {
    std::vector<Writer> jobs;
    jobs.reserve(traces.size());
    for (const Writer& write : traces) {
      jobs.emplace_back([&](const std::filesystem::path& path) {
        for (const std::optional<uint32_t> rank : ranks_) {
          if (rank != own_) std::filesystem::copy_file(path_of_rank(best_, rank), path_of_rank(path, rank));
        }
        write(path_of_rank(path, own_));
      });
    }
    return all_.first_failing(jobs);
  }

 private:
  Trials& all_;
  const std::filesystem::path& best_;
  const RankNumbers& ranks_;
  std::optional<uint32_t> own_;
};

void describe_code(TraceReader& trace, schema::Code::Reader code, std::vector<std::string>& lines) {
  const Bytes elf = trace.read(code.getFile());
  const CodeObject object(elf);
  std::set<uint64_t> descriptors;
  std::vector<std::string> names;
  for (const auto& [descriptor, kernel] : object.kernels()) {
    descriptors.insert(descriptor);
    names.push_back(shown_name(kernel.name()));
  }
  const std::string place = fmt::format("the code object at {:#x}", code.getAddress());
  lines.push_back(fmt::format("in {}, {}{}{}", place, counted(names.size(), "kernel"), names.empty() ? "" : ": ",
                              fmt::join(names, "; ")));
  for (const std::string& rest : CodeScrubber(elf, descriptors).describe_rest()) {
    lines.push_back(fmt::format("in {}, {}", place, rest));
  }
}

std::string describe_payload(Event event, const TraceState& state, const Payload& payload) {
  if (event.isPacket()) {
    return describe_data(payload.secrets, fmt::format("of the arguments of dispatch {}", state.dispatches()));
  }
  if (is_fill(event)) {
    return describe_data(payload.secrets,
                         "of a fill of " + state.describe(event.getCopy().getDestination().getAddress()));
  }
  const auto first = std::ranges::find_if(payload.secrets, std::identity()) - payload.secrets.begin();
  return describe_data(payload.secrets, "of data, from " + state.describe(event.getWrite().getAddress() + first));
}

}  // namespace

bool scrub(const std::filesystem::path& best, const RankNumbers& ranks, Trials& trials) {
  for (const std::optional<uint32_t> rank : ranks) {
    TrialsOfRank own(trials, best, ranks, rank);
    if (!scrub_data(path_of_rank(best, rank), rank.has_value(), own)) return false;
    scrub_code(path_of_rank(best, rank), own);
  }
  return true;
}

std::vector<std::string> list_remains(TraceReader& trace) {
  std::vector<std::string> lines;
  walk_payloads(trace, [&](Event event, const TraceState& state, const Payload& payload) {
    if (event.isLoadCode()) describe_code(trace, event.getLoadCode(), lines);
    if (event.isDefineVariable()) {
      lines.push_back("the name of the variable " + printable(view(event.getDefineVariable().getName())));
    }
    if (event.isHostcallBuffer()) lines.emplace_back("the runtime's own part of a hostcall buffer");
    if (!all_zero(payload.secrets)) lines.push_back(describe_payload(event, state, payload));
  });
  return lines;
}

}  // namespace hsarr::analysis

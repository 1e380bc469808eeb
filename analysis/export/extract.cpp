#include "analysis/export/extract.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "analysis/decode/disassembly.h"
#include "analysis/diff/facets.h"
#include "analysis/order/work_model.h"
#include "analysis/output_file.h"
#include "analysis/walk.h"
#include "analysis/wording.h"
#include "format/text.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

std::string npy_header(const std::string& element_type, uint64_t bytes) {
  const uint64_t element_size = std::stoul(element_type.substr(1)) / 8;
  const std::string fields = fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({},)}}",
                                         element_type[0], element_size, bytes / element_size);
  // Version 1.0: magic, a 16-bit length, and the fields padded so that the data starts at byte 128.
  return fmt::format("\x93NUMPY\x01{0}{1:c}{0}{2:<117}\n", '\0', 118, fields);
}

class BufferPlanner {
 public:
  BufferPlanner(TraceReader& trace, uint64_t dispatch, BufferChoice choice)
      : trace_(trace), choice_(choice), state_(trace), describer_(trace, state_), plan_{dispatch} {}

  BufferPlan run() && {
    WorkModel model(Evidence::all, [&](const WorkModel::Operation& operation) {
      if (operation.event == packet_event_) list_buffers();
    });
    walk(trace_, state_, [&](Event event) {
      if (listed_) return;
      describer_.apply(event);
      if (!packet_event_ && WorkDescriber::is_work(event)) add_work(event);
      model.apply(event);
    });
    if (!packet_event_) {
      throw Error(fmt::format("there is no dispatch {}: the trace has {}, numbered from 0", plan_.dispatch,
                              counted(state_.dispatches(), "dispatch", "dispatches")));
    }
    if (!listed_) throw Error(fmt::format("dispatch {} can never start; `hsarr check` may say why", plan_.dispatch));
    return std::move(plan_);
  }

 private:
  void add_work(Event event) {
    const bool is_chosen = state_.is_dispatch(event) && state_.dispatches() == plan_.dispatch;
    if (!is_chosen && choice_ == BufferChoice::arguments) return;
    const WorkDescription work = describer_.describe(event);
    for (const Use& use : work.uses) used_[use.region.range.begin] = use.region.id;
    if (!is_chosen) return;
    packet_event_ = state_.events();
    plan_.kernel = work.facets[0].value;
  }

  void list_buffers() {
    listed_ = true;
    plan_.start_event = state_.events();
    for (const auto& [address, id] : used_) {
      const auto region = describer_.region_at(address);
      if (!region || region->id != id) continue;
      const Buffer& buffer = *state_.buffer_at(address);
      const bool is_variable = region->kind == Region::Kind::variable;
      if (buffer.executable != 0 && !is_variable) continue;
      plan_.buffers.push_back(
          {hex(address), (is_variable ? "a variable of " : "") + buffer.describe(), region->range & buffer.range});
    }
  }

  TraceReader& trace_;
  BufferChoice choice_;
  TraceState state_;
  WorkDescriber describer_;
  BufferPlan plan_;
  std::map<uint64_t, uint64_t> used_;  // The id of the region at each address.
  std::optional<uint64_t> packet_event_;
  bool listed_ = false;
};

}  // namespace

std::vector<std::string> extract_code(TraceReader& trace, const std::filesystem::path& folder) {
  CodeFiles files;
  for (const Event event : trace.events()) files.apply(event);
  std::vector<std::string> lines;
  for (const CodeFile& file : files.all()) {
    const std::filesystem::path stem = folder / std::to_string(file.number);
    Bytes elf = file.read(trace);
    write_whole(stem.string() + ".co", elf);
    std::optional<Disassembler> disassembler;
    try {
      disassembler.emplace(std::move(elf), file.isa);
    } catch (const Error& error) {
      lines.push_back(fmt::format("{}.co: {}", stem.string(), error.what()));
      continue;
    }
    write_whole(stem.string() + ".s", disassembler->listing());
    const std::string& shortfall = disassembler->shortfall();
    lines.push_back(fmt::format("{}.co, .s: {}, {} for {}{}{}", stem.string(), size_text(file.size),
                                counted(disassembler->code().kernels().size(), "kernel"),
                                printable(processor_of(file.isa)), shortfall.empty() ? "" : "; ", shortfall));
  }
  return lines;
}

BufferPlan plan_buffers(TraceReader& trace, uint64_t dispatch, BufferChoice choice) {
  return BufferPlanner(trace, dispatch, choice).run();
}

void write_buffers(const BufferPlan& plan, const std::filesystem::path& saved, const std::string& element_type,
                   const std::filesystem::path& folder) {
  const File source = File::open(saved, O_RDONLY);
  uint64_t start = 0;
  Bytes bytes;
  for (const BufferPlan::Entry& buffer : plan.buffers) {
    OutputFile raw(folder / (buffer.name + ".bin"));
    OutputFile array(folder / (buffer.name + ".npy"));
    array.write(npy_header(element_type, buffer.range.size()));
    for_each_piece(Range::of(start, buffer.range.size()), kMiB, 0, [&](Range piece) {
      bytes.resize(piece.size());
      if (!source.read_at(piece.begin, bytes)) throw Error("the replay did not reach " + buffer.description);
      raw.write(bytes);
      array.write(bytes);
    });
    raw.commit();
    array.commit();
    start += buffer.range.size();
  }
}

}  // namespace hsarr::analysis

#include "analysis/export/extract.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "analysis/decode/disassembly.h"
#include "analysis/decode/packets.h"
#include "analysis/diff/facets.h"
#include "analysis/output_file.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"
#include "model/order/work_model.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kLargestListedWhole = kMiB;  // rocBLAS has code objects that would take gigabytes of text.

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
    WorkModel model(Evidence::all, [&](const WorkModel::Node& operation) {
      if (operation.event == packet_event_) list_buffers();
    });
    walk(trace_, state_, [&](Event event) {
      if (state_.is_dispatch(event)) note_pointers(event);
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
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      BufferPlan::Entry& buffer = plan_.buffers[i];
      buffer.starts = starts_[creations_[i]];
      if (buffer.starts.upper_bound(buffer.range.begin) == buffer.starts.end()) continue;
      std::ranges::copy_if(own_pointers_, std::back_inserter(buffer.pointers),
                           [&](uint64_t one) { return buffer.range.contains(one); });
    }
    return std::move(plan_);
  }

 private:
  void note_pointers(Event dispatch) {
    const Kernel* kernel = state_.kernel_at(kernel_object_of(dispatch.getPacket()));
    const bool is_chosen = state_.dispatches() == plan_.dispatch;
    if (is_chosen) plan_.operation = operation_of(dispatch);
    // The runtime's copies and fills may start anywhere in an array.
    if (!is_chosen && kernel && kernel->symbol.starts_with("__amd_rocclr_")) return;
    for_each_word(view(dispatch.getPacket().getKernargs()), sizeof(uint64_t), [&](uint64_t word, size_t) {
      const Buffer* buffer = state_.buffer_at(word);
      if (!buffer || buffer->executable != 0) return;
      starts_[buffer->created].insert(word);
      if (is_chosen) own_pointers_.insert(word);
    });
  }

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
      creations_.push_back(buffer.created);
      plan_.buffers.push_back(
          {hex(address), (is_variable ? "a variable of " : "") + buffer.describe(), region->range & buffer.range});
    }
  }

  TraceReader& trace_;
  BufferChoice choice_;
  TraceState state_;
  WorkDescriber describer_;
  BufferPlan plan_;
  std::map<uint64_t, uint64_t> used_;              // The id of the region at each address.
  std::map<uint64_t, std::set<uint64_t>> starts_;  // Where arguments point, by the event that made the buffer.
  std::set<uint64_t> own_pointers_;
  std::vector<uint64_t> creations_;  // Of the plan's buffers.
  std::optional<uint64_t> packet_event_;
  bool listed_ = false;
};

std::string as_file_name(std::string_view name) {
  std::string plain;
  for (const char letter : name) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
    if (is_plain || !plain.ends_with('_')) plain += is_plain ? letter : '_';
  }
  if (name.ends_with(')')) plain.pop_back();
  return plain;
}

// Returns a line for each file.
std::vector<std::string> write_kernels(const Disassembler& disassembler, const std::set<uint64_t>& descriptors,
                                       const std::string& stem, uint64_t file_size) {
  std::vector<std::string> lines;
  std::map<std::string, size_t> uses;
  for (const uint64_t descriptor : descriptors) {
    const Kernel* kernel = disassembler.code().kernel_at(descriptor);
    if (!kernel || kernel->code_size > file_size) continue;
    file_size -= kernel->code_size;  // Sound kernels do not overlap, so they cover no more than the file.
    const std::string name = as_file_name(short_name(kernel->name()));
    const size_t use = ++uses[name];
    const std::string path = fmt::format("{}-{}{}.s", stem, name, use == 1 ? "" : fmt::format("-{}", use));
    write_whole(path, disassembler.listing(*kernel));
    lines.push_back("  " + path);
  }
  return lines;
}

std::vector<std::string> write_code(TraceReader& trace, const CodeFile& file, const std::set<uint64_t>& dispatched,
                                    const std::string& stem, bool all_kernels) {
  Bytes elf = file.read(trace);
  write_whole(stem + ".co", elf);
  std::optional<Disassembler> disassembler;
  try {
    disassembler.emplace(std::move(elf), file.isa);
  } catch (const Error& error) {
    return {fmt::format("{}.co: {}", stem, error.what())};
  }
  const size_t kernels = disassembler->code().kernels().size();
  const bool whole = all_kernels || file.size <= kLargestListedWhole || dispatched.size() == kernels;
  write_whole(stem + ".s", whole ? disassembler->listing() : disassembler->listing(dispatched));

  std::string line = fmt::format("{}.co, .s: {}, {} for {}", stem, size_text(file.size), counted(kernels, "kernel"),
                                 printable(processor_of(file.isa)));
  if (!whole) line += fmt::format("; {} dispatched and listed, and --all-kernels lists the rest", dispatched.size());
  if (!disassembler->shortfall().empty()) line += "; " + disassembler->shortfall();
  std::vector<std::string> lines = write_kernels(*disassembler, dispatched, stem, file.size);
  lines.insert(lines.begin(), std::move(line));
  return lines;
}

}  // namespace

std::vector<std::string> extract_code(TraceReader& trace, const std::filesystem::path& folder, bool all_kernels) {
  TraceState state(trace);
  CodeFiles files;
  std::map<const CodeFile*, std::set<uint64_t>> dispatched;  // The kernels' descriptors.
  walk(trace, state, [&](Event event) {
    files.apply(event);
    const uint64_t kernel_object = state.is_dispatch(event) ? kernel_object_of(event.getPacket()) : 0;
    if (const Kernel* kernel = state.kernel_at(kernel_object)) {
      dispatched[files.loaded_at(kernel_object - kernel->descriptor)].insert(kernel->descriptor);
    }
  });
  std::vector<std::string> lines;
  for (const CodeFile& file : files.all()) {
    std::ranges::move(write_code(trace, file, dispatched[&file], folder / std::to_string(file.number), all_kernels),
                      std::back_inserter(lines));
  }
  return lines;
}

BufferPlan plan_buffers(TraceReader& trace, uint64_t dispatch, BufferChoice choice) {
  return BufferPlanner(trace, dispatch, choice).run();
}

bool has_arenas(const BufferPlan& plan) {
  return std::ranges::any_of(plan.buffers, [](const BufferPlan::Entry& buffer) { return !buffer.pointers.empty(); });
}

void slice_arenas(BufferPlan& plan, const RangeSet& touched) {
  for (BufferPlan::Entry& buffer : std::exchange(plan.buffers, {})) {
    for (size_t i = 0; i < buffer.pointers.size(); ++i) {
      const uint64_t start = buffer.pointers[i],
                     limit = i + 1 < buffer.pointers.size() ? buffer.pointers[i + 1] : buffer.range.end;
      const auto next = buffer.starts.upper_bound(start);
      const std::vector<Range> used = touched.within({start, limit});
      const Range slice{start, !used.empty() ? used.back().end : next == buffer.starts.end() ? limit : *next};
      plan.buffers.push_back({hex(start),
                              fmt::format("{} at offset {} of {}", counted(slice.size(), "byte"),
                                          start - buffer.range.begin, buffer.description),
                              slice});
    }
    if (buffer.pointers.empty()) plan.buffers.push_back(std::move(buffer));
  }
}

void write_buffers(const BufferPlan& plan, const File& saved, const std::string& element_type,
                   const std::filesystem::path& folder) {
  uint64_t start = 0;
  Bytes bytes;
  for (const BufferPlan::Entry& buffer : plan.buffers) {
    OutputFile raw(folder / (buffer.name + ".bin"));
    OutputFile array(folder / (buffer.name + ".npy"));
    array.write(npy_header(element_type, buffer.range.size()));
    for_each_piece(Range::of(start, buffer.range.size()), kMiB, 0, [&](Range piece) {
      bytes.resize(piece.size());
      if (!saved.read_at(piece.begin, bytes)) throw Error("the replay did not reach " + buffer.description);
      raw.write(bytes);
      array.write(bytes);
    });
    raw.commit();
    array.commit();
    start += buffer.range.size();
  }
}

}  // namespace hsarr::analysis

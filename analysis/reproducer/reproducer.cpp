#include "analysis/reproducer/reproducer.h"

#include <fmt/format.h>

#include <set>

#include "analysis/decode/kernargs.h"
#include "analysis/decode/packets.h"
#include "analysis/reproducer/project.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"
#include "model/order/work_model.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kMaxRunSize = 16 * kMiB;

class Translator {
 public:
  Translator(TraceReader& trace, const Supplies& supplies, const std::filesystem::path& directory)
      : trace_(trace), supplies_(supplies), state_(trace), project_(directory) {}

  uint64_t translate() {
    walk(trace_, state_, [&](Event event) {
      translate(event);
      model_.apply(event);
    });
    end_run();
    project_.finish();
    return unchecked_;
  }

 private:
  // Writes or checks of neighbouring bytes, which make one statement.
  struct Run {
    bool is_check = false;
    uint64_t next = 0;
    const Buffer* buffer = nullptr;
    std::string start;
    Bytes bytes;
  };

  template <typename... Values>
  void add(fmt::format_string<Values...> format, Values&&... values) {
    end_run();
    project_.add_statement(fmt::format(format, std::forward<Values>(values)...));
  }

  void translate(Event event) {
    using E = schema::Event;
    switch (event.which()) {
      case E::START:
        return note_gpus(event.getStart());
      case E::ALLOCATE:
        return allocate(event.getAllocate());
      case E::FREE:
        return state_.buffer_at(event.getFree()) ? add("release({});", address(event.getFree())) : void();
      case E::WRITE:
        return write(event.getWrite());
      case E::CHECK:
        return event.getCheck().getEarly() ? void() : check(event.getCheck());
      case E::CREATE_QUEUE:
        return create_queue(event.getCreateQueue());
      case E::DESTROY_QUEUE: {
        const auto queue = queue_names_.extract(event.getDestroyQueue());
        return queue ? add("destroy_queue({});", queue.mapped()) : void();
      }
      case E::PACKET:
        return submit(event);
      case E::COPY:
        return copy(event.getCopy());
      case E::CREATE_EXECUTABLE:
        executables_[event.getCreateExecutable().getHandle()] = executable_count_++;
        return;
      case E::DEFINE_VARIABLE:
        return define(event.getDefineVariable());
      case E::LOAD_CODE:
        return load(event.getLoadCode());
      case E::FREEZE_EXECUTABLE:
        return add("freeze({});", executables_[event.getFreezeExecutable()]);
      case E::HOSTCALL_BUFFER:
        return add("answer_hostcalls({});", address(event.getHostcallBuffer()));
      default:
        if (const Function* function = function_of(event); function && function->action == Action::image_create) {
          refuse("images and samplers");
        }
    }
  }

  [[noreturn]] static void refuse(std::string_view what) {
    throw Unsupported(fmt::format("a C++ reproducer cannot hold {}; send the trace itself", what));
  }

  void note_gpus(schema::Start::Reader start) {
    gpus_.clear();
    int number = 0;
    for (const auto agent : start.getAgents()) {
      for (const auto pool : agent.getPools()) {
        if (pool.getSegment() != HSA_REGION_SEGMENT_GLOBAL) continue;
        is_coarse_[pool.getHandle()] = (pool.getFlags() & HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED) != 0;
      }
      if (agent.getIsa().size() == 0) continue;
      for (const auto pool : agent.getPools()) gpus_[pool.getHandle()] = number;
      gpus_[agent.getHandle()] = number++;
    }
  }

  std::string gpu(uint64_t agent_or_pool) const {
    const auto found = gpus_.find(agent_or_pool);
    return found == gpus_.end() ? "kHost" : std::to_string(found->second);
  }

  std::string address(uint64_t value) {
    const Buffer* buffer = state_.buffer_at(value);
    if (!buffer) return fmt::format("{:#x}", value);
    const std::string& name = buffer_names_[buffer->range.begin];
    return value == buffer->range.begin ? name : fmt::format("{} + {}", name, value - buffer->range.begin);
  }

  void allocate(schema::Allocation::Reader allocation) {
    using Kind = schema::Allocation::Kind;
    const Kind kind = allocation.getKind();
    const Buffer buffer{Range::of(allocation.getAddress(), allocation.getSize()), kind};
    const bool on_gpu = kind == Kind::DEVICE || kind == Kind::SHARED || kind == Kind::MAPPED;
    const std::string name = project_.name_address(on_gpu ? "device" : "host", buffer.range.begin, buffer.describe());
    buffer_names_[buffer.range.begin] = name;
    // Without a pool, locked memory is coarse-grained and managed memory is not.
    const auto pool = is_coarse_.find(allocation.getPool());
    const bool is_coarse = pool == is_coarse_.end() ? on_gpu || kind == Kind::LOCKED : pool->second;
    add("allocate({}, {}, {}{});", name, buffer.range.size(),
        !on_gpu                ? "kHost"
        : kind == Kind::DEVICE ? gpu(allocation.getPool())
                               : "0",
        is_coarse == on_gpu ? "" : ", kOtherGrain");
  }

  void write(schema::Write::Reader write) {
    const std::optional<HostStores> stores = host_stores(trace_, write, state_.events(), supplies_);
    if (!stores) return;
    if (stores->mask.empty()) return extend_run(false, write.getAddress(), stores->bytes);
    add("write_memory({}, {}, {});", address(write.getAddress()), project_.bytes(stores->bytes, "input"),
        project_.bytes(stores->mask, "mask"));
  }

  void check(schema::Check::Reader check) {
    if (trace_.has(check.getExpected())) return extend_run(true, check.getAddress(), trace_.read(check.getExpected()));
    ++unchecked_;
  }

  void extend_run(bool is_check, uint64_t at, ByteView bytes) {
    const Buffer* buffer = state_.buffer_at(at);
    if (run_.is_check != is_check || run_.next != at || run_.buffer != buffer || run_.bytes.size() >= kMaxRunSize) {
      end_run();
      run_ = {is_check, at, buffer, address(at)};
    }
    append(run_.bytes, bytes);
    run_.next += bytes.size();
  }

  void end_run() {
    const Run run = std::exchange(run_, {});
    if (run.bytes.empty()) return;
    project_.add_statement(fmt::format("{}({}, {});", run.is_check ? "check" : "write_memory", run.start,
                                       project_.bytes(run.bytes, run.is_check ? "expected" : "input")));
  }

  void define(schema::Variable::Reader variable) {
    add("define_variable({}, {}, {}, {});", executables_[variable.getExecutable()], gpu(variable.getAgent()),
        as_string_literal(view(variable.getName())), address(variable.getAddress()));
  }

  void load(schema::Code::Reader code) {
    const std::string name = project_.name_address("code", code.getAddress(), "a code object");
    buffer_names_[code.getAddress()] = name;
    add("load_code({}, {}, {}, {}, {});", executables_[code.getExecutable()], gpu(code.getAgent()), name,
        code.getSize(), project_.bytes(trace_.read(code.getFile()), "code", "co"));
  }

  void create_queue(schema::Queue::Reader queue) {
    if (queue.getAgent() == 0) return;
    const std::string name = project_.name_address("queue", queue.getHandle(), "on GPU " + gpu(queue.getAgent()));
    queue_names_[queue.getHandle()] = name;
    add("create_queue({}, {}, {});", name, gpu(queue.getAgent()), queue.getType());
  }

  void copy(schema::Copy::Reader copy) {
    if (copy.getSize() == 0 || cancelled_.contains(copy.getOperation())) return;
    if (copy.getKind() == schema::Copy::Kind::SWAP || is_indirect(copy)) refuse("swaps and indirect copies");
    const std::vector<Range> to = rows_of(copy, copy.getDestination()), from = rows_of(copy, copy.getSource());
    for (size_t row = 0; row < to.size(); ++row) {
      waiting_[copy.getOperation()].push_back(
          copy.getKind() == schema::Copy::Kind::FILL
              ? fmt::format("fill({}, {:#x}, {});", address(to[row].begin), copy.getPattern(), copy.getSize())
              : fmt::format("copy({}, {}, {});", address(to[row].begin), address(from[row].begin), copy.getSize()));
    }
  }

  void submit(Event event) {
    const auto recorded = event.getPacket();
    const Packet packet = packet_of(recorded);
    const auto queue = queue_names_.find(recorded.getQueue());
    if (queue == queue_names_.end() || packet.is_barrier()) return;
    if (!state_.is_dispatch(event)) refuse(fmt::format("{} packets", packet.kind_name()));

    const hsa_kernel_dispatch_packet_t dispatch = packet.dispatch();
    waiting_[recorded.getOperation()] = {
        fmt::format("// Dispatch {}", state_.dispatches()),
        fmt::format("launch({{.queue = {}, .kernel = {}, .dimensions = {}, .grid = {{{}, {}, {}}},", queue->second,
                    kernel_name(dispatch.kernel_object), dispatch.setup, dispatch.grid_size_x, dispatch.grid_size_y,
                    dispatch.grid_size_z),
        fmt::format("        .workgroup = {{{}, {}, {}}}, .group_segment_size = {}, .private_segment_size = {},",
                    dispatch.workgroup_size_x, dispatch.workgroup_size_y, dispatch.workgroup_size_z,
                    dispatch.group_segment_size, dispatch.private_segment_size),
        fmt::format(
            "        .arguments = {{{}}}}});",
            fmt::join(arguments(state_.kernel_at(dispatch.kernel_object), view(recorded.getKernargs())), ", "))};
  }

  std::string kernel_name(uint64_t kernel_object) {
    const std::string name = state_.kernel_name(kernel_object);
    const auto [entry, is_new] = kernel_names_.try_emplace({kernel_object, name});
    if (is_new) {
      const std::string shown = shown_name(name);
      entry->second =
          project_.name_address("kernel_" + shown.substr(0, shown.find_first_of("(#")), kernel_object, shown);
    }
    return entry->second;
  }

  // Cut where the metadata's arguments begin, and into words.
  std::vector<std::string> arguments(const Kernel* kernel, ByteView kernargs) {
    std::set<uint64_t> cuts{kernargs.size()};
    for (const DecodedArgument& argument : decode_kernargs(kernel, kernargs)) {
      cuts.insert({argument.offset, argument.offset + argument.bytes.size()});
    }
    std::vector<std::string> texts;
    uint64_t begin = 0;
    for (const uint64_t end : cuts) {
      for_each_piece({std::exchange(begin, end), end}, sizeof(uint64_t), 0, [&](Range piece) {
        const auto value = value_at<uint64_t>(kernargs.subspan(piece.begin, piece.size()));
        if (value == 0) return;
        texts.push_back(fmt::format("{{{}, {}, {}}}", piece.begin, piece.size(),
                                    value < kBlockSize ? std::to_string(value) : address(value)));
      });
    }
    return texts;
  }

  void start(uint64_t operation) {
    const auto lines = waiting_.extract(operation);
    for (const std::string& line : lines ? lines.mapped() : std::vector<std::string>()) add("{}", line);
  }

  TraceReader& trace_;
  const Supplies& supplies_;
  TraceState state_;
  Project project_;
  WorkModel model_{Evidence::all, [this](const WorkModel::Node& operation) { start(operation.number); }};

  const std::unordered_set<uint64_t> cancelled_ = cancelled_operations(trace_);
  std::map<uint64_t, std::vector<std::string>> waiting_;  // The lines of operations that cannot start yet.
  std::map<uint64_t, int> gpus_, executables_;
  int executable_count_ = 0;
  std::map<uint64_t, std::string> buffer_names_, queue_names_;
  std::map<uint64_t, bool> is_coarse_;  // By pool.
  std::map<std::pair<uint64_t, std::string>, std::string> kernel_names_;
  Run run_;
  uint64_t unchecked_ = 0;
};

}  // namespace

uint64_t write_reproducer(TraceReader& trace, const Supplies& supplies, const std::filesystem::path& directory) {
  return Translator(trace, supplies, directory).translate();
}

}  // namespace hsarr::analysis

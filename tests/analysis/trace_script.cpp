#include "tests/analysis/trace_script.h"

#include "format/finished.h"
#include "hsa/hip.h"

namespace hsarr::test {

using Builder = schema::Event::Builder;

TraceScript::TraceScript(uint64_t base, std::string_view code_object)
    : writer_(directory_ / "script.hsarr"),
      elf_(hsarr::read_file(built("tests/analysis/" + std::string(code_object) + ".gfx90a.co"))),
      code_(elf_),
      next_address_(base) {
  start();
  load_code();
  kernarg_address_ = allocate(kPageSize, schema::Allocation::Kind::HOST);
}

void TraceScript::start() {
  add([](Builder event) {
    auto process = event.initProcess();
    process.setCommand({"./solver", "--steps", "3"});
    process.setHost("bench-7");
    process.setEnvironment({"HSA_XNACK=0"});
  });
  add([](Builder event) {
    auto gpu = event.initStart().initAgents(1)[0];
    gpu.setHandle(kGpu);
    gpu.setIsa("amdgcn-amd-amdhsa--gfx90a:xnack-");
    auto group = gpu.initPools(1)[0];
    group.setSegment(HSA_REGION_SEGMENT_GROUP);
    group.setSize(64 * kKiB);
  });
}

void TraceScript::load_code() {
  code_address_ = fresh_address(kMiB);
  add([&](Builder event) {
    auto code = event.initLoadCode();
    code.setExecutable(kExecutable);
    code.setAgent(kGpu);
    code.setAddress(code_address_);
    code.setSize(kMiB);
    writer_.store(code.initFile(1)[0], elf_);
  });
}

void TraceScript::move_to(const std::string& processor) {
  add([&](Builder event) {
    auto gpu = event.initStart().initAgents(1)[0];
    gpu.setHandle(kGpu);
    gpu.setIsa("amdgcn-amd-amdhsa--" + processor);
  });
  elf_.push_back(0);  // So that it is another file.
  load_code();
}

void TraceScript::load_hips_kernels() {
  const std::string name = std::string(kHipKernelPrefix) + "copyBuffer";
  add([&](Builder event) { writer_.store(event.initLoadCode().initFile(1)[0], Bytes(name.begin(), name.end())); });
}

uint64_t TraceScript::fresh_address(uint64_t size) {
  return std::exchange(next_address_, next_address_ + align_up(size, kPageSize) + kPageSize);
}

void TraceScript::call(FunctionId function, const std::vector<uint64_t>& arguments, const std::vector<Bytes>& data,
                       uint64_t result) {
  add([&](Builder event) {
    auto call = event.initCall();
    call.setFunction(static_cast<uint16_t>(function));
    call.setArguments({arguments.data(), arguments.size()});
    auto pointees = call.initData(data.size());
    for (size_t i = 0; i < data.size(); ++i) pointees.set(i, as_data(data[i]));
    call.setResult(result);
  });
}

uint64_t TraceScript::allocate(uint64_t size, schema::Allocation::Kind kind) {
  const uint64_t address = fresh_address(size);
  add([&](Builder event) {
    auto allocation = event.initAllocate();
    allocation.setAddress(address);
    allocation.setSize(size);
    allocation.setKind(kind);
  });
  return address;
}

void TraceScript::free(uint64_t address) {
  add([&](Builder event) { event.setFree(address); });
}

void TraceScript::write(uint64_t address, ByteView bytes) {
  add([&](Builder event) {
    event.initWrite().setAddress(address);
    writer_.store(event.getWrite().initData(), bytes);
  });
}

void TraceScript::check(uint64_t address, ByteView bytes, uint64_t operation, bool checkpoint) {
  add([&](Builder event) {
    auto check = event.initCheck();
    check.setAddress(address);
    check.setOperation(operation);
    check.setCheckpoint(checkpoint);
    writer_.store(check.initExpected(), bytes);
  });
}

uint64_t TraceScript::signal(int64_t value) {
  const uint64_t handle = fresh_address(64);
  add([&](Builder event) {
    event.initCreateSignal().setHandle(handle);
    event.getCreateSignal().setValue(value);
  });
  return handle;
}

void TraceScript::change(uint64_t signal, int64_t value, schema::SignalChange::How how) {
  add([&](Builder event) {
    auto change = event.initChangeSignal();
    change.setSignal(signal);
    change.setValue(value);
    change.setHow(how);
  });
}

void TraceScript::begin_wait(uint64_t signal) {
  add([&](Builder event) { event.initWait(1)[0].setSignal(signal); });
}

void TraceScript::observe(uint64_t signal, int64_t value) {
  add([&](Builder event) {
    event.initObserve().setSignal(signal);
    event.getObserve().setValue(value);
  });
}

void TraceScript::wait(uint64_t signal) {
  begin_wait(signal);
  observe(signal);
}

void TraceScript::finished(const std::vector<uint64_t>& through, const std::vector<uint64_t>& only) {
  add_finished(through, only, [&](auto fill) { add(fill); });
}

uint64_t TraceScript::queue() {
  const uint64_t handle = fresh_address(128);
  add([&](Builder event) {
    auto queue = event.initCreateQueue();
    queue.setHandle(handle);
    queue.setAgent(kGpu);
    queue.setSize(64);
    queue.setDoorbell(handle + 64);
  });
  return handle;
}

uint64_t TraceScript::dispatch(uint64_t queue, const Launch& launch) {
  const auto is_it = [&](const auto& entry) { return entry.second.symbol == launch.kernel; };
  const Kernel& kernel = std::ranges::find_if(code_.kernels(), is_it)->second;
  hsa_kernel_dispatch_packet_t dispatch{
      .header =
          static_cast<uint16_t>(HSA_PACKET_TYPE_KERNEL_DISPATCH | launch.barrier_bit << HSA_PACKET_HEADER_BARRIER),
      .setup = 1,
      .workgroup_size_x = 64,
      .workgroup_size_y = 1,
      .workgroup_size_z = 1,
      .grid_size_x = 256,
      .grid_size_y = 1,
      .grid_size_z = 1,
      .private_segment_size = kernel.private_segment_size,
      .group_segment_size = kernel.group_segment_size,
      .kernel_object = code_address_ + kernel.descriptor,
      .kernarg_address = reinterpret_cast<void*>(kernarg_address_),
      .completion_signal = {launch.completion}};
  if (launch.edit) launch.edit(dispatch);
  Bytes kernargs;
  for (const uint64_t word : launch.kernargs) append(kernargs, bytes_of(word));
  kernargs.resize(kernel.kernarg_size);
  return packet(queue, bytes_of(dispatch), kernargs, launch.stack);
}

uint64_t TraceScript::barrier(uint64_t queue, const std::vector<uint64_t>& dependencies, uint64_t completion,
                              hsa_packet_type_t type) {
  std::array<uint64_t, 8> words{static_cast<uint64_t>(type | 1 << HSA_PACKET_HEADER_BARRIER)};
  std::ranges::copy(dependencies, words.begin() + 1);
  words.back() = completion;
  return packet(queue, bytes_of(words));
}

uint64_t TraceScript::packet(uint64_t queue, ByteView bytes, ByteView kernargs, std::string_view stack) {
  add([&](Builder event) {
    auto packet = event.initPacket();
    packet.setOperation(++operations_);
    packet.setQueue(queue);
    packet.setIndex(next_indices_[queue]++);
    packet.setBytes(as_data(bytes));
    if (!kernargs.empty()) packet.setKernargs(as_data(kernargs));
    if (!stack.empty()) writer_.store(packet.initStack(), Bytes(stack.begin(), stack.end()));
  });
  return operations_;
}

uint64_t TraceScript::copy(uint64_t to, uint64_t from, uint64_t size, uint64_t completion,
                           const std::vector<uint64_t>& dependencies) {
  add([&](Builder event) {
    auto copy = event.initCopy();
    copy.setOperation(++operations_);
    copy.setKind(completion == 0 ? schema::Copy::Kind::BLOCKING : schema::Copy::Kind::ASYNC);
    copy.initDestination().setAddress(to);
    copy.initSource().setAddress(from);
    copy.setSize(size);
    copy.setCompletion(completion);
    copy.setDependencies({dependencies.data(), dependencies.size()});
  });
  return operations_;
}

std::string TraceScript::finish(schema::End::How how, uint32_t code) {
  add([&](Builder event) {
    event.initEnd().setHow(how);
    event.getEnd().setCode(code);
  });
  writer_.finish();
  return directory_ / "script.hsarr";
}

}  // namespace hsarr::test

#pragma once

// Small synthetic traces. Each starts on one GPU with the kernels of kernels.cl loaded.

#include <string>
#include <vector>

#include "format/trace_writer.h"
#include "hsa/code_object.h"
#include "hsa/packet.h"
#include "tests/support/files.h"

namespace hsarr::test {

struct Launch {
  std::string kernel = "reverse";
  std::vector<uint64_t> kernargs;
  uint64_t completion = 0;
  bool barrier_bit = true;
  std::function<void(hsa_kernel_dispatch_packet_t&)> edit;
  std::string stack;
};

class TraceScript {
 public:
  static constexpr uint64_t kGpu = 0x1000;
  static constexpr uint64_t kExecutable = 0x2000;

  // Addresses and handles count up from `base`.
  explicit TraceScript(uint64_t base = 0x7f00'0000'0000, std::string_view code_object = "analysis_kernels");

  ~TraceScript() noexcept = default;  // As a fixture needs, whatever Cap'n Proto declares.

  uint32_t thread = 1;  // Of the events that follow.

  template <typename Fill>
  void add(Fill fill) {
    writer_.add([&](schema::Event::Builder event) {
      event.setThread(thread);
      event.setTime(time_ += 10);
      fill(event);
    });
  }
  void call(FunctionId function, const std::vector<uint64_t>& arguments, const std::vector<Bytes>& data = {},
            uint64_t result = 0);

  uint64_t allocate(uint64_t size, schema::Allocation::Kind kind = schema::Allocation::Kind::DEVICE);
  void free(uint64_t address);
  void write(uint64_t address, ByteView bytes);
  void check(uint64_t address, ByteView bytes, uint64_t operation = 0, bool checkpoint = false);

  uint64_t signal(int64_t value = 1);
  void change(uint64_t signal, int64_t value, schema::SignalChange::How how = schema::SignalChange::How::STORE);
  void begin_wait(uint64_t signal);  // For 0.
  void observe(uint64_t signal, int64_t value = 0);
  void wait(uint64_t signal);

  // These return an operation's number.
  uint64_t dispatch(uint64_t queue, const Launch& launch = {});
  uint64_t barrier(uint64_t queue, const std::vector<uint64_t>& dependencies, uint64_t completion = 0,
                   hsa_packet_type_t type = HSA_PACKET_TYPE_BARRIER_AND);
  uint64_t packet(uint64_t queue, ByteView bytes, ByteView kernargs = {}, std::string_view stack = {});
  uint64_t copy(uint64_t to, uint64_t from, uint64_t size, uint64_t completion = 0,  // Blocking, without a signal.
                const std::vector<uint64_t>& dependencies = {});

  void finished(const std::vector<uint64_t>& through, const std::vector<uint64_t>& only = {});

  uint64_t queue();

  // Loads the kernels again, for a GPU of another kind.
  void move_to(const std::string& processor);

  void load_hips_kernels();  // By their names alone.

  // Returns the file's path.
  std::string finish(schema::End::How how = schema::End::How::EXITED, uint32_t code = 0);

 private:
  uint64_t fresh_address(uint64_t size);
  void start();
  void load_code();

  TemporaryDirectory directory_;
  TraceWriter writer_;
  Bytes elf_;
  CodeObject code_;
  uint64_t next_address_;
  uint64_t time_ = 0;
  uint64_t operations_ = 0;
  uint64_t code_address_ = 0;
  uint64_t kernarg_address_ = 0;
  std::map<uint64_t, uint64_t> next_indices_;
};

}  // namespace hsarr::test

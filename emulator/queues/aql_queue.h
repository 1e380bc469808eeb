#pragma once

#include <hsa/amd_hsa_queue.h>

#include <bitset>

#include "emulator/isa/execute/dispatch.h"
#include "emulator/observers/accesses.h"
#include "emulator/queues/aql_packet.h"
#include "emulator/queues/queue.h"

namespace hsarr::emulator {

// Where a driver with exception events delivers a queue's errors.
struct ExceptionChannel {
  uint64_t payload_address = 0;
  uint32_t event_id = 0;
};

// Carries out the packets of a compute queue, each to its end before the next.
class AqlQueue final : public Queue {
 public:
  // Throws PageFault if the GPU cannot reach the queue's amd_queue_t.
  AqlQueue(Gpu& gpu, const Ring& ring, std::optional<ExceptionChannel> exceptions);

  bool is_streaming() const override;
  std::optional<isa::Rest> rest() const override;
  bool waits_for_runtime() const override { return open_request_ || Queue::waits_for_runtime(); }
  void look_again(bool insist) override;
  void describe() const override;

 private:
  Step advance() override;
  bool is_held(Hold hold) const override;
  void raise(QueueError error) override;
  Work work() const override;

  uint64_t slot_address() const { return ring_.address + (read_index_ * sizeof(Packet) & (ring_.size - 1)); }
  uint64_t rung_index();
  bool fetch();
  void retire();

  bool barrier_is_open();
  bool vendor_packet_is_done();

  Step start_dispatch();
  Step run_dispatch();
  uint64_t correlation() const { return packet_->as<hsa_kernel_dispatch_packet_t>().reserved2; }
  void report_findings(isa::Dispatch::State state);
  void report_flaws(std::vector<isa::Flaw> flaws) const;
  void report_shared_accesses() const;
  void stop_dispatch(const isa::Stop& stop);

  bool acquire_scratch(const hsa_kernel_dispatch_packet_t& packet);
  void ask_runtime(int64_t request);
  bool runtime_has_answered();

  int64_t signal_value(uint64_t signal) const;
  void complete(uint64_t signal);

  const uint64_t descriptor_address_;
  amd_queue_t& descriptor_;
  const std::optional<ExceptionChannel> exceptions_;

  uint64_t read_index_ = 0;
  uint64_t unsignalled_ = 0;  // Packets since the last with a completion signal.
  uint64_t rung_index_ = 0;
  std::optional<int64_t> open_request_;

  // The packet in hand.
  std::optional<Packet> packet_;
  uint64_t started_ = 0;
  std::bitset<5> dependencies_met_;
  isa::WaveSync wave_sync_{};  // Only the one cooperative queue of a GPU uses it.
  ForgivingMemory forgiving_memory_{gpu_.memory, gpu_.settings.only_faulting_page.value_or(0)};
  std::optional<isa::AccessLog> accesses_;
  uint64_t started_at_ = 0;
  mutable std::optional<isa::SharedAccessLog> shared_accesses_;  // Reporting takes what it holds.
  std::unique_ptr<isa::Taping> taping_;

  std::optional<isa::Dispatch> dispatch_;
  std::optional<Receipt> receipt_;
};

}  // namespace hsarr::emulator

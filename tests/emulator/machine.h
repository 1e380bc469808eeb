#pragma once

// The real ROCr on an emulator with chosen settings. A process can have only one, and CTest gives each test its own.

#include <gtest/gtest.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "emulator/report.h"
#include "emulator/settings.h"
#include "tests/support/files.h"

namespace hsarr::test {

using AqlPacket = std::array<uint32_t, 16>;

// Throws unless the call succeeded.
void ok(hsa_status_t status);
// Waits a generous time for something that should happen, and a short one for something that should not.
bool eventually(const std::function<bool()>& condition);
bool never(const std::function<bool()>& condition);

hsa_signal_t make_signal(hsa_signal_value_t value = 1);
// Sleeps on the signal's event, so that a lost interrupt shows.
bool completes(hsa_signal_t signal);
bool stays_pending(hsa_signal_t signal);

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// A function that the oldest supported ROCr lacks; null if this one does too.
void* find_function(const char* name);

class Machine {
 public:
  explicit Machine(const emulator::Settings& settings = {});

  hsa_agent_t cpu{};
  std::vector<hsa_agent_t> gpus;
  hsa_queue_t* queue = nullptr;  // On the first GPU.

  std::atomic<hsa_status_t> queue_error = HSA_STATUS_SUCCESS;
  std::atomic<uint64_t> fault_address = 0;

  static hsa_executable_t load(const std::string& code_object, hsa_agent_t gpu);
  hsa_queue_t* make_queue(unsigned gpu = 0, hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI);
  static hsa_amd_memory_pool_t pool(hsa_agent_t agent, uint32_t flag);
  hsa_amd_memory_pool_t vram_pool(unsigned gpu = 0) const;
  // Host memory that every GPU may use, and VRAM that only its own may.
  uint32_t* host_words(size_t count = 1024);
  uint32_t* vram_words(size_t count = 1024, unsigned gpu = 0) const;

  // One workgroup of 64 threads of a kernel from kernels.cl, with a fresh completion signal.
  hsa_kernel_dispatch_packet_t dispatch(const std::string& kernel, std::vector<uint64_t> arguments = {},
                                        unsigned gpu = 0);

  // Writes the packet and gives its index, without ringing.
  static uint64_t publish(hsa_queue_t* queue, const AqlPacket& packet);
  static hsa_signal_t submit(hsa_queue_t* queue, const auto& packet) {
    hsa_signal_store_screlease(queue->doorbell_signal, publish(queue, std::bit_cast<AqlPacket>(packet)));
    return packet.completion_signal;
  }
  hsa_signal_t submit(const auto& packet) { return submit(queue, packet); }

  // The records of one type that the emulator has sent so far.
  template <typename Type>
  std::vector<Type> records() {
    while (auto record = emulator_.receive(Blocking::no)) records_.push_back(std::move(*record));
    std::vector<Type> found;
    for (const emulator::Record& record : records_) {
      if (const auto* wanted = std::get_if<Type>(&record)) found.push_back(*wanted);
    }
    return found;
  }

 private:
  emulator::EngineEnd emulator_{-1};
  std::vector<emulator::Record> records_;
  std::string code_object_;
  std::vector<hsa_executable_t> executables_;
};

hsa_barrier_and_packet_t barrier(hsa_packet_type_t type, std::vector<hsa_signal_t> dependencies = {});

}  // namespace hsarr::test

#pragma once

#include <map>
#include <string>

#include "emulator/driver/buffers.h"
#include "emulator/driver/events.h"
#include "emulator/driver/svm.h"
#include "emulator/driver/sysfs.h"
#include "emulator/queues/command_processor.h"

namespace hsarr::emulator {

// The kernel driver, as one process sees it. Calls that the driver would fail throw Refusal.
class Driver {
 public:
  // Starts with its first use and is never destroyed. A forked child starts its own.
  static Driver& get();
  static Driver* if_started();

  const Settings& settings() const { return settings_; }
  const Sysfs& sysfs() const { return sysfs_; }

  File open_kfd() const;
  File open_render_node(unsigned minor);
  unsigned gpu_of_render_node(int descriptor);
  bool is_device_file(int descriptor) const;

  void ioctl(unsigned number, void* args);
  void protection_changed(uint64_t address, uint64_t size);
  void before_unmap(uint64_t address, uint64_t size);

  // For libdrm, which reaches the same memory by another door.
  template <typename Action>
  auto with_memory(Action action) {
    const auto paused = processor_.pause();
    svm_.forget_unmapped();
    return action(gpus_, pool_, svm_);
  }

 private:
  Driver(const Settings& settings, bool takes_svm_calls);

  void dispatch_ioctl(unsigned number, void* args);
  // Each gives false if the ioctl is not of its kind.
  bool event_ioctl(unsigned number, void* args);
  bool system_ioctl(unsigned number, void* args);
  bool memory_ioctl(unsigned number, void* args);
  bool queue_ioctl(unsigned number, void* args);

  void describe_apertures(kfd_ioctl_get_process_apertures_new_args& args) const;
  void use_svm(kfd_ioctl_svm_args& args);
  void set_xnack_mode(kfd_ioctl_set_xnack_mode_args& args);
  void create_queue(kfd_ioctl_create_queue_args& args);
  void destroy_queue(uint32_t id);
  Queue& queue(uint32_t id) const;

  const Settings settings_;
  // Unless it is told to be basic, the driver takes these calls even where it does not announce SVM.
  const bool takes_svm_calls_;
  const Reporter reporter_;
  isa::Checker checker_{settings_.checking};
  isa::TapeDeck deck_{[this](isa::TapePart part) { reporter_.report(std::move(part)); }};
  const Sysfs sysfs_;
  StoragePool pool_;
  Events events_;
  Gpus gpus_;
  Buffers buffers_;
  Svm svm_;
  CommandProcessor processor_{[this] { svm_.forget_unmapped(); }};
  std::map<int, unsigned> render_nodes_;
  std::map<uint32_t, Buffers::Pins> queue_buffers_;  // By queue id.
  const uint64_t device_inode_;
  bool exception_events_ = false;
};

// Runs `action` for a C caller: gives 0, or the errno of its failure.
int error_of(auto action) {
  try {
    action();
    return 0;
  } catch (const Refusal& refusal) {
    return refusal.error;
  } catch (const PageFault&) {
    return EFAULT;
  } catch (const std::exception& error) {
    complain(error.what());
    return ENODEV;
  }
}

}  // namespace hsarr::emulator

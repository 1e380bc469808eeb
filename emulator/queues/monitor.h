#pragma once

// The emulator's end of the connection of base/motion.h. All but next_order() need the queues to stand still.

#include <map>
#include <memory>

#include "emulator/queues/queue.h"

namespace hsarr::emulator {

using Queues = std::map<uint32_t, std::unique_ptr<Queue>>;

class Monitor {
 public:
  Monitor(int socket, const Queues& queues) : asker_(socket), queues_(queues) {}

  std::optional<Order> next_order() const {
    return asker_.receive();
  }  // Waits for it. Nothing if the other end has gone.
  void take(Order order);

  Hold hold() const { return hold_; }

  // On the thread that runs the queues. True if it has let held work go, so that another round is due.
  bool after_round(bool any_advanced);

 private:
  bool renew_stale_rests();
  Sighting survey() const;
  std::optional<uint64_t> faulted_page() const;
  void send(Sighting sighting);

  const DeviceEnd asker_;
  const Queues& queues_;
  Hold hold_ = Hold::polling;
  std::optional<Order> question_;
  bool has_moved_ = false;
  double reported_seconds_ = 0;
  uint64_t next_look_at_time_ = 0;
};

}  // namespace hsarr::emulator

#include "emulator/isa/execute/turn.h"

#include "emulator/isa/execute/threads.h"

namespace hsarr::isa {

void Turn::wait() {
  for (const std::atomic<bool>& is_over : earlier_) spin_until([&] { return is_over || halt_.stopped; });
  if (halt_.stopped) throw Abandoned{};
  has_waited_ = true;
}

void Turn::note_poll(u64 address) {
  if (std::ranges::find(polled_, address) != polled_.end()) {
    ++idle_polls_;
  } else {
    polled_[new_polls_++ % polled_.size()] = address;
    idle_polls_ = 0;
  }
}

}  // namespace hsarr::isa

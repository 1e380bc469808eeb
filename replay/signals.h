#pragma once

#include <memory>

#include "replay/context.h"

namespace hsarr::replay {

// A live signal. Operations share it, so it outlives the recorded destruction if they still name it.
class Signal {
 public:
  Signal(Runtime& runtime, int64_t value, uint64_t attributes);
  Signal(const Signal&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): every runtime has this function.
  ~Signal() { runtime_.call(hsa_signal_destroy, handle_); }

  Live handle() const { return handle_; }
  int64_t value() const { return static_cast<int64_t>(runtime_.call(hsa_signal_load_scacquire, handle_)); }
  int64_t peek() const;  // With no call to the runtime.
  void store(int64_t value) { runtime_.call(hsa_signal_store_screlease, handle_, value); }
  void decrement() { runtime_.call(hsa_signal_subtract_screlease, handle_, 1); }
  void change(schema::SignalChange::Reader change);

 private:
  Runtime& runtime_;
  Live handle_{};
};

class Signals {
 public:
  explicit Signals(Context& context) : context_(context) {}

  void create(schema::Signal::Reader signal);
  void destroy(uint64_t recorded);
  void destroy_all();
  std::shared_ptr<Signal> find(uint64_t recorded) const;

  // The replayer's own, each with the value 1.
  std::unique_ptr<Signal> borrow();
  void give_back(std::unique_ptr<Signal> signal) { spare_.push_back(std::move(signal)); }

 private:
  Context& context_;
  std::unordered_map<uint64_t, std::shared_ptr<Signal>> signals_;
  std::vector<std::unique_ptr<Signal>> spare_;
};

}  // namespace hsarr::replay

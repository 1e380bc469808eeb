#pragma once

#include <memory>

#include "replay/runtime/context.h"
#include "replay/runtime/signal.h"

namespace hsarr::replay {

class RuntimeSignal final : public Signal {
 public:
  RuntimeSignal(Runtime& runtime, int64_t value, uint64_t attributes);
  RuntimeSignal(Runtime& runtime, Live handle) : runtime_(runtime), handle_(handle) {}
  RuntimeSignal(const RuntimeSignal&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): every runtime has this function.
  ~RuntimeSignal() override { runtime_.call(hsa_signal_destroy, handle_); }

  Live handle() const override { return handle_; }
  int64_t value() const override { return static_cast<int64_t>(runtime_.call(hsa_signal_load_scacquire, handle_)); }
  int64_t peek() const override;
  void store(int64_t value) override { runtime_.call(hsa_signal_store_screlease, handle_, value); }
  void decrement() override { runtime_.call(hsa_signal_subtract_screlease, handle_, 1); }
  void change(schema::SignalChange::Reader change);

 private:
  Runtime& runtime_;
  Live handle_{};
};

class Signals {
 public:
  explicit Signals(Context& context) : context_(context) {}

  void create(schema::Signal::Reader signal);
  void attach(uint64_t recorded, const std::array<uint32_t, 8>& ipc_handle);  // In place of the one that was created.
  void destroy(uint64_t recorded);
  void destroy_all();
  std::shared_ptr<RuntimeSignal> find(uint64_t recorded) const;

  std::map<uint64_t, int64_t> values() const;  // By recorded handle.

  // The replayer's own, each with the value 1.
  std::unique_ptr<Signal> borrow();
  void give_back(std::unique_ptr<Signal> signal) { spare_.push_back(std::move(signal)); }

 private:
  void add(uint64_t recorded, std::shared_ptr<RuntimeSignal> live);

  Context& context_;
  std::unordered_map<uint64_t, std::shared_ptr<RuntimeSignal>> signals_;
  std::vector<std::unique_ptr<Signal>> spare_;
};

}  // namespace hsarr::replay

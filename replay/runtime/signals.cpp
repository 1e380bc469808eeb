#include "replay/runtime/signals.h"

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

namespace hsarr::replay {

RuntimeSignal::RuntimeSignal(Runtime& runtime, int64_t value, uint64_t attributes) : runtime_(runtime) {
  if (attributes == 0) {
    runtime.require(hsa_signal_create, value, 0, nullptr, &handle_);
  } else {
    runtime.require(hsa_amd_signal_create, value, 0, nullptr, attributes, &handle_);
  }
}

int64_t RuntimeSignal::peek() const { return reinterpret_cast<const amd_signal_t*>(handle_)->value; }

void RuntimeSignal::change(schema::SignalChange::Reader change) {
  // By SignalChange::How.
  constexpr FunctionId kFunctions[] = {hsa_signal_store_screlease,    hsa_signal_add_screlease,
                                       hsa_signal_subtract_screlease, hsa_signal_and_screlease,
                                       hsa_signal_or_screlease,       hsa_signal_xor_screlease};
  if (const auto how = static_cast<size_t>(change.getHow()); how < std::size(kFunctions)) {
    runtime_.call(kFunctions[how], handle_, change.getValue());
  } else {
    runtime_.call(hsa_signal_cas_screlease, handle_, change.getExpected(), change.getValue());
  }
}

void Signals::create(schema::Signal::Reader signal) {
  const uint64_t kept = HSA_AMD_SIGNAL_AMD_GPU_ONLY | (context_.job.has_peers ? HSA_AMD_SIGNAL_IPC : 0);
  add(signal.getHandle(),
      std::make_shared<RuntimeSignal>(context_.runtime, signal.getValue(), signal.getAttributes() & kept));
}

void Signals::attach(uint64_t recorded, const std::array<uint32_t, 8>& ipc_handle) {
  Live handle{};
  context_.runtime.require(hsa_amd_ipc_signal_attach, ipc_handle.data(), &handle);
  add(recorded, std::make_shared<RuntimeSignal>(context_.runtime, handle));
}

void Signals::add(uint64_t recorded, std::shared_ptr<RuntimeSignal> live) {
  context_.handles.bind("signal", recorded, live->handle());
  signals_[recorded] = std::move(live);
}

void Signals::destroy(uint64_t recorded) {
  context_.handles.unbind("signal", recorded);
  signals_.erase(recorded);
}

void Signals::destroy_all() {
  context_.handles.unbind_all("signal");
  signals_.clear();
}

std::shared_ptr<RuntimeSignal> Signals::find(uint64_t recorded) const {
  const auto found = signals_.find(recorded);
  return found == signals_.end() ? nullptr : found->second;
}

std::map<uint64_t, int64_t> Signals::values() const {
  std::map<uint64_t, int64_t> values;
  for (const auto& [recorded, signal] : signals_) values[recorded] = signal->value();
  return values;
}

std::unique_ptr<Signal> Signals::borrow() {
  // Polled, so it needs no interrupt.
  if (spare_.empty()) return std::make_unique<RuntimeSignal>(context_.runtime, 1, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  std::unique_ptr<Signal> signal = std::move(spare_.back());
  spare_.pop_back();
  signal->store(1);
  return signal;
}

}  // namespace hsarr::replay

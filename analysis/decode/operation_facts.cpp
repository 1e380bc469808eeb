#include "analysis/decode/operation_facts.h"

#include <fmt/core.h>

#include "analysis/decode/kernargs.h"
#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "hsa/kernel_names.h"
#include "model/submission.h"

namespace hsarr::analysis {

OperationFacts::OperationFacts(TraceReader& trace, uint64_t operation) : trace_(trace) {
  for (const Event event : trace.events()) {
    if (is_submission(event) && Submission(event).operation == operation) {
      take_operation(event);
      break;
    }
    take(event);
  }
}

void OperationFacts::for_each(TraceReader& trace, const std::set<uint64_t>& operations,
                              const std::function<void(uint64_t, const OperationFacts&)>& visit) {
  OperationFacts facts(trace);
  size_t left = operations.size();
  for (const Event event : trace.events()) {
    if (left == 0) break;
    if (is_submission(event) && operations.contains(operation_of(event))) {
      facts.take_operation(event);
      visit(operation_of(event), facts);
      --left;
    }
    facts.take(event);
  }
}

void OperationFacts::take(Event event) {
  state_.apply(event);
  code_files_.apply(event);
  const Function* function = function_of(event);
  const auto status = static_cast<uint32_t>(event.getCall().getResult());
  if (!function || !function->returns_status() || status != HSA_STATUS_ERROR_OUT_OF_RESOURCES) return;
  ++refusals_;
  last_refused_ = function->name;
}

void OperationFacts::take_operation(Event event) {
  identity_ = {.event = state_.events(), .operation = operation_of(event)};
  packet_.reset();
  kernargs_.clear();
  subject_ = fmt::format("the {} of event {}", event.isCopy() ? "copy" : "packet", state_.events());
  if (event.isCopy()) return;
  const auto recorded = event.getPacket();
  packet_ = packet_of(recorded);
  if (!state_.is_dispatch(event)) return;

  kernargs_.assign(recorded.getKernargs().begin(), recorded.getKernargs().end());
  identity_.dispatch = state_.dispatches();
  identity_.kernel = state_.kernel_name(packet_->dispatch().kernel_object);
  subject_ = fmt::format("dispatch {} ({})", *identity_.dispatch, shown_name(identity_.kernel));
  identity_.detail.arguments = describe_kernargs(state_, recorded);
  identity_.detail.host_stack = host_stack_of(trace_, recorded.getStack());
}

void OperationFacts::identify(Finding& failure) const {
  if (!identity_.operation) return;
  failure.operation = identity_.operation;
  failure.event = identity_.event;
  failure.dispatch = identity_.dispatch;
  failure.kernel = identity_.kernel;
  failure.detail.arguments = identity_.detail.arguments;
  failure.detail.host_stack = identity_.detail.host_stack;
}

const Kernel* OperationFacts::kernel() const {
  return identity_.dispatch ? state_.kernel_at(packet_->dispatch().kernel_object) : nullptr;
}

const CodeFile* OperationFacts::file_at(uint64_t address) const {
  const Buffer* buffer = state_.buffer_at(address);
  return buffer && buffer->code ? code_files_.loaded_at(buffer->range.begin) : nullptr;
}

Bytes OperationFacts::code_at(uint64_t address) const {
  const CodeFile* file = file_at(address);
  return file ? file->read(trace_) : Bytes();
}

std::string OperationFacts::isa_at(uint64_t address) const {
  const CodeFile* file = file_at(address);
  if (!file) return "";
  return file->isa.empty() ? state_.buffer_at(address)->code->target() : file->isa;
}

std::string OperationFacts::exhaustion() const {
  if (refusals_ == 0) return "";
  return fmt::format("{} had failed for lack of resources, the last being {}", counted(refusals_, "call"),
                     last_refused_);
}

}  // namespace hsarr::analysis

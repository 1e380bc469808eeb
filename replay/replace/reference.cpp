#include "replay/replace/reference.h"

#include <fmt/core.h>

namespace hsarr::replay {
namespace {

// To read a pool of gigabytes after each of thousands of dispatches would take days.
constexpr uint64_t kFirstCredit = 256 * kMiB;
constexpr uint64_t kCreditPerDispatch = 1 * kMiB;

constexpr uint64_t kLargeBuffer = 256 * kMiB;  // A larger one is read only if a pointer to it was seen.
constexpr uint64_t kMostStored = 512 * kMiB;   // Of every dispatch's outputs. The rest keep only a hash.
constexpr uint64_t kAtRelease = 0;             // In place of an operation.
constexpr uint64_t kOnlyBytes = UINT64_MAX;

// The device library's allocator notes the time in it.
bool is_device_heap(const CodeSymbol& variable) { return variable.name.starts_with("get_heap_ptr."); }

void add_variables(const Buffer& code, RangeSet& ranges) {
  for (const CodeSymbol& variable : code.code->variables()) {
    if (!is_device_heap(variable))
      ranges.add(Range::of(code.range.begin + variable.address, variable.size) & code.range);
  }
}

}  // namespace

Reference::Reference(Context& context, RebuiltMemory& memory, Checker& checker, Replacements& replacements)
    : context_(context), memory_(memory), checker_(checker), replacements_(replacements), credit_(kFirstCredit) {
  const Request& request = context.request;
  if (request.writes_reference) {
    writer_.emplace(request.reference);
  } else if (std::filesystem::exists(request.reference)) {
    unread_.emplace(reader_.emplace(request.reference));
    checker.take_bytes_from(*reader_);
  }
}

void Reference::take(Event event) {
  if (!is_active()) return;
  if (event.isPacket()) note_arguments(event.getPacket());
  if (event.isCopy()) note_copy_end(context_.state.buffer_at(event.getCopy().getDestination().getAddress()));
  if (!event.isWrite()) return;
  for (const Buffer* buffer : context_.state.buffers_named_in(context_.trace.read(event.getWrite().getData()))) {
    pointed_to_.insert(buffer->created);
    escaped_.insert(buffer->range.begin);
  }
}

// The trace checks what a copy delivers to pinned memory. What is left of that in a staging buffer is no result, and
// may be half of a pointer into the other code.
bool Reference::note_copy_end(const Buffer* buffer) {
  if (!buffer || buffer->kind != schema::Allocation::Kind::HOST) return false;
  copy_ends_.insert(buffer->created);
  return true;
}

// Hidden arguments lead to the hostcall buffer and the heap, whose contents depend on timing and are no results.
void Reference::note_arguments(schema::Packet::Reader packet) {
  const ByteView kernargs = view(packet.getKernargs());
  const Kernel* kernel = context_.state.kernel_at(Packet(view(packet.getBytes())).dispatch().kernel_object);
  const bool is_copy = kernel && kernel->symbol.starts_with("__amd_rocclr_copy");
  for (const Buffer* buffer : context_.state.buffers_named_in(kernargs)) {
    if (!is_copy || !note_copy_end(buffer)) pointed_to_.insert(buffer->created);
  }
  for (const KernelArgument& argument : kernel ? std::span(kernel->arguments) : std::span<const KernelArgument>()) {
    if (!argument.kind.starts_with("hidden_") || argument.size != sizeof(uint64_t)) continue;
    const Buffer* buffer = context_.state.buffer_at(value_at<uint64_t>(kernargs, argument.offset));
    if (buffer) runtimes_own_.insert(buffer->created);
  }
}

// If nobody has said which those are, they are all that it is known to have a pointer to.
RangeSet Reference::outputs_of(const ScheduledOperation& operation) const {
  const TraceState& state = context_.state;
  const auto known = context_.request.outputs.find(operation.number);
  const bool is_known = known != context_.request.outputs.end();
  std::vector<Range> written = is_known ? known->second.within() : operation.named;
  for (const uint64_t address : is_known ? std::set<uint64_t>() : escaped_) {
    if (const Buffer* buffer = state.buffer_at(address)) written.push_back(buffer->range);
  }
  RangeSet outputs;
  bool may_write_variables = !is_known;
  for (const Range range : written) {
    may_write_variables |= !state.buffer_at(range.begin);  // A replacement's lie elsewhere.
    for (auto next = first_ending_after(state.buffers(), range.begin);
         next != state.buffers().end() && next->first < range.end; ++next) {
      const Buffer& buffer = next->second;
      if (buffer.code) add_variables(buffer, outputs);
      if (buffer.executable == 0 && !runtimes_own_.contains(buffer.created) && !copy_ends_.contains(buffer.created))
        outputs.add(range.widened(kBlockSize) & buffer.range);
    }
  }
  const Buffer* code = state.buffer_at(operation.packet.dispatch().kernel_object);
  if (may_write_variables && code && code->code) add_variables(*code, outputs);
  return outputs;
}

void Reference::after_dispatch(const ScheduledOperation& operation) {
  if (!is_active() || context_.request.schedule != Schedule::serial) return;
  if (context_.request.locates) {
    for (const Range range : outputs_of(operation).within()) look_at(range, operation.number);
    if (const std::optional<Finding>& found = checker_.first_divergence()) throw Stop{Outcome::diverged, *found};
    return;
  }
  credit_ += kCreditPerDispatch;
  for (const Range range : operation.named) {
    const Buffer* buffer = context_.state.buffer_at(range.begin);
    if (!buffer || buffer->executable != 0 || runtimes_own_.contains(buffer->created)) continue;
    if (buffer->range.size() > credit_) {
      context_.note(
          "Some large buffers were not compared with the original kernels' after each dispatch, but always when they "
          "were freed, and at the end.");
      continue;
    }
    credit_ -= buffer->range.size();
    look_at(buffer->range, operation.number);
  }
}

void Reference::before_release(const Buffer& buffer) {
  if (!is_active() || context_.request.locates || !replacements_.has_changed_anything() ||
      runtimes_own_.contains(buffer.created))
    return;
  if (buffer.executable == 0) {
    // A mapping that nothing uses may give no access.
    const bool is_plain = buffer.range.size() <= kLargeBuffer && buffer.kind != schema::Allocation::Kind::MAPPED;
    if ((is_plain && !copy_ends_.contains(buffer.created)) || pointed_to_.contains(buffer.created))
      look_at(buffer.range, kAtRelease);
  } else if (buffer.code) {
    RangeSet variables;
    add_variables(buffer, variables);
    for (const Range range : variables.within(buffer.range)) look_at(range, kAtRelease);
  }
}

void Reference::before_release_of_all() {
  for (const auto& [address, buffer] : context_.state.buffers()) before_release(buffer);
}

void Reference::finish() {
  if (writer_) writer_->finish();
  writer_.reset();
}

void Reference::look_at(Range range, uint64_t operation) {
  memory_.end_streaming();
  for_each_piece(range, kBlockSize, 0, [&](Range block) {
    replacements_.look_at_result(block, range.size() >= kMiB, [&](ByteView bytes) {
      writer_ ? save(block.begin, bytes, operation) : compare(block.begin, bytes, operation);
    });
  });
  memory_.end_streaming();
}

void Reference::saw_result(schema::Check::Reader check, ByteView actual) {
  if (writer_ && !context_.trace.has(check.getExpected())) save(check.getAddress(), actual, kOnlyBytes);
}

void Reference::save(uint64_t address, ByteView bytes, uint64_t operation) {
  writer_->add([&](schema::Event::Builder event) {
    event.setTime(context_.state.events());
    auto check = event.initCheck();
    check.setAddress(address);
    check.setOperation(operation);
    check.setCheckpoint(context_.request.locates);
    auto expected = check.initExpected();
    // Most of memory is input, which the trace already holds.
    if (!describe_blob(expected, bytes) || context_.trace.has(expected)) return;
    if (!context_.request.locates || (stored_bytes_ += bytes.size()) <= kMostStored) writer_->store(expected, bytes);
  });
}

// A dispatch that was left running may end at another moment than it did with the originals, and is then passed over.
void Reference::compare(uint64_t address, ByteView bytes, uint64_t operation) {
  const uint64_t now = context_.state.events();
  for (auto next = unread_ ? std::optional(unread_->begin()) : std::nullopt; next && *next != unread_->end(); ++*next) {
    const Event event = **next;
    const auto check = event.getCheck();
    if (event.getTime() == now && check.getOperation() == operation && check.getAddress() == address) {
      if (context_.request.locates) {
        checker_.check(check, bytes, false);
      } else {
        checker_.check_output(check, bytes, operation != kAtRelease);
        context_.result.replacement->compared_bytes += bytes.size();
      }
      return ++*next;
    }
    const bool is_past = event.getTime() < now || check.getOperation() == kOnlyBytes ||
                         (event.getTime() == now && operation == kAtRelease && check.getOperation() != kAtRelease);
    if (!is_past) break;
  }
  has_gaps_ |= operation == kAtRelease;
}

}  // namespace hsarr::replay

#pragma once

#include <hsa/hsa.h>

#include <string>

#include "format/event.h"

namespace hsarr::capture {

using Phase = schema::Call::Phase;

// One call by the program, on its way to the runtime.
class Call {
 public:
  // `group_size` is the length of the arrays that go with a signal group.
  Call(const Function& function, const Arguments& arguments, uint64_t group_size = 0);

  const Function& function() const { return function_; }
  bool is(FunctionId id) const { return function_.id == id; }

  uint64_t operator[](size_t position) const { return function_.parameters[position].type->narrow(word(position)); }
  uint64_t operator[](std::string_view name) const;  // 0 if this function has no such parameter.

  // What a parameter points to: an input at any time, an output after a successful call.
  ByteView data(std::string_view name) const;
  template <typename T = uint64_t>
  T pointee(std::string_view name, size_t index = 0) const {
    return value_at<T>(data(name), index * sizeof(T));
  }

  // Passes the call on, perhaps with arguments that the trace does not show.
  void forward() { forward(arguments_); }
  void forward(const Arguments& arguments);
  // Takes the place of forward(), once any outputs are written.
  void answer(uint64_t result);
  void read_outputs();

  const Arguments& arguments() const { return arguments_; }
  bool answered() const { return answered_; }
  uint64_t raw_result() const { return result_; }
  uint64_t result() const { return function_.result->narrow(result_); }
  bool succeeded() const { return !function_.returns_status() || result() == 0; }

  bool has_data() const { return !data_.empty(); }
  void describe(schema::Call::Builder call, capnp::List<uint64_t>::Builder arguments, Phase phase) const;

  // Whether it asked a symbol for an attribute that symbols of its kind lack. HIP does that to every symbol of a code
  // object for each of its kernels, which comes to many millions of calls for a library such as rocBLAS.
  bool is_symbol_probe() const {
    return is(FunctionId::hsa_executable_symbol_get_info) && result() == HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }

  // Equal for the calls of a polling loop, and for probes of any symbols.
  uint64_t fingerprint(Phase phase) const;

 private:
  uint64_t word(size_t position) const;
  void read_data(size_t position);
  uint64_t size_of_name(size_t position) const;

  const Function& function_;
  const Arguments& arguments_;
  uint64_t group_size_;
  std::vector<Bytes> data_;
  uint64_t result_ = 0;
  bool answered_ = false;
};

}  // namespace hsarr::capture

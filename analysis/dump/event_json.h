#pragma once

#include <capnp/dynamic.h>

#include "analysis/json.h"
#include "model/trace_state.h"

namespace hsarr::analysis {

// Describes events field by field, under the schema's names in snake case. Addresses and handles are hexadecimal text.
class EventDescriber {
 public:
  EventDescriber(TraceReader& trace, const TraceState& state, bool with_data)
      : trace_(trace), state_(state), with_data_(with_data) {}

  // For the event that `state` is about to apply.
  Json describe(Event event);

 private:
  Json value_json(const capnp::DynamicValue::Reader& value, std::string_view field);
  Json struct_json(const capnp::DynamicStruct::Reader& value);
  Json blob_json(schema::Blob::Reader blob);
  Json packet_json(Event event);
  Json kernargs_json(const Kernel* kernel, ByteView kernargs) const;

  TraceReader& trace_;
  const TraceState& state_;
  bool with_data_;
};

}  // namespace hsarr::analysis

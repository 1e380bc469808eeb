#pragma once

// Every launch logs a few small calls and a packet, and building each as a new message would cost more than the launch
// itself. So those events are built once, like blank forms, and then only filled in.

#include "capture/hooks/call.h"
#include "hsa/packet.h"

namespace hsarr::capture {

struct EventForm {
  EventBuilder builder;
  schema::Event::Builder event = builder.start();
  ByteView encoded;
};

// For one function, and calls of it that point to no data.
struct CallForm : EventForm {
  explicit CallForm(const Function& function)
      : call(event.initCall()), arguments(call.initArguments(function.parameters.size())) {
    encoded = builder.encode();
  }

  schema::Call::Builder call;
  capnp::List<uint64_t>::Builder arguments;
};

// For packets with kernargs of one size.
struct PacketForm : EventForm {
  static constexpr size_t kMaxKernargs = 4 * kKiB;

  explicit PacketForm(size_t kernarg_size) : packet(event.initPacket()), bytes(packet.initBytes(sizeof(Packet))) {
    if (kernarg_size != 0) kernargs = packet.initKernargs(kernarg_size);
    encoded = builder.encode();
  }

  schema::Packet::Builder packet;
  capnp::Data::Builder bytes;
  capnp::Data::Builder kernargs;
};

}  // namespace hsarr::capture

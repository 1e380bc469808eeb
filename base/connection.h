#pragma once

// The one way in which the engine, the replayer and the emulator talk: typed messages of any size, over a socket.

#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace hsarr {

// Defined in wire.h, and instantiated beside each type of message that is not trivially copyable.
template <typename T>
std::string encode(const T& value);
template <typename T>
void decode(std::string bytes, T& value);

enum class Blocking : bool { no, yes };

// One end of a socket of type SOCK_SEQPACKET, which it does not own. One thread at a time may send, and one receive.
template <typename Outgoing, typename Incoming>
class Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {}

  int socket() const { return socket_; }

  // False if the other end has gone, or if it has no room and `blocking` is off.
  bool send(const Outgoing& message, Blocking blocking = Blocking::yes) const {
    if constexpr (std::is_trivially_copyable_v<Outgoing>) {
      return send_bytes({reinterpret_cast<const char*>(&message), sizeof message}, blocking);
    } else {
      return send_bytes(encode(message), blocking);
    }
  }

  // Nothing if the other end has gone, or if no message is there and `blocking` is off.
  std::optional<Incoming> receive(Blocking blocking = Blocking::yes) const {
    std::optional<std::string> bytes = receive_bytes(blocking);
    if (!bytes) return std::nullopt;
    Incoming message;
    if constexpr (std::is_trivially_copyable_v<Incoming>) {
      if (bytes->size() != sizeof message) return std::nullopt;
      std::memcpy(&message, bytes->data(), sizeof message);
    } else {
      decode(std::move(*bytes), message);
    }
    return message;
  }

 private:
  // A message is cut into packets. The last byte of each says whether another follows.
  static constexpr size_t kPayloadSize = 60'000;
  static constexpr char kLast = 0, kMore = 1;

  static int flags_for(Blocking blocking) { return blocking == Blocking::yes ? 0 : MSG_DONTWAIT; }

  bool send_bytes(std::string_view bytes, Blocking blocking) const {
    do {
      std::string packet(bytes.substr(0, kPayloadSize));
      bytes.remove_prefix(packet.size());
      packet += bytes.empty() ? kLast : kMore;
      while (::send(socket_, packet.data(), packet.size(), MSG_NOSIGNAL | flags_for(blocking)) < 0) {
        if (errno != EINTR) return false;
      }
      blocking = Blocking::yes;
    } while (!bytes.empty());
    return true;
  }

  std::optional<std::string> receive_bytes(Blocking blocking) const {
    for (std::string bytes;; blocking = Blocking::yes) {
      const size_t size = receive_packet(nullptr, 0, MSG_PEEK | MSG_TRUNC | flags_for(blocking));
      if (size == 0) return std::nullopt;
      bytes.resize(bytes.size() + size);
      receive_packet(&bytes[bytes.size() - size], size, 0);
      const bool is_last = bytes.back() == kLast;
      bytes.pop_back();
      if (is_last) return bytes;
    }
  }

  // A peer that went with messages unread causes one ECONNRESET, behind which its own messages are still there.
  size_t receive_packet(char* into, size_t room, int flags) const {
    for (;;) {
      const ssize_t size = recv(socket_, into, room, flags);
      if (size >= 0) return size;
      if (errno != EINTR && errno != ECONNRESET) return 0;
    }
  }

  int socket_;
};

// The first message of a process that the engine has started. It asks to be told what to do.
struct Hello {
  void serialize(auto&) {}
};

}  // namespace hsarr

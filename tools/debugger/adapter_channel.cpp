#include "tools/debugger/adapter_channel.h"

#include <fmt/core.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "base/process.h"
#include "hsarr/error.h"
#include "tools/debugger/words.h"
#include "tools/printing/console.h"

namespace hsarr::tools {
namespace {

using analysis::Json;

bool asks_to_stop(const Json& request) {
  const Json command = request.value("command", Json());
  return command == "pause" || command == "disconnect" || command == "terminate";
}

Json request_in(const std::string& text) {
  static constexpr int kDeepest = 32;
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepest) throw Error(fmt::format("a message is nested more than {} deep", kDeepest));
    return true;
  };
  const Json request = Json::parse(text, limit_depth, false);
  return request.is_object() ? request : Json::object();
}

}  // namespace

std::optional<std::string> read_message(std::istream& input) {
  constexpr std::string_view kLength = "Content-Length:";
  std::optional<uint64_t> size;
  for (std::array<char, 256> line{}; input.getline(line.data(), line.size());) {
    const std::string_view header = trimmed(line.data());
    if (header.starts_with(kLength)) size = whole_number_in(trimmed(header.substr(kLength.size())));
    if (!header.empty() && header.find(':') != header.npos) continue;
    if (!header.empty() || !size) break;
    if (*size > kLargestMessage) throw Error(fmt::format("a message may have {} bytes at most", kLargestMessage));
    std::string text(*size, 0);
    return input.read(text.data(), std::ssize(text)) ? std::optional(text) : std::nullopt;
  }
  if (input.eof()) return std::nullopt;
  throw Error("standard input has no Content-Length header; --dap is for an editor, so leave it out to type commands");
}

AdapterChannel::AdapterChannel() {
  // Else the reader would hold the lock of stdin when hsarr exits, and would flush stdout.
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  std::thread([inbox = inbox_] {
    std::string ending;
    try {
      for (std::optional<std::string> text; (text = read_message(std::cin));) {
        Json request = request_in(*text);
        const std::scoped_lock lock(inbox->mutex);
        inbox->stops += asks_to_stop(request);
        inbox->requests.push_back(std::move(request));
        inbox->arrival.notify_one();
      }
    } catch (const std::exception& error) {
      ending = error.what();
    }
    const std::scoped_lock lock(inbox->mutex);
    inbox->ending = ending;
    inbox->arrival.notify_one();
  }).detach();
}

std::optional<Json> AdapterChannel::next_request() {
  std::unique_lock lock(inbox_->mutex);
  inbox_->arrival.wait(lock, [&] { return !inbox_->requests.empty() || inbox_->ending; });
  if (inbox_->requests.empty() && !inbox_->ending->empty()) throw Error(*inbox_->ending);
  if (inbox_->requests.empty()) return std::nullopt;
  Json request = std::move(inbox_->requests.front());
  inbox_->requests.pop_front();
  inbox_->stops -= asks_to_stop(request);
  return request;
}

void AdapterChannel::throw_if_paused() const {
  throw_if_interrupted();
  if (inbox_->stops != 0) throw Interrupted{SIGINT};
}

void AdapterChannel::send(Json message) {
  message["seq"] = ++sequence_;
  const std::string text = message.dump(-1, ' ', false, Json::error_handler_t::replace);
  fmt::print("Content-Length: {}\r\n\r\n{}", text.size(), text);
  flush_output();
}

void AdapterChannel::respond(const Json& request, Json body) {
  send({{"type", "response"},
        {"request_seq", request.value("seq", Json(0))},
        {"command", request.value("command", Json(""))},
        {"success", true},
        {"body", body.is_null() ? Json::object() : std::move(body)}});
}

void AdapterChannel::refuse(const Json& request, const std::string& message) {
  send({{"type", "response"},
        {"request_seq", request.value("seq", Json(0))},
        {"command", request.value("command", Json(""))},
        {"success", false},
        {"message", message}});
}

void AdapterChannel::tell(const std::string& event, Json body) {
  send({{"type", "event"}, {"event", event}, {"body", std::move(body)}});
}

}  // namespace hsarr::tools

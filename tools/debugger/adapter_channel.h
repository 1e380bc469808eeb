#pragma once

// The Debug Adapter Protocol's messages, on standard input and output.

#include <condition_variable>
#include <deque>
#include <istream>
#include <mutex>

#include "analysis/json.h"

namespace hsarr::tools {

constexpr size_t kLargestMessage = 16 << 20;

// Nothing at the end. Throws Error if it is no such message, and `input` is then of no more use.
std::optional<std::string> read_message(std::istream& input);

class AdapterChannel {
 public:
  AdapterChannel();  // A thread reads ahead, so that a pause is seen during a run.

  std::optional<analysis::Json> next_request();  // Nothing at the end. Throws Error.
  void throw_if_paused() const;                  // Interrupted, while a request to stop is waiting.

  void respond(const analysis::Json& request, analysis::Json body);
  void refuse(const analysis::Json& request, const std::string& message);
  void tell(const std::string& event, analysis::Json body = analysis::Json::object());

 private:
  struct Inbox {
    std::mutex mutex;
    std::condition_variable arrival;
    std::deque<analysis::Json> requests;
    std::optional<std::string> ending;  // What was wrong, or empty.
    std::atomic<unsigned> stops = 0;
  };

  void send(analysis::Json message);

  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  int64_t sequence_ = 0;
};

}  // namespace hsarr::tools

#pragma once

// The recorder's side of capture/session.h: it gives each process that starts HSA a trace file, and compresses it.

#include <atomic>
#include <list>
#include <thread>

#include "analysis/decode/host_frames.h"
#include "capture/session.h"
#include "engine/launch/device.h"
#include "engine/recording/trace_names.h"
#include "engine/recording/window.h"
#include "format/live_trace.h"

namespace hsarr::engine {

class Recording {
 public:
  struct Outcome {
    std::vector<std::filesystem::path> traces;
    std::vector<std::string> problems;  // Why a process has no trace, or one that ends early.
    std::vector<std::string> warnings;  // What a trace lacks or may lack, as its notes say.
    std::vector<std::string> remarks;   // What became of files that had the names before.
  };

  // `pattern` may hold %p, %h and %r. Throws Error if it cannot be written, or names a file that must stay.
  Recording(const Device& device, std::string pattern, session::Settings settings,
            Replacing replacing = Replacing::any_file);
  ~Recording();

  // What a child needs in order to be recorded.
  Environment prepare(Environment environment) const;

  // Names the process whose exit finish() will be told of. Until then, every process is taken for it.
  void expect(pid_t pid) { expected_ = pid; }

  // Waits for the command's descendants too, unless it was killed.
  Outcome finish(const Exit& exit);

 private:
  struct Client {
    File connection;  // Closed once the process has gone.
    pid_t pid = 0;
    TraceNames::Entry* name = nullptr;
    std::unique_ptr<LiveTrace> trace;
    std::optional<Window> window;
    size_t warnings = 0;
    std::optional<uint8_t> status;  // As it announced.
    std::set<uint64_t> shared;      // Objects.
    std::set<uint32_t> peers;
  };
  // Kept apart until the end, when the trace has its last name.
  struct Message {
    const TraceNames::Entry* about;
    std::string text;
  };

  void serve();
  void stop_serving(const Exit& exit);
  void admit();
  void listen_to(Client& client);
  void describe_frame(const Client& client, std::string_view request);
  void take_warning(Client& client, session::Request request, std::string_view text);
  void take_share(Client& client, uint64_t object);
  void conclude(Client& client, schema::End::How how, uint32_t code = 0);

  const Device& device_;
  TraceNames names_;
  session::Settings settings_;
  std::filesystem::path socket_path_;
  File listener_;
  File wake_;
  std::atomic<pid_t> expected_ = 0;
  std::atomic<bool> ending_ = false;
  Exit exit_;  // Set before `ending_`.
  std::list<Client> clients_;
  std::vector<Message> warnings_, stop_causes_;
  Outcome outcome_;
  analysis::HostFrames frames_;
  std::thread server_;
};

}  // namespace hsarr::engine

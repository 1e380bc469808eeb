#include "analysis/export/perfetto.h"

#include <cmath>
#include <set>

#include "analysis/export/timeline.h"
#include "analysis/json.h"
#include "analysis/output_file.h"

namespace hsarr::analysis {
namespace {

// To the nanosecond, and before a length is taken, so that neighbours still do not overlap.
double rounded(double microseconds) { return std::round(microseconds * 1000) / 1000; }

class PerfettoWriter : public TimelineSink {
 public:
  explicit PerfettoWriter(const std::filesystem::path& path) : file_(path) {
    file_.write(R"({"displayTimeUnit":"ns","traceEvents":[)");
  }

  void begin(std::optional<uint32_t> rank) override {
    tracks_.clear();
    host_process_ = gpu_process_ + 1;
    gpu_process_ = host_process_ + 1;
    const std::string heading = rank ? "Rank " + std::to_string(*rank) + ": " : "";
    for (const auto& [process, name] : {std::pair(host_process_, "Host"), {gpu_process_, "GPU (estimated times)"}})
      add({{"ph", "M"}, {"name", "process_name"}, {"pid", process}, {"args", {{"name", heading + name}}}});
  }

  void commit() {
    file_.write("\n]}\n");
    file_.commit();
  }

  void span(const Span& span) override {
    constexpr std::string_view kCategories[] = {"call", "dispatch", "barrier", "copy"};
    if (tracks_.insert(span.track).second) {
      Json name = event_on(span.track, "M", "thread_name", 0);
      name["args"]["name"] = span.track.name();
      add(name);
    }
    Json slice = event_on(span.track, "X", span.name, span.begin);
    slice["dur"] = rounded(rounded(span.end) - rounded(span.begin));
    slice["cat"] = kCategories[static_cast<size_t>(span.kind)];
    slice["args"]["event"] = span.event;
    if (span.dispatch) slice["args"]["dispatch"] = *span.dispatch;
    if (span.dispatch && span.kernel != span.name) slice["args"]["kernel"] = span.kernel;
    if (!span.finished) slice["args"]["finished"] = false;
    add(slice);
    for (const Span::Cause& cause : span.causes) {
      add_flow_end(cause.track, "s", cause.time);
      add_flow_end(span.track, "f", (std::max(span.begin, cause.time) + span.end) / 2);
      ++flows_;
    }
  }

  void memory(double time, const MemoryUse& use) override {
    add({{"ph", "C"},
         {"name", "Bytes of memory"},
         {"pid", gpu_process_},
         {"ts", time},
         {"args", {{"device", use.device_bytes}, {"host", use.host_bytes}}}});
  }

  void failure(double time, const std::string& what) override {
    add({{"ph", "i"}, {"name", what}, {"pid", gpu_process_}, {"tid", 0}, {"ts", time}, {"s", "g"}});
  }

 private:
  Json event_on(Track track, std::string_view phase, std::string_view name, double time) const {
    return {{"ph", phase},
            {"name", name},
            {"pid", track.kind == Track::Kind::thread ? host_process_ : gpu_process_},
            {"tid", static_cast<int>(track.kind) * 1'000'000 + track.number},
            {"ts", rounded(time)}};
  }

  void add_flow_end(Track track, std::string_view phase, double time) {
    Json end = event_on(track, phase, "signal", time);
    end.update({{"cat", "signal"}, {"id", flows_}, {"bp", "e"}});
    add(end);
  }

  void add(const Json& event) {
    file_.write(std::exchange(separator_, ",\n"));
    file_.write(event.dump());
  }

  OutputFile file_;
  std::string_view separator_ = "\n";
  int host_process_ = 0, gpu_process_ = 0;
  std::set<Track> tracks_;
  uint64_t flows_ = 1;
};

}  // namespace

void export_perfetto(const Members& members, const std::filesystem::path& path) {
  PerfettoWriter writer(path);
  trace_timeline(members, writer);
  writer.commit();
}

}  // namespace hsarr::analysis

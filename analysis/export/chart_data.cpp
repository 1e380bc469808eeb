#include "analysis/export/chart_data.h"

#include <cmath>
#include <map>

#include "analysis/export/timeline.h"

namespace hsarr::analysis {
namespace {

constexpr uint32_t kMaxTracksOfAKind = 32;  // Later ones share the last.
constexpr size_t kMaxNames = 10'000;

class ChartCollector : public TimelineSink {
 public:
  ChartCollector(size_t limit, size_t ranks) : limit_(limit), point_limit_(std::max<size_t>(limit / 10 / ranks, 4)) {}

  void begin(std::optional<uint32_t> rank) override {
    rank_ = rank;
    of_earlier_ranks_ = all_points();
    points_.clear();
  }

  void span(const Span& span) override {
    const std::pair track(rank_, Track{span.track.kind, std::min(span.track.number, kMaxTracksOfAKind - 1)});
    const auto name =
        names_.emplace(names_.size() < kMaxNames || names_.contains(span.name) ? span.name : "other", names_.size());
    const int64_t dispatch = span.dispatch ? static_cast<int64_t>(*span.dispatch) : -1;
    bar_count_ += add(bars_[track], {span.begin, span.end, name.first->second, span.kind, dispatch, 1, span.finished});
    while (bar_count_ > limit_ && std::isfinite(resolution_)) coarsen_bars();
  }

  void memory(double time, const MemoryUse& use) override {
    add(points_, {time, use});
    while (points_.size() > point_limit_) {
      point_spacing_ = 2 * point_spacing_ + 1;
      for (const Point& point : std::exchange(points_, {})) add(points_, point);
    }
  }

  void failure(double time, const std::string& what) override {
    if (failure_.is_null() || time < failure_["time"].get<double>()) failure_ = {{"time", time}, {"what", what}};
  }

  Json json() const {
    std::vector<std::string> names(names_.size());
    for (const auto& [name, index] : names_) names[index] = name;
    const auto tenths = [](double microseconds) { return std::llround(std::min(microseconds, 1e17) * 10); };
    Json tracks = Json::array();
    for (const auto& [track, bars] : bars_) {
      Json rows = Json::array();
      for (const Bar& bar : bars) {
        rows.push_back({tenths(bar.begin), tenths(bar.end) - tenths(bar.begin), bar.name, bar.kind, bar.dispatch,
                        bar.count, int{bar.finished}});
      }
      const std::string heading = track.first ? "Rank " + std::to_string(*track.first) + ": " : "";
      tracks.push_back({{"name", heading + track.second.name()}, {"bars", std::move(rows)}});
    }
    Json memory = Json::array();
    for (const auto& [time, use] : all_points())
      memory.push_back({tenths(time), use.device_bytes, use.host_bytes, use.buffers});
    return {{"names", names}, {"tracks", std::move(tracks)}, {"memory", std::move(memory)}, {"failure", failure_}};
  }

 private:
  struct Bar {
    double begin, end;
    size_t name;
    Span::Kind kind;
    int64_t dispatch;
    uint64_t count;
    bool finished;
  };
  struct Point {
    double time;
    MemoryUse use;
  };

  // False if it went into the last one.
  bool add(std::vector<Bar>& bars, const Bar& bar) const {
    if (bars.empty() || std::abs(bar.end - bars.back().begin) >= resolution_) {
      bars.push_back(bar);
      return true;
    }
    bars.back().end = std::max(bars.back().end, bar.end);
    bars.back().count += bar.count;
    bars.back().finished &= bar.finished;
    return false;
  }

  void coarsen_bars() {
    resolution_ = 2 * resolution_ + 1;
    bar_count_ = 0;
    for (auto& [track, bars] : bars_) {
      for (const Bar& bar : std::exchange(bars, {})) bar_count_ += add(bars, bar);
    }
  }

  // Points too close together give way to the highest of them, and then the latest.
  void add(std::vector<Point>& points, const Point& point) const {
    if (points.size() >= 2 && point.time - points.rbegin()[1].time < point_spacing_) {
      MemoryUse& peak = points.rbegin()[1].use;
      if (points.back().use.bytes() > peak.bytes()) peak = points.back().use;
      points.pop_back();
    }
    points.push_back(point);
  }

  // The sum of the ranks so far.
  std::vector<Point> all_points() const {
    std::vector<Point> sums;
    MemoryUse earlier, own;
    auto next_earlier = of_earlier_ranks_.begin(), next_own = points_.begin();
    while (next_earlier != of_earlier_ranks_.end() || next_own != points_.end()) {
      const bool is_own =
          next_earlier == of_earlier_ranks_.end() || (next_own != points_.end() && next_own->time < next_earlier->time);
      const Point& point = is_own ? *next_own++ : *next_earlier++;
      (is_own ? own : earlier) = point.use;
      MemoryUse sum = own;
      sum.buffers += earlier.buffers;
      sum.host_bytes += earlier.host_bytes;
      sum.device_bytes += earlier.device_bytes;
      sums.push_back({point.time, sum});
    }
    return sums;
  }

  size_t limit_, point_limit_;
  std::optional<uint32_t> rank_;
  std::map<std::string, size_t> names_;
  std::map<std::pair<std::optional<uint32_t>, Track>, std::vector<Bar>> bars_;
  size_t bar_count_ = 0;
  double resolution_ = 0;
  std::vector<Point> points_, of_earlier_ranks_;
  double point_spacing_ = 0;
  Json failure_;
};

}  // namespace

Json chart_data(const Members& members, size_t limit) {
  ChartCollector collector(limit, members.size());
  trace_timeline(members, collector);
  return collector.json();
}

}  // namespace hsarr::analysis

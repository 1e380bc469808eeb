#include "engine/recording/trace_names.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/destination.h"
#include "format/trace_reader.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

std::string expand(const std::string& pattern, const session::Hello& hello) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::map<std::string, std::string> values{
      {"%p", std::to_string(hello.pid)}, {"%r", std::to_string(hello.rank)}, {"%h", host.data()}, {"%%", "%"}};
  std::string name;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const auto value = values.find(pattern.substr(i, 2));
    name += value == values.end() ? pattern.substr(i, 1) : value->second;
    i += value != values.end();
  }
  return name;
}

// How a recorded process fared.
struct Course {
  bool failed_on_gpu = false;
  uint64_t operations = 0;
  schema::End::How ending = schema::End::How::LOST;
  uint32_t code = 0;

  bool exited_well() const { return ending == schema::End::How::EXITED && code == 0; }
  bool is_healthy() const { return !failed_on_gpu && exited_well(); }

  // The greater matters more. An unknown ending is suspect only if something made the command fail.
  auto importance(bool command_failed) const {
    const bool ended_badly = ending == schema::End::How::GONE ? command_failed : !exited_well();
    return std::tuple(failed_on_gpu, operations != 0, ended_badly, operations);
  }
};

// Stops reading at the operation after `most_operations`. A trace that cannot be read has no ending.
Course course_of(const fs::path& path, uint64_t most_operations = UINT64_MAX) {
  Course course;
  try {
    TraceReader trace(path);
    for (const Event event : trace.events()) {
      course.failed_on_gpu |= event.isFailure();
      course.operations += event.isPacket() || event.isCopy();
      if (course.operations > most_operations) break;
      if (event.isEnd())
        std::tie(course.ending, course.code) = std::pair(event.getEnd().getHow(), event.getEnd().getCode());
    }
  } catch (const Error&) {
    course.ending = schema::End::How::LOST;
  }
  return course;
}

bool did_nothing(const fs::path& trace) {
  const Course course = course_of(trace, 0);
  return course.operations == 0 && !course.failed_on_gpu;
}

// An empty file, as from mktemp, has nothing to lose.
bool is_trace_or_empty(const File& file) {
  Bytes start(std::min(file.size(), layout::kMagic.size()));
  return file.read_at(0, start) && std::ranges::equal(start, bytes_of(layout::kMagic).first(start.size()));
}

bool still_names(const fs::path& name, const File& file) {
  struct stat named{}, opened{};
  return stat(name.c_str(), &named) == 0 && fstat(file.descriptor(), &opened) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

// The file there, or a new and empty one. None if another recorder or another user has it. On a file system without
// locks, its time must tell.
File lock_name(const fs::path& name) {
  for (;;) {
    File file(open(name.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (std::error_code absent; !file && fs::exists(fs::symlink_status(name, absent))) return {};
    if (!file) throw_errno(fmt::format("cannot write {}", name.string()));
    if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return {};
    if (still_names(name, file)) return file;
  }
}

// Where there are hard links, the old name stays until it is replaced, so that no other recorder takes it meanwhile.
void give_second_name(const fs::path& file, const fs::path& name) {
  fs::remove(name);
  if (link(file.c_str(), name.c_str()) != 0) fs::rename(file, name);
}

// One above the highest, as `cp --backup=numbered` counts.
fs::path next_backup_name(const fs::path& file) {
  const std::string prefix = file.filename().string() + ".~";
  uint64_t number = 1;
  std::error_code unlistable;
  for (const fs::directory_entry& other : fs::directory_iterator(fs::absolute(file).parent_path(), unlistable)) {
    const std::string name = other.path().filename();
    if (name.starts_with(prefix)) number = std::max(number, std::strtoul(&name[prefix.size()], nullptr, 10) + 1);
  }
  const auto numbered = [&] { return fmt::format("{}.~{}~", file.string(), number); };
  while (fs::exists(fs::symlink_status(numbered()))) ++number;
  return numbered();
}

}  // namespace

// Better to hear of a bad path now than after the program has run.
TraceNames::TraceNames(std::string pattern, Replacing replacing) : pattern_(std::move(pattern)), replacing_(replacing) {
  if (fs::path(pattern_).parent_path().native().find('%') != std::string::npos) return;
  const fs::path name = expand(pattern_, {});
  started_ = fs::last_write_time(PendingFile(name).path());  // By the file server's clock.
  const bool is_known = name == expand(pattern_, {1, 1});
  if (replacing_ == Replacing::any_file || !is_known || !fs::is_regular_file(name)) return;
  if (!is_trace_or_empty(File::open(name, O_RDONLY))) {
    throw Error(fmt::format("{} exists and is not a trace; remove it, or give -o another name", name.string()));
  }
}

std::optional<TraceNames::Claim> TraceNames::claim(const fs::path& name) {
  if (!claimed_.insert(name).second) return std::nullopt;
  File lock = lock_name(name);
  if (!lock) return std::nullopt;
  if (replacing_ == Replacing::healthy_traces && lock.size() != 0) {
    // A trace that is newer than this recording belongs with it, as another rank's does.
    if (!is_trace_or_empty(lock) || fs::last_write_time(name) > started_) return std::nullopt;
    back_up(name);
  }
  return Claim{name, std::move(lock)};
}

TraceNames::Claim TraceNames::claim_numbered(const Entry& entry) {
  for (int attempt = 1;; ++attempt) {
    const std::string again = attempt == 1 ? "" : fmt::format("-{}", attempt);  // After an exec.
    const std::string name =
        fmt::format("{}.{}{}{}", entry.plain.stem().string(), entry.pid, again, entry.plain.extension().string());
    if (std::optional<Claim> claimed = claim(entry.plain.parent_path() / name)) return std::move(*claimed);
  }
}

// A helper such as rocminfo gives way at once, so that the name is right even if the machine then freezes.
TraceNames::Claim TraceNames::claim_for(const Entry& entry) {
  const std::vector<Entry*>& rivals = rivals_[entry.plain];
  const auto holder = std::ranges::find(rivals, entry.plain, &Entry::path);
  if (holder != rivals.end() && (*holder)->ended && did_nothing(entry.plain)) {
    move_aside(**holder);
    return {entry.plain, std::move((*holder)->lock)};
  }
  std::optional<Claim> plain = claim(entry.plain);
  return plain ? std::move(*plain) : claim_numbered(entry);
}

// Reading a long trace would hold the program up, so every trace is kept at first.
void TraceNames::back_up(const fs::path& trace) {
  const fs::path backup = next_backup_name(trace);
  give_second_name(trace, backup);
  backups_.push_back(std::async(std::launch::async, [=]() -> std::optional<std::string> {
    if (std::error_code stays; course_of(backup).is_healthy() && fs::remove(backup, stays)) return std::nullopt;
    return fmt::format("kept the earlier {} as {}, since its run did not end well", trace.string(), backup.string());
  }));
}

void TraceNames::move_aside(Entry& holder) {
  const Claim aside = claim_numbered(holder);
  give_second_name(holder.path, aside.name);
  holder.path = aside.name;
}

TraceNames::Started TraceNames::start(const session::Hello& hello, bool sync) {
  const fs::path wanted = expand(pattern_, hello);
  const std::optional<fs::path> plain = file_behind(wanted);
  if (!plain) throw Error(fmt::format("{} is a device or a pipe; name it to -o without a %", wanted.string()));
  Entry entry{.plain = *plain, .pid = hello.pid};
  Claim claimed = claim_for(entry);
  entry.path = claimed.name;
  try {
    auto trace = std::make_unique<LiveTrace>(entry.path, sync);
    trace->publish();
    return {rivals_[*plain].emplace_back(&entries_.emplace_back(std::move(entry))), std::move(trace),
            std::move(claimed.lock)};
  } catch (const Error&) {
    if (claimed.lock && claimed.lock.size() == 0) unlink(claimed.name.c_str());
    throw;
  }
}

void TraceNames::end(Entry& entry) {
  entry.ended = true;
  // A name with a process's number is no one else's, and there may be more of those than descriptors.
  if (entry.path != entry.plain || expand(pattern_, {0, 0}) != expand(pattern_, {1, 0})) return;
  entry.lock = File(open(entry.path.c_str(), O_RDWR | O_CLOEXEC));
  flock(entry.lock.descriptor(), LOCK_EX | LOCK_NB);
}

void TraceNames::give_plain_name(const std::vector<Entry*>& rivals, bool command_failed) {
  const auto holder = std::ranges::find_if(rivals, [](const Entry* rival) { return rival->path == rival->plain; });
  if (holder == rivals.end() || rivals.size() == 1) return;
  Entry* best = *holder;
  auto most = course_of(best->path).importance(command_failed);
  for (Entry* rival : rivals) {
    if (rival == *holder) continue;
    const auto importance = course_of(rival->path).importance(command_failed);
    if (importance > most) std::tie(best, most) = std::pair(rival, importance);
  }
  if (best == *holder) return;
  move_aside(**holder);
  fs::rename(best->path, best->plain);
  best->path = best->plain;
}

std::vector<std::string> TraceNames::settle(bool command_failed) {
  std::vector<std::string> remarks;
  for (const auto& [plain, rivals] : rivals_) {
    try {
      give_plain_name(rivals, command_failed);
    } catch (const std::exception& error) {
      remarks.push_back(fmt::format("{} may not be the trace that matters most: {}", plain.string(), error.what()));
    }
    if (!rivals.empty() && std::ranges::count(rivals, plain, &Entry::path) == 0) {
      remarks.push_back(fmt::format("{} belongs to another recording or program, and was left alone", plain.string()));
    }
  }
  for (auto& backup : std::exchange(backups_, {})) {
    if (std::optional<std::string> remark = backup.get()) remarks.push_back(std::move(*remark));
  }
  return remarks;
}

}  // namespace hsarr::engine

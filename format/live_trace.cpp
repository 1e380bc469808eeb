#include "format/live_trace.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr uint64_t kLargestJournal = 2 * kMiB;  // Small enough to stay in the cache.
constexpr uint64_t kSmallestJournal = 256 * kKiB;
constexpr uint64_t kCachedStretch = 8 * kMiB;

// Its blocks are allocated now, since a store into a hole on a full disk would kill the program.
MappedMemory make_journal(const File& file, const std::filesystem::path& path) {
  struct statvfs disk{};
  rlimit limit{};
  fstatvfs(file.descriptor(), &disk);
  getrlimit(RLIMIT_FSIZE, &limit);
  const uint64_t room = std::min<uint64_t>(disk.f_bavail * disk.f_frsize, limit.rlim_cur);
  uint64_t size = kLargestJournal;
  while (size > kSmallestJournal && size > room / 4) size /= 2;

  errno = posix_fallocate(file.descriptor(), 0, static_cast<off_t>(kPageSize + size));
  if (errno != 0) throw_errno(fmt::format("cannot make room for {}", path.string()));
  file.write_at(0, bytes_of(layout::FileHeader{.journal_size = static_cast<uint32_t>(size)}));
  return {file, 0, kPageSize + size};
}

void sync_file(const File& file) {
  if (fdatasync(file.descriptor()) != 0) throw_errno("cannot sync the trace");
}

// Some file systems cannot sync a folder, and need not.
void sync_name(const std::filesystem::path& path) {
  const File folder = File::open(std::filesystem::absolute(path).parent_path(), O_RDONLY);
  if (fsync(folder.descriptor()) != 0 && errno != EINVAL) throw_errno("cannot sync the trace's folder");
}

}  // namespace

LiveTrace::LiveTrace(const std::filesystem::path& path, bool sync)
    : path_(path),
      sync_(sync),
      output_(path),
      mapping_(make_journal(file(), path)),
      journal_({mapping_.data(), mapping_.size()}),
      chunks_(file(), mapping_.size()) {
  flock(file().descriptor(), LOCK_EX | LOCK_NB);
}

void LiveTrace::publish() {
  flush();
  output_.commit();
  if (sync_) sync_name(path_);
}

template <typename Step>
void LiveTrace::attempt(Step step) {
  if (failed_) return;
  try {
    errno = 0;
    step();
  } catch (const std::exception& error) {
    stop(errno != 0 ? errno : EBADMSG, error.what());
  }
}

void LiveTrace::stop(int error, std::string_view cause) {
  failed_ = true;
  journal_.stop(error, cause);
}

void LiveTrace::add(const JournalRecord& record) {
  gather(record);
  if (chunks_.batch_is_full()) flush();
}

void LiveTrace::gather(const JournalRecord& record) {
  if (record.kind == layout::RecordKind::event) chunks_.add_event(record.bytes);
  if (record.kind == layout::RecordKind::content) chunks_.add_content(record.hash, record.bytes);
}

void LiveTrace::take_records() {
  for (const uint64_t head = journal_.head(); position_ < head;) {
    const auto record = journal_.read(position_);
    if (!record) throw Error("the program overwrote the journal");
    gather(*record);
    if (on_record) on_record(*record);
    position_ = record->next;
    if (chunks_.batch_is_full() || position_ - journal_.tail() >= journal_.capacity() / 4) flush();
  }
}

void LiveTrace::flush() {
  chunks_.flush(position_);
  if (sync_) sync_file(file());
  journal_.set_tail(position_);
  release_cache();
}

// Starts writing the chunks to the disk, and frees the cache of those that have got there. A large trace then goes
// through the same few pages, rather than take the program's memory.
void LiveTrace::release_cache() {
  const uint64_t end = align_down(chunks_.end_offset(), kCachedStretch);
  if (end <= released_to_) return;
  const uint64_t begin = std::max<uint64_t>(mapping_.size(), end - std::min(end, 8 * kCachedStretch));
  posix_fadvise(file().descriptor(), static_cast<off_t>(begin), static_cast<off_t>(end - begin), POSIX_FADV_DONTNEED);
  released_to_ = end;
}

void LiveTrace::drain() {
  attempt([&] { take_records(); });
}

int LiveTrace::finish(schema::End::How how, uint32_t code, const std::vector<uint32_t>& peers) {
  drain();
  if (journal_.stopped() != 0) return journal_.stopped();
  attempt([&] {
    EventBuilder builder;
    auto event = builder.start();
    event.setTime(
        std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - started_).count());
    event.initEnd().setHow(how);
    event.getEnd().setCode(code);
    if (!peers.empty()) event.getEnd().setPeers({peers.data(), peers.size()});
    chunks_.add_event(builder.encode());
    chunks_.finish(position_);
    if (sync_) sync_file(file());
  });
  if (failed_) return journal_.stopped();
  journal_.set_tail(UINT64_MAX);  // If the file's end is lost later, it must not pass for that of a killed recorder.
  drop_journal();
  return 0;
}

// What follows the journal is a whole trace by itself. Copying it out is not worth saving less than 1%.
void LiveTrace::drop_journal() {
  auto offset = static_cast<off_t>(mapping_.size());
  if (chunks_.end_offset() > 100 * mapping_.size()) return;
  mapping_ = {};
  try {
    PendingFile smaller(path_);
    while (static_cast<uint64_t>(offset) < chunks_.end_offset()) {
      if (copy_file_range(file().descriptor(), &offset, smaller.file().descriptor(), nullptr, 1024 * kMiB, 0) <= 0)
        return;
    }
    if (sync_) sync_file(smaller.file());
    smaller.commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): with no room for a copy, the file is just as good as it is.
  }
}

}  // namespace hsarr

#include "engine/recording/origin.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <fstream>

#include "base/debug_log.h"
#include "base/file.h"
#include "base/range.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

// Reading a larger trace again would slow its recording down. It is known by its inode and its time of last change,
// which no program can set.
constexpr uint64_t kLargestHashedTrace = 256 * kMiB;

using RegisterKey = std::array<uint8_t, XXH3_SECRET_DEFAULT_SIZE>;

fs::path register_folder() {
  const auto folder_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    return fs::path(value && value[0] == '/' ? value : "");
  };
  if (const fs::path state = folder_in("XDG_STATE_HOME"); !state.empty()) return state / "hsarr/own";
  if (const fs::path home = folder_in("HOME"); !home.empty()) return home / ".local/state/hsarr/own";
  throw Error("neither XDG_STATE_HOME nor HOME is set");
}

bool belongs_to_user(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
}

// Of several recorders that start at once, the first to link its key wins.
void make_key(const fs::path& path) {
  RegisterKey key{};
  if (getentropy(key.data(), key.size()) != 0) throw_errno("cannot make a key");
  PendingFile pending(path);
  pending.file().write_at(0, key);
  if (link(pending.path().c_str(), path.c_str()) != 0 && errno != EEXIST) pending.commit();
}

RegisterKey read_key(const fs::path& path) {
  RegisterKey key{};
  if (belongs_to_user(path) && File::open(path, O_RDONLY).read_at(0, key)) return key;
  throw Error(fmt::format("{} is missing, cut short or another user's", path.string()));
}

// A home folder may be shared by the machines of a cluster, and their image may give them all one id.
std::string user_and_machine() {
  std::string id;
  std::ifstream("/etc/machine-id") >> id;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{} {} {}\n", geteuid(), id, host.data());
}

// The file in `folder` whose presence makes the trace the user's own.
fs::path register_entry(const fs::path& folder, const fs::path& trace) {
  const RegisterKey key = read_key(folder / "key");
  XXH3_state_t state{};
  XXH3_128bits_reset_withSecret(&state, key.data(), key.size());
  const auto add = [&](const auto& bytes) { XXH3_128bits_update(&state, bytes.data(), bytes.size()); };
  add(user_and_machine());

  const File file = File::open(trace, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) throw_errno("cannot examine the trace");
  const auto size = static_cast<uint64_t>(status.st_size);
  add(fmt::format("{}\n", size));
  if (size > kLargestHashedTrace) {
    add(fmt::format("{} {} {} {}", status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
  }
  Bytes block;
  for_each_piece({0, size > kLargestHashedTrace ? kBlockSize : size}, kBlockSize, 0, [&](Range piece) {
    block.resize(piece.size());
    if (!file.read_at(piece.begin, block)) throw Error("the trace is shrinking");
    add(block);
  });
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return folder / fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

bool is_own_trace(const fs::path& trace) {
  try {
    return belongs_to_user(register_entry(register_folder(), trace));
  } catch (const std::exception& error) {
    debug_log("origin: {} counts as a stranger's: {}", trace.string(), error.what());
    return false;
  }
}

void register_own_trace(const fs::path& trace) {
  try {
    const fs::path folder = register_folder();
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
    if (!fs::exists(folder / "key")) make_key(folder / "key");
    File::open(register_entry(folder, trace), O_WRONLY | O_CREAT | O_NOFOLLOW);
  } catch (const std::exception& error) {
    debug_log("origin: {} cannot be registered: {}", trace.string(), error.what());
  }
}

void inherit_origin(const fs::path& derived, const fs::path& source) {
  if (is_own_trace(source)) register_own_trace(derived);
}

}  // namespace hsarr::engine

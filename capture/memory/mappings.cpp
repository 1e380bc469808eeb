#include "capture/memory/mappings.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "base/file.h"

namespace hsarr::capture {

std::vector<ProcessMapping> process_mappings() {
  std::vector<ProcessMapping> mappings;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    ProcessMapping& mapping = mappings.emplace_back();
    std::istringstream fields(line);
    std::string permissions;
    uint64_t major = 0, minor = 0;
    char separator = 0;
    fields >> std::hex >> mapping.range.begin >> separator >> mapping.range.end >> permissions >> mapping.offset >>
        major >> separator >> minor >> std::dec >> mapping.inode >> mapping.name;
    mapping.is_shared_and_writable = permissions.starts_with("rw") && permissions.ends_with('s');
    mapping.device = major << 32 | minor;
  }
  return mappings;
}

bool may_be_shared(uint64_t address) {
  constexpr uint64_t kFileOrSharedPage = uint64_t{1} << 61;
  const File pagemap(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  uint64_t entry = 0;
  const auto offset = static_cast<off_t>(address / kPageSize * sizeof entry);
  return pread(pagemap.descriptor(), &entry, sizeof entry, offset) != sizeof entry || (entry & kFileOrSharedPage) != 0;
}

}  // namespace hsarr::capture

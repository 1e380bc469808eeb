#include "emulator/driver/process.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "emulator/queues/reporter.h"

namespace hsarr::emulator {
namespace {

// Paths, which a wheel may have given a suffix.
std::vector<std::string> loaded_runtimes() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* found) {
        if (std::strstr(object->dlpi_name, "libhsa-runtime64")) {
          static_cast<std::vector<std::string>*>(found)->emplace_back(object->dlpi_name);
        }
        return 0;
      },
      &paths);
  return paths;
}

// ROCr 7.0 gave up legacy doorbells, and was the first to have this function.
bool takes_legacy_doorbells(const std::string& runtime) {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen(runtime.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
  const bool is_old = library && !dlsym(library.get(), "hsa_amd_portable_export_dmabuf_v2");
  dlerror();  // The program must not find this failure.
  return is_old;
}

// The basic driver is the first choice, since it shows more of a program's bugs: a doorbell that is rung too low, and a
// use of host memory after it was unlocked.
bool needs_current_driver() {
  const char* xnack = std::getenv("HSA_XNACK");
  const std::vector<std::string> runtimes = loaded_runtimes();
  return (xnack && std::string_view(xnack) == "1") || runtimes.empty() ||
         !std::ranges::all_of(runtimes, takes_legacy_doorbells);
}

}  // namespace

Settings completed_for_process(Settings settings) {
  if (cpu_set_t cpus; settings.threads == 0) {
    settings.threads = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  }
  if (!settings.current_driver.has_value()) settings.current_driver = needs_current_driver();
  if (!*settings.current_driver && !std::ranges::all_of(loaded_runtimes(), takes_legacy_doorbells)) {
    complain("ROCr 7 and later refuse the basic driver; leave out --driver");
  }
  return settings;
}

}  // namespace hsarr::emulator

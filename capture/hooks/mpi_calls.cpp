#include "capture/hooks/mpi_calls.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "capture/hooks/imports.h"
#include "capture/preload/preload.h"

namespace hsarr::capture {
namespace {

// Those that begin so take only integers and pointers, 14 at most.
constexpr std::string_view kReceivers[] = {"All",     "Barrier",   "Bcast",  "Comm_create", "Comm_dup", "Comm_split",
                                           "Exscan",  "File_",     "Gather", "Improbe",     "Iprobe",   "Mprobe",
                                           "Mrecv",   "Neighbor_", "Probe",  "Recv",        "Reduce",   "Scan",
                                           "Scatter", "Sendrecv",  "Ssend",  "Test",        "Wait",     "Win_"};
constexpr size_t kMostFunctions = 256;

using Word = uint64_t;
using MpiFunction = Word (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

std::array<MpiFunction, kMostFunctions> mpi_library_functions;

// On x86-64 a function ignores the arguments that it does not have.
template <size_t kNumber, typename... Words>
Word watched(Words... words) {
  const Word result = mpi_library_functions[kNumber](words...);
  hsarr_note_heard();
  return result;
}

template <size_t... kNumbers>
constexpr std::array<MpiFunction, kMostFunctions> make_watchers(std::index_sequence<kNumbers...> /*all*/) {
  return {&watched<kNumbers>...};
}

// Fortran's bindings call the names with a P.
bool may_receive(std::string_view name) {
  if (name.starts_with('P')) name.remove_prefix(1);
  return name.starts_with("MPI_") &&
         std::ranges::any_of(kReceivers, [&](std::string_view stem) { return name.substr(4).starts_with(stem); });
}

}  // namespace

bool watch_mpi_calls() noexcept try {
  if (!dlsym(RTLD_DEFAULT, "MPI_Barrier")) return false;
  std::map<std::string, std::vector<Import>> imports;
  for_each_import([](std::string_view) { return true; },
                  [&](const Import& import) {
                    if (may_receive(import.name)) imports[std::string(import.name)].push_back(import);
                  });
  if (imports.size() > kMostFunctions) return false;
  constexpr std::array kWatchers = make_watchers(std::make_index_sequence<kMostFunctions>());
  for (size_t number = 0; const auto& [name, slots] : imports) {
    void* const real = dlsym(RTLD_DEFAULT, name.c_str());
    if (!real || !std::ranges::all_of(slots, &Import::is_only_called)) return false;
    mpi_library_functions.at(number) = reinterpret_cast<MpiFunction>(real);
    for (const Import& import : slots) import.redirect(reinterpret_cast<uint64_t>(kWatchers.at(number)));
    ++number;
  }
  return !imports.empty();
} catch (const std::exception&) {
  return false;
}

}  // namespace hsarr::capture

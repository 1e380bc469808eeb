#pragma once

// What only an emulator can know. Emulated processes append records to the file named in Settings::report.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/receipt.h"
#include "emulator/isa/dispatch.h"

namespace hsarr::emulator {

// The dispatch that a record is about. Other packets and copies fill in only `gpu`.
struct Work {
  unsigned gpu = 0;
  uint64_t correlation = 0;  // The packet's reserved2 field.
  uint64_t kernel_object = 0;

  // Read from the loaded code object, where there is one. An AccessRecord goes without them.
  std::string kernel;
  uint64_t entry = 0;      // Address of the kernel's first instruction.
  uint64_t load_base = 0;  // Subtract it from a pc to get the address in the ELF file.
};

// Why a queue stopped. It is written before the runtime hears of it.
struct StopRecord {
  enum class Kind {
    memory_fault,
    trap,
    illegal_instruction,
    unimplemented_instruction,
    malformed_packet,
    out_of_host_memory
  };
  Kind kind = Kind::memory_fault;
  Work work;
  std::optional<isa::Place> place;  // Empty if it was the queue that failed, and not a wave.

  uint64_t address = 0;  // Of a memory fault: the exact one, where the runtime is told only the page.
  bool is_write = false;
  uint32_t trap_id = 0;
  std::string field;  // Of a malformed packet, with the value that it had.
  uint64_t value = 0;
};

// Where the waves of an unfinished dispatch are, when the monitor asks.
struct ProgressRecord {
  Work work;
  std::vector<isa::WaveState> waves;
  bool polling = false;  // All the waves were seen to wait for memory to change.
};

// One for each finished dispatch, if Settings::report_accesses asks. It is written before the completion signal.
struct AccessRecord {
  Work work;
  isa::Accesses accesses;
};

// One for each dispatch that stored a NaN of its own making, if Settings::report_nans asks.
struct NanRecord {
  Work work;
  isa::NanBirth birth;
};

// The process changed the protection of host memory that a GPU uses. The real driver would halt every queue for it.
struct ProtectionRecord {
  uint64_t address = 0;
  uint64_t size = 0;
};

using Record = std::variant<StopRecord, Receipt, ProgressRecord, AccessRecord, NanRecord, ProtectionRecord>;

// Appends in one write, so that processes can share a file. Gives false, with errno set, if that failed.
bool append_record(const std::filesystem::path& report, const Record& record);

// These throw Error.
void save_probes(const Probes& probes, const std::filesystem::path& path);
Probes load_probes(const std::filesystem::path& path);

// Follows a report, which need not exist yet and may still be growing.
class ReportReader {
 public:
  explicit ReportReader(std::filesystem::path report) : report_(std::move(report)) {}

  // The whole records that have arrived since the last call, `limit` at most. Throws Error on a damaged one.
  std::vector<Record> read(size_t limit = SIZE_MAX);

 private:
  std::filesystem::path report_;
  uint64_t position_ = 0;
};

}  // namespace hsarr::emulator

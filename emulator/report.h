#pragma once

// What only an emulator can know. It sends these records over its connection to the engine.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/connection.h"
#include "emulator/observers/accesses.h"
#include "emulator/observers/flaw.h"
#include "emulator/observers/shared_accesses.h"
#include "emulator/playback/tape.h"
#include "emulator/settings.h"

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
HSARR_FIELDS(Work, gpu, correlation, kernel_object, kernel, entry, load_base);

// Why a queue stopped. It is sent before the runtime hears of it.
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
  std::vector<isa::OperandValue> operands;  // Of the instruction, in the thread concerned.
  std::string field;                        // Of a malformed packet, with the value that it had.
  uint64_t value = 0;
};
HSARR_FIELDS(StopRecord, kind, work, place, address, is_write, trap_id, operands, field, value);

// Where the waves of an unfinished dispatch are, when the monitor asks.
struct ProgressRecord {
  Work work;
  std::vector<isa::WaveState> waves;
  bool polling = false;  // All the waves were seen to wait for memory to change.
  std::vector<isa::Poll> polls;
};
HSARR_FIELDS(ProgressRecord, work, waves, polling, polls);

// One for each finished dispatch, if Settings::report_accesses asks. It is sent before the completion signal.
struct AccessRecord {
  Work work;
  isa::Accesses accesses;
  Range time;  // In which it ran.
};
HSARR_FIELDS(AccessRecord, work, accesses, time);

// What Settings::shared asks for. These and the next are sent as a dispatch ends, stops, or is asked where its waves
// are.
struct SharingRecord {
  Work work;
  std::vector<isa::SharedAccess> accesses;
  std::map<uint64_t, std::string> operations;  // By pc.
};
HSARR_FIELDS(SharingRecord, work, accesses, operations);

// What Settings::checking found.
struct FlawRecord {
  isa::Flaw flaw;
  Work work, other_work;  // Of its two parties.
};
HSARR_FIELDS(FlawRecord, flaw, work, other_work);

// The process changed the protection of host memory that a GPU uses. The real driver would halt every queue for it.
struct ProtectionRecord {
  uint64_t address = 0;
  uint64_t size = 0;
};
HSARR_FIELDS(ProtectionRecord, address, size);

using Record = std::variant<Hello, StopRecord, Receipt, ProgressRecord, AccessRecord, SharingRecord, FlawRecord,
                            ProtectionRecord, isa::TapePart>;

using EmulatorEnd = Connection<Record, Settings>;
using EngineEnd = Connection<Settings, Record>;

}  // namespace hsarr::emulator

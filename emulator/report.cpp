#include "emulator/report.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/receipt_json.h"
#include "hsarr/error.h"

// A report is JSON Lines, each line holding the index of its type in Record and then the record. It never outlives
// the command that asked for it, so the layout is free to change.

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& text, const std::optional<T>& value) {
    if (value) text = *value;
  }
  static void from_json(const json& text, std::optional<T>& value) {
    if (!text.is_null()) value = text.get<T>();
  }
};

namespace hsarr::isa {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, pc, workgroup, thread, operation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WaveState, place, at_barrier)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AddressRange, address, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inexact, operation, cause, is_wide)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Accesses, reads, writes, atomic_reads, atomic_writes, fenced, inexact)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NanBirth, place, stored_at)
}  // namespace hsarr::isa

namespace hsarr::emulator {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Work, gpu, correlation, kernel_object, kernel, entry, load_base)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StopRecord, kind, work, place, address, is_write, trap_id, field, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProgressRecord, work, waves, polling)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AccessRecord, work, accesses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NanRecord, work, birth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProtectionRecord, address, size)

namespace {

template <size_t Type = 0>
Record parse_record(const nlohmann::json& line) {
  if constexpr (Type + 1 < std::variant_size_v<Record>) {
    if (line.at(0) != Type) return parse_record<Type + 1>(line);
  }
  return line.at(1).get<std::variant_alternative_t<Type, Record>>();
}

}  // namespace

bool append_record(const std::filesystem::path& report, const Record& record) {
  const auto fields = std::visit([](const auto& alternative) { return nlohmann::json(alternative); }, record);
  const std::string line =
      nlohmann::json::array({record.index(), fields}).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) +
      '\n';
  const int file = open(report.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return false;
  const bool written = write(file, line.data(), line.size()) == std::ssize(line);
  close(file);
  return written;
}

void save_probes(const Probes& probes, const std::filesystem::path& path) {
  if (!(std::ofstream(path) << nlohmann::json(probes) << std::flush)) {
    throw Error("cannot write '" + path.string() + "'; is its disk full?");
  }
}

Probes load_probes(const std::filesystem::path& path) {
  try {
    return nlohmann::json::parse(std::ifstream(path));
  } catch (const nlohmann::json::exception& error) {
    throw Error("cannot read the probes in '" + path.string() + "': " + error.what());
  }
}

std::vector<Record> ReportReader::read(size_t limit) {
  std::ifstream file(report_);
  file.seekg(position_);
  std::vector<Record> records;
  for (std::string line; records.size() < limit && std::getline(file, line) && !file.eof();) {
    try {
      records.push_back(parse_record(nlohmann::json::parse(line)));
    } catch (const nlohmann::json::exception& error) {
      throw Error("the emulator's report '" + report_.string() + "' is damaged; is its disk full? " + error.what());
    }
    position_ += line.size() + 1;
  }
  return records;
}

}  // namespace hsarr::emulator

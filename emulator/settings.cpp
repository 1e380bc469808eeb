#include "emulator/settings.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "emulator/report.h"
#include "hsarr/error.h"

namespace hsarr::emulator {
namespace {

void for_each_variable(auto& settings, auto visit) {
  visit("HSARR_EMULATOR_ISA", settings.isa);
  visit("HSARR_EMULATOR_GPUS", settings.gpus);
  visit("HSARR_EMULATOR_SMALL_BAR", settings.small_bar);
  visit("HSARR_EMULATOR_THREADS", settings.threads);
  visit("HSARR_EMULATOR_VRAM_MIB", settings.vram_mib);
  visit("HSARR_EMULATOR_CURRENT_DRIVER", settings.current_driver);
  visit("HSARR_EMULATOR_ONLY_MAPPED_MEMORY", settings.only_mapped_memory);
  visit("HSARR_EMULATOR_CHAOS", settings.chaos);
}

bool parse_setting(const char* text, std::string& value) {
  value = text;
  return true;
}

bool parse_setting(const char* text, auto& value) { return !(std::istringstream(text) >> value).fail(); }

template <typename T>
bool parse_setting(const char* text, std::optional<T>& value) {
  return *text == '\0' || parse_setting(text, value.emplace());
}

std::string setting_text(const auto& value) { return (std::ostringstream() << value).str(); }

template <typename T>
std::string setting_text(const std::optional<T>& value) {
  return value ? setting_text(*value) : "";
}

Settings ask_engine(int socket) {
  const EmulatorEnd connection(socket);
  connection.send(Hello{});
  std::optional<Settings> settings = connection.receive();
  if (!settings) throw Error("the emulator got no settings from hsarr");
  settings->connection = socket;
  return *settings;
}

}  // namespace

Settings Settings::of_this_process() {
  if (const char* socket = std::getenv(kConnectionVariable)) {
    static const Settings& given = *new Settings(ask_engine(std::stoi(socket)));  // It outlives exit handlers.
    return given;
  }
  Settings settings;
  for_each_variable(settings, [](const char* name, auto& value) {
    const char* text = std::getenv(name);
    if (text && !parse_setting(text, value)) throw Error(std::string(name) + " cannot be '" + text + "'");
  });
  if (!emulated_processor(settings.isa)) throw Error("there is no emulated " + settings.isa);
  if (settings.gpus < 1 || settings.gpus > kMaxGpus) throw Error("HSARR_EMULATOR_GPUS is out of range");
  return settings;
}

std::map<std::string, std::string> Settings::environment() const {
  std::map<std::string, std::string> variables;
  for_each_variable(*this, [&](const char* name, const auto& value) { variables[name] = setting_text(value); });
  return variables;
}

}  // namespace hsarr::emulator

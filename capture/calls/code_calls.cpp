// Code objects and executables.

#include <elf.h>
#include <fcntl.h>

#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"
#include "hsarr/error.h"

namespace hsarr::capture {
namespace {

// An hsa_code_object_t is the address of the ELF image, and HIP makes them by a cast. Section headers come last.
Bytes read_bare_code_object(uint64_t address) {
  Bytes bytes;
  try_read(address, sizeof(Elf64_Ehdr), bytes);
  const auto header = value_at<Elf64_Ehdr>(bytes);
  try_read(address, header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize, bytes);
  return bytes;
}

std::unique_ptr<CodeObject> parse_if_possible(Log& log, ByteView file) {
  try {
    return std::make_unique<CodeObject>(file);
  } catch (const Error& error) {
    log.note(schema::Note::Kind::REMARK,
             fmt::format("A code object could not be read ({}), so the sizes of its kernels' arguments are guessed.",
                         error.what()));
    return nullptr;
  }
}

void log_code(Recording& recording, const Call& call, Range block) {
  const auto reader = recording.objects.readers.find(call["code_object"]);
  const Bytes file =
      reader != recording.objects.readers.end() ? reader->second() : read_bare_code_object(call["code_object"]);
  LoadedCode loaded{block, call["executable"], recording.machine.has_large_bar(call["agent"]),
                    parse_if_possible(recording.log, file)};

  if (!block.empty()) {
    Allocation allocation{block, Allocation::Kind::DEVICE, true, block.begin};
    allocation.variables.emplace();
    for (const CodeSymbol& variable : loaded.code ? loaded.code->variables() : std::vector<CodeSymbol>()) {
      allocation.variables->push_back(Range::of(block.begin + variable.address, variable.size) & block);
    }
    recording.memory.add(std::move(allocation));
    recording.objects.code[block.begin] = std::move(loaded);
  }
  recording.log.add(call, Phase::WHOLE, [&](Builder event) {
    auto code = event.initLoadCode();
    code.setExecutable(call["executable"]);
    code.setAgent(call["agent"]);
    code.setAddress(block.begin);
    code.setSize(block.size());
    auto blobs = code.initFile(align_up(file.size(), kBlockSize) / kBlockSize);
    for_each_piece({0, file.size()}, kBlockSize, 0, [&](Range piece) {
      recording.log.store(blobs[piece.begin / kBlockSize], ByteView(file).subspan(piece.begin, piece.size()));
    });
  });
}

}  // namespace

void on_reader_create(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording& recording, Builder) {
    auto& reader = recording.objects.readers[call.pointee("handle")];
    if (call.function().action == Action::reader_from_file) {
      // The program may close the file before it loads the code.
      const File file(fcntl(static_cast<int>(call["file"]), F_DUPFD_CLOEXEC, 0));
      auto bytes = std::make_shared<Bytes>(file.size());
      file.read_at(0, *bytes);
      reader = [bytes] { return *bytes; };
    } else {
      // A reader keeps the program's pointer; a deserialised code object is a copy, and its handle points to it.
      const bool copied = call.is(FunctionId::hsa_code_object_deserialize);
      reader = [address = copied ? call.pointee("handle") : call["code_object"], size = call["size"]] {
        Bytes bytes;
        try_read(address, size, bytes);
        return bytes;
      };
    }
  });
}

void on_reader_destroy(Recorder& recorder, Call& call) {
  recorder.record([&](Recording& recording) { recording.objects.readers.erase(call["code_object"]); });
  record_after(recorder, call);
}

void on_executable_create(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording&, Builder event) {
    auto executable = event.initCreateExecutable();
    executable.setHandle(call.pointee("executable"));
    executable.setProfile(call["profile"]);
    executable.setRounding(call["default_float_rounding_mode"]);
  });
}

void on_define_variable(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording& recording, Builder event) {
    const uint64_t address = call["address"];
    const ByteView name = call.data("variable_name");
    recording.memory.allocations().publish(address);
    auto variable = event.initDefineVariable();
    variable.setExecutable(call["executable"]);
    variable.setAgent(call["agent"]);
    variable.setName(std::string(name.begin(), name.end()));
    variable.setAddress(address);
    variable.setReadOnly(call.is(FunctionId::hsa_executable_readonly_variable_define));
  });
}

void on_load_code(Recorder& recorder, Call& call) {
  call.forward();
  if (!call.succeeded()) return record_after(recorder, call);
  const auto [address, size] = last_loaded_block(call_runtime, call["executable"]);
  recorder.record([&, block = Range::of(address, size)](Recording& recording) { log_code(recording, call, block); });
}

void on_executable_freeze(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording&, Builder event) { event.setFreezeExecutable(call["executable"]); });
  if (!call.succeeded()) return;
  // Apart from that event, since the guard may log its own.
  recorder.record([&](Recording& recording) {
    for (const auto& [address, loaded] : recording.objects.code) {
      if (loaded.executable == call["executable"] && loaded.large_bar) recording.memory.bar().guard(loaded.range);
    }
  });
}

void on_executable_destroy(Recorder& recorder, Call& call) {
  recorder.record([&](Recording& recording) {
    recording.poll();
    std::erase_if(recording.objects.code, [&](const auto& entry) {
      if (entry.second.executable != call["executable"]) return false;
      if (Allocation* block = recording.memory.allocations().at(entry.first)) recording.memory.remove(*block);
      return true;
    });
    recording.log.add(call, Phase::ENTERED, [&](Builder event) { event.setDestroyExecutable(call["executable"]); });
  });
  record_return(recorder, call);
}

}  // namespace hsarr::capture

#include "tools/debugger/adapter_views.h"

#include <kj/encoding.h>

#include "analysis/wording.h"
#include "base/text.h"
#include "hsarr/error.h"
#include "tools/debugger/words.h"

namespace hsarr::tools {
namespace {

using analysis::hex;
using analysis::Json;
using engine::Named;
using engine::ThreadView;
using TypeKind = analysis::Type::Kind;

constexpr uint64_t kMostElements = 1000;

std::optional<analysis::Piece> place_in_memory(const analysis::Value& value) {
  return value.pieces.size() == 1 && value.pieces[0].is_in_memory() ? std::optional(engine::resolved(value.pieces[0]))
                                                                    : std::nullopt;
}

uint64_t elements_in(const analysis::Type& array) { return array.size / std::max<uint64_t>(array.target().size, 1); }

bool has_children(const analysis::Type& type) {
  return type.kind == TypeKind::structure || type.kind == TypeKind::array || (type.target && type.target().size != 0);
}

std::vector<Named> children_of(const analysis::Value& value, ThreadView& thread, uint64_t start, uint64_t count) {
  std::vector<Named> children;
  if (value.type.kind == TypeKind::structure) {
    for (const analysis::Member& member : value.type.members())
      children.push_back(
          {member.name.empty() ? fmt::format("<{}>", member.type.name) : member.name, value.member(member, thread)});
  } else if (value.type.kind == TypeKind::array) {
    for (uint64_t index = start; index < elements_in(value.type) && index - start < count; ++index)
      children.push_back({fmt::format("[{}]", index), value.pointee(thread, static_cast<int64_t>(index))});
  } else {
    children.push_back({"*", value.pointee(thread)});
  }
  return children;
}

}  // namespace

uint64_t address_in_reference(const Json& arguments, const char* field) {
  const std::string text = arguments.at(field);
  const std::optional<uint64_t> address = whole_number_in(text);
  if (!address) throw Error(fmt::format("'{}' is no address", printable(text)));
  return *address + arguments.value("offset", int64_t{0});
}

// A frame's id is its depth.
ThreadView AdapterViews::view_at(size_t depth) {
  ThreadView thread = interpreter_.view();
  if (depth != 0) thread.select(depth);
  return thread;
}

size_t AdapterViews::add(Container container) {
  containers_.push_back(std::move(container));
  return containers_.size();
}

const AdapterViews::Container& AdapterViews::container(const Json& arguments) const {
  const size_t reference = arguments.at("variablesReference");
  if (reference - 1 >= containers_.size()) throw Error("those variables belong to an earlier stop");
  return containers_[reference - 1];
}

Json AdapterViews::source_of(const std::string& file) {
  const std::optional<std::filesystem::path> found = interpreter_.sources().find(file);
  Json source{{"name", std::filesystem::path(file).filename()}, {"path", found ? found->string() : file}};
  if (!found) source["presentationHint"] = "deemphasize";
  return source;
}

// An editor shows the top frame, so the stack ends at the selected one.
Json AdapterViews::stack_trace(const Json& arguments) {
  ThreadView thread = interpreter_.view();
  Json frames = Json::array();
  if (!thread.is_running()) frames.push_back({{"id", 1}, {"name", "The replay is over"}, {"line", 0}, {"column", 0}});
  for (size_t depth = thread.is_running() ? thread.depth() : 0; depth != 0; --depth) {
    const engine::Frame& frame = thread.frames()[depth - 1];
    Json& shown = frames.emplace_back(Json{{"id", depth},
                                           {"name", frame.function},
                                           {"line", frame.line},
                                           {"column", frame.line == 0 ? 0 : 1},
                                           {"instructionPointerReference", hex(frame.pc)}});
    if (frame.line != 0) shown["source"] = source_of(frame.file);
  }
  const size_t total = frames.size(), first = std::min(arguments.value("startFrame", size_t{0}), total),
               levels = arguments.value("levels", size_t{0});
  const auto begin = frames.begin() + static_cast<ptrdiff_t>(first);
  return {{"stackFrames",
           Json(begin, begin + static_cast<ptrdiff_t>(std::min(levels == 0 ? total : levels, total - first)))},
          {"totalFrames", total}};
}

Json AdapterViews::scopes(const Json& arguments) {
  const size_t depth = arguments.at("frameId");
  Json all = Json::array();
  const auto add_scope = [&](const char* name, const char* hint, char format, auto list) {
    const size_t reference =
        add({depth, [list](ThreadView& thread, uint64_t, uint64_t) { return list(thread); }, format});
    all.push_back(
        {{"name", name}, {"presentationHint", hint}, {"variablesReference", reference}, {"expensive", false}});
  };
  const bool is_running = interpreter_.view().is_running();
  if (is_running) add_scope("Locals", "locals", 0, [](ThreadView& thread) { return thread.locals(); });
  add_scope("Arguments", "arguments", 0, [](ThreadView& thread) { return thread.arguments(); });
  if (!is_running) return {{"scopes", all}};
  add_scope("Thread", "", 0, [](ThreadView& thread) {
    std::vector<Named> ids;
    for (const std::string name : {"$dispatch", "$blockIdx", "$threadIdx", "$wave", "$lane"})
      ids.push_back({name.substr(1), thread.look_up(name)});
    return ids;
  });
  add_scope("Registers", "registers", 'x', [](ThreadView& thread) {
    std::vector<Named> registers;
    for (const analysis::Store store :
         {analysis::Store::scalars, analysis::Store::vectors, analysis::Store::accumulators})
      std::ranges::move(thread.registers(store), std::back_inserter(registers));
    return registers;
  });
  return {{"scopes", all}};
}

Json AdapterViews::describe(ThreadView& thread, const Named& named, char format) {
  const analysis::Value& value = named.value;
  Json shown{{"name", named.name},
             {"value", thread.text_of(named, format)},
             {"type", value.type.name},
             {"variablesReference", 0}};
  if (shown["value"].get<std::string>().starts_with('<')) return shown;
  if (has_children(value.type)) {
    shown["variablesReference"] =
        add({thread.is_running() ? thread.depth() : 0,
             [value](ThreadView& own, uint64_t start, uint64_t count) { return children_of(value, own, start, count); },
             format});
  }
  if (value.type.kind == TypeKind::array)
    shown["indexedVariables"] = std::min<uint64_t>(elements_in(value.type), INT32_MAX);
  if (const auto place = value.type.kind == TypeKind::pointer
                             ? analysis::Piece{value.type.points_into, value.bits(thread)}
                             : place_in_memory(value))
    shown["memoryReference"] = hex(engine::generic_address(*place));
  return shown;
}

Json AdapterViews::variables(const Json& arguments) {
  const Container own = container(arguments);
  ThreadView thread = view_at(own.depth);
  const uint64_t count = arguments.value("count", uint64_t{0});
  const char format = arguments.value("format", Json::object()).value("hex", false) ? 'x' : own.format;
  Json all = Json::array();
  const std::vector<Named> children = own.children(thread, arguments.value("start", uint64_t{0}),
                                                   count == 0 ? kMostElements : std::min(count, kMostElements));
  for (const Named& child : children) {
    if (arguments.value("filter", "") != "named" || !child.name.starts_with('['))
      all.push_back(describe(thread, child, format));
  }
  return {{"variables", all}};
}

Json AdapterViews::evaluate(const Json& arguments) {
  ThreadView thread = view_at(arguments.value("frameId", size_t{0}));
  const std::string text = arguments.at("expression");
  Json shown = describe(thread, {"", analysis::parse_expression(text)(thread)}, 0);
  shown["result"] = shown["value"];
  shown.erase("name");
  shown.erase("value");
  return shown;
}

Json AdapterViews::data_breakpoint_info(const Json& arguments) {
  const std::string name = arguments.at("name");
  const bool is_child = arguments.value("variablesReference", size_t{0}) != 0;
  ThreadView thread = view_at(is_child ? container(arguments).depth : arguments.value("frameId", size_t{0}));
  analysis::Value value;
  if (is_child) {
    const uint64_t index = name.starts_with('[') ? whole_number_in(name.substr(1, name.size() - 2)).value_or(0) : 0;
    const std::vector<Named> children = container(arguments).children(thread, index, 1);
    if (const auto found = std::ranges::find(children, name, &Named::name); found != children.end())
      value = found->value;
  } else {
    value = interpreter_.bytes_named(
        arguments.value("asAddress", false) ? fmt::format("{}:{}", name, arguments.value("bytes", 4)) : name);
  }
  const std::optional<analysis::Piece> place = place_in_memory(value);
  if (!place || place->store == analysis::Store::private_memory)
    return {{"dataId", nullptr}, {"description", "Only global memory and LDS can be watched."}};
  const std::string id = fmt::format("{:#x}:{}", engine::generic_address(*place), place->size);
  watchable_[id] = value.type;
  return {{"dataId", id},
          {"description", fmt::format("{} at {:#x}", name, place->address)},
          {"accessTypes", {"write"}},
          {"canPersist", true}};
}

analysis::Value AdapterViews::value_of_data_id(const std::string& id) const {
  analysis::Value value = interpreter_.bytes_named(id);
  if (const auto known = watchable_.find(id); known != watchable_.end()) value.type = known->second;
  return value;
}

Json AdapterViews::read_memory(const Json& arguments) {
  constexpr uint64_t kMostBytes = 16 * kMiB;
  const uint64_t address = address_in_reference(arguments, "memoryReference"),
                 count = std::min(arguments.at("count").get<uint64_t>(), kMostBytes);
  ThreadView thread = interpreter_.view();
  Bytes bytes(count);
  uint64_t done = 0;
  // Memory may end anywhere, so the pieces get smaller after each that fails.
  for (uint64_t size = count; size != 0 && done < count;) {
    try {
      size = std::min(size, count - done);
      thread.read(analysis::Store::generic, address + done, std::span(bytes).subspan(done, size));
      done += size;
    } catch (const Error&) {
      size /= 2;
    }
  }
  return {{"address", hex(address)},
          {"data", kj::encodeBase64({bytes.data(), done}).cStr()},
          {"unreadableBytes", count - done}};
}

// Instructions differ in length, so they are counted from the start of the function.
Json AdapterViews::disassemble(const Json& arguments) {
  constexpr int64_t kMostInstructions = 100'000;
  engine::LoadedCode& code = debugger_.history().code(debugger_.whereabouts().position.dispatch);
  const uint64_t base = debugger_.dispatch().load_base,
                 wanted = address_in_reference(arguments, "memoryReference") - base;
  const Range function = code.at(wanted).function;
  std::vector<uint64_t> starts;
  for (uint64_t address = function.begin; address < function.end;
       address += std::max<uint64_t>(code.disassembler().instruction_at(address).size, 4))
    starts.push_back(address);
  const int64_t first =
      std::ranges::lower_bound(starts, wanted) - starts.begin() +
      std::clamp(arguments.value("instructionOffset", int64_t{0}), -kMostInstructions, kMostInstructions);
  Json all = Json::array();
  for (int64_t index = first;
       index < first + std::min(arguments.at("instructionCount").get<int64_t>(), kMostInstructions); ++index) {
    if (index < 0 || index >= std::ssize(starts)) {
      const uint64_t edge = function.empty() ? wanted : index < 0 ? function.begin : function.end;
      all.push_back({{"address", hex(base + edge + 4 * (index < 0 ? index : index - std::ssize(starts)))},
                     {"instruction", ""},
                     {"presentationHint", "invalid"}});
      continue;
    }
    const std::vector<engine::Frame>& frames = code.at(starts[index]).frames;
    const engine::Frame& own = frames[engine::own_depth(frames) - 1];
    Json& shown = all.emplace_back(Json{{"address", hex(base + starts[index])},
                                        {"instruction", code.disassembler().instruction_at(starts[index]).text}});
    if (index == 0) shown["symbol"] = frames[0].function;
    if (own.line != 0) shown.update({{"location", source_of(own.file)}, {"line", own.line}});
  }
  return {{"instructions", all}};
}

}  // namespace hsarr::tools

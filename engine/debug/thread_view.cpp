#include "engine/debug/thread_view.h"

#include <fmt/core.h>

#include <charconv>

#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

using analysis::builtin_type;
using analysis::Store;
using analysis::Type;
using analysis::Value;
using analysis::Variable;

constexpr uint64_t kApertureSize = uint64_t{1} << 32;
constexpr unsigned kNumberedScalars = isa::kVcc;

std::optional<uint64_t> number_after(std::string_view name, std::string_view prefix) {
  uint64_t number = 0;
  if (!name.starts_with(prefix)) return std::nullopt;
  const auto [end, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  return error == std::errc() && end == name.data() + name.size() ? std::optional(number) : std::nullopt;
}

Value unsigned_value(uint64_t number) {
  return Value::of_bits(*builtin_type(number >> 32 == 0 ? "unsigned" : "unsigned long"), number);
}

Value three_numbers(const std::array<uint32_t, 3>& numbers) {
  const auto members = [] {
    const Type number = *builtin_type("unsigned");
    return std::vector<analysis::Member>{{"x", number, 0}, {"y", number, 32}, {"z", number, 64}};
  };
  const ByteView bytes = bytes_of(numbers);
  return {{.kind = Type::Kind::structure, .name = "dim3", .size = bytes.size(), .members = members},
          {{Store::constant, 0, bytes.size(), {bytes.begin(), bytes.end()}}}};
}

Value in_registers(Store store, uint64_t first, uint64_t count) {
  return {*builtin_type(count == 1 ? "unsigned" : "unsigned long"), {{store, 4 * first, 4 * count}}};
}

}  // namespace

uint64_t shown_pc(const isa::Wave& wave) { return wave.state == isa::Wave::State::running ? wave.pc : wave.pc - 4; }

analysis::Piece resolved(analysis::Piece piece) {
  for (const auto& [aperture, store] :
       {std::pair(isa::kLdsAperture, Store::lds), std::pair(isa::kScratchAperture, Store::private_memory)}) {
    if (piece.store == Store::generic && piece.address - aperture < kApertureSize)
      return {store, piece.address - aperture, piece.size};
  }
  return piece;
}

uint64_t generic_address(const analysis::Piece& piece) {
  return piece.address + (piece.store == Store::lds              ? isa::kLdsAperture
                          : piece.store == Store::private_memory ? isa::kScratchAperture
                                                                 : 0);
}

ThreadView::ThreadView(History& history, size_t dispatch, Focus focus)
    : history_(&history), dispatch_(dispatch), player_(history.player(dispatch)), focus_(focus) {
  const isa::WorkgroupImage* own = player_->workgroup(focus.workgroup);
  if (!own || focus.thread >= own->threads) return;
  pc_ = shown_pc(own->wave_of(focus.thread));
  calls_ = own->calls[focus.thread / own->wave_size()].pcs;
}

ThreadView::ThreadView(History& history, size_t dispatch, const isa::Pass& pass, uint32_t thread)
    : history_(&history),
      dispatch_(dispatch),
      player_(history.player(dispatch)),
      focus_{pass.workgroup, thread},
      pc_(pass.pc),
      calls_(pass.calls.begin(), pass.calls.end()) {}

uint64_t ThreadView::pc() const {
  if (!pc_) throw Error("no thread is running here, since the dispatch is over; `reverse-step` goes back into it");
  return *pc_;
}

const isa::WorkgroupImage& ThreadView::image() {
  pc();
  return *player_->workgroup(focus_.workgroup);
}

bool ThreadView::is_active() {
  return is_running() && (image().wave_of(focus_.thread).mask(isa::kExec) >> lane() & 1) != 0;
}

const std::vector<Frame>& ThreadView::frames() {
  if (frames_.empty()) frames_ = history_->code(dispatch_).frames(load_base(), pc(), calls_);
  return frames_;
}

size_t ThreadView::depth() { return depth_ != 0 && depth_ <= frames().size() ? depth_ : own_depth(frames()); }
const Frame& ThreadView::frame() { return frames()[depth() - 1]; }

std::vector<Variable> ThreadView::variables() {
  LoadedCode& code = history_->code(dispatch_);
  const uint64_t address = frame().pc - load_base();
  return analysis::variables_in(code.disassembler().lines(), code.at(address).source, frame().inlining, address);
}

// Upstream clang gives every variable in LDS the address 0, or since version 22 none. So one is believed only if its
// address is its own, or if it fills the kernel's LDS.
Named ThreadView::evaluated(const Variable& variable, const std::vector<Variable>& all) {
  const uint64_t lds_size = launched().kernel ? launched().kernel->group_segment_size : 0;
  const auto may_fill_lds = [&](const Variable& one) {
    return one.type.size == lds_size && lds_size != 0 && !one.is_parameter &&
           (one.is_in_lds || (!one.has_location && one.is_static));
  };
  if (may_fill_lds(variable) && std::ranges::count_if(all, may_fill_lds) == 1)
    return {variable.name, Value::in_memory(variable.type, Store::lds, 0)};
  Named named{variable.name, {variable.type}};
  reads_as_frame_ = true;
  try {
    named.value = variable.value(*this);
    // A callee may have used the registers, and a prologue has yet to set up the frame.
    const bool lacks_registers = frame().call != calls_.size();
    const bool lacks_frame = history_->code(dispatch_).is_in_prologue(frame().pc - load_base());
    for (analysis::Piece& piece : named.value.pieces) {
      if (piece.store >= Store::scalars ? lacks_registers : piece.store == Store::private_memory && lacks_frame)
        piece.store = Store::nowhere;
    }
  } catch (const Error& error) {
    named.trouble = error.what();
  }
  reads_as_frame_ = false;
  if (variable.is_in_lds && named.value.pieces.size() == 1 && named.value.pieces[0].address == 0) {
    named = {
        variable.name, {variable.type}, "the compiler does not say where in LDS it is; `x local#OFFSET` shows LDS"};
  }
  return named;
}

// A kernel's are in its kernargs, unless it keeps copies that it may have changed.
std::vector<Named> ThreadView::arguments() {
  std::vector<Named> all;
  const bool is_kernel = !is_running() || depth() == 1;
  for (const Argument& argument : is_kernel ? history_->arguments(dispatch_) : std::vector<Argument>()) {
    if (!argument.is_hidden) all.push_back({argument.name, argument.value});
  }
  if (!is_running()) return all;
  const std::vector<Variable> declared = variables();
  for (const Variable& variable : declared) {
    if (!variable.is_parameter) continue;
    const Named own = evaluated(variable, declared);
    const auto passed = std::ranges::find(all, own.name, &Named::name);
    const auto is_lost = [](const analysis::Piece& piece) { return piece.store == Store::nowhere; };
    if (!is_kernel) all.push_back(own);
    if (is_kernel && passed != all.end() && !own.value.pieces.empty() &&
        std::ranges::none_of(own.value.pieces, is_lost))
      *passed = own;
  }
  return all;
}

std::vector<Named> ThreadView::locals() {
  std::vector<Named> all;
  const std::vector<Variable> declared = variables();
  for (const Variable& variable : declared) {
    if (!variable.is_parameter) all.push_back(evaluated(variable, declared));
  }
  return all;
}

std::vector<Named> ThreadView::registers(Store store) {
  std::vector<std::string> names;
  if (store == Store::scalars) names = {"pc", "exec", "vcc", "scc", "m0", "mode"};
  const unsigned scalars =
      std::min(launched().kernel ? launched().kernel->scalar_registers : kNumberedScalars, kNumberedScalars);
  const unsigned count = store == Store::scalars   ? (scalars == 0 ? kNumberedScalars : scalars)
                         : store == Store::vectors ? image().vector_registers
                                                   : image().accumulators;
  for (unsigned index = 0; index < count; ++index)
    names.push_back(fmt::format("{}{}", store == Store::scalars ? 's' : store == Store::vectors ? 'v' : 'a', index));
  std::vector<Named> all;
  all.reserve(names.size());
  for (const std::string& name : names) all.push_back({name, *register_named(name)});
  return all;
}

std::optional<Value> ThreadView::register_named(std::string_view name) {
  const unsigned mask = player_->beginning().wave_size / 32;
  if (name == "pc") return Value::of_bits(analysis::pointer_to({}), pc());
  if (name == "exec" || name == "vcc")
    return in_registers(Store::scalars, name == "exec" ? isa::kExec : isa::kVcc, mask);
  if (name == "m0" || name == "scc")
    return in_registers(Store::scalars, name == "m0" ? isa::kM0 : isa::kScalarRegisters, 1);
  if (name == "mode") return unsigned_value(image().wave_of(focus_.thread).mode.bits);
  for (const auto& [prefix, store] :
       {std::pair("s", Store::scalars), std::pair("v", Store::vectors), std::pair("a", Store::accumulators)}) {
    const std::optional<uint64_t> index = number_after(name, prefix);
    if (!index) continue;
    if (*index >= (store == Store::scalars ? kNumberedScalars : isa::kFirstAccumulator) ||
        !register_word(store, *index))
      throw Error(fmt::format("this kernel has no register {}", name));
    return in_registers(store, *index, 1);
  }
  return std::nullopt;
}

std::optional<Value> ThreadView::coordinate_named(std::string_view name) const {
  const std::array<uint32_t, 3>& counts = player_->beginning().workgroups;
  if (name == "dispatch") return unsigned_value(launched().number);
  if (name == "workgroup") return unsigned_value(focus_.workgroup);
  if (name == "thread") return unsigned_value(focus_.thread);
  if (name == "wave") return unsigned_value(focus_.thread / player_->beginning().wave_size);
  if (name == "lane") return unsigned_value(lane());
  if (name == "gridDim") return three_numbers(counts);
  if (name == "blockDim") return three_numbers(player_->course().launch.workgroup);
  if (name == "blockIdx") return three_numbers(id_of(focus_.workgroup, counts));
  if (name == "threadIdx") return three_numbers(id_of(focus_.thread, size_of_workgroup(*player_, focus_.workgroup)));
  return std::nullopt;
}

std::optional<Value> ThreadView::variable_named(const std::string& name) {
  const auto value_of = [](const Named& named) {
    if (!named.trouble.empty()) throw Error(fmt::format("{} cannot be shown: {}", named.name, named.trouble));
    return named.value;
  };
  const std::vector<Variable> declared = is_running() ? variables() : std::vector<Variable>();
  const auto own = std::ranges::find(declared, name, &Variable::name);
  if (own != declared.end() && (!own->is_parameter || depth() != 1)) return value_of(evaluated(*own, declared));
  if (own != declared.end()) {
    const std::vector<Named> passed = arguments();
    const auto found = std::ranges::find(passed, name, &Named::name);
    return value_of(found != passed.end() ? *found : evaluated(*own, declared));
  }
  if (const auto coordinate = coordinate_named(name)) return coordinate;
  for (const Argument& argument : history_->arguments(dispatch_)) {
    if (argument.label == name || argument.name == name) return argument.value;
  }
  const LoadedCode& code = history_->code(dispatch_);
  if (const auto global = analysis::global_variable(code.disassembler().lines(), name); global && !global->is_in_lds)
    return global->value(*this);
  return std::nullopt;
}

Value ThreadView::look_up(const std::string& name) {
  if (const auto number = name == "$" && values ? values->size() : number_after(name, "$")) {
    if (!values || *number - 1 >= values->size()) throw Error(fmt::format("nothing has been printed as {}", name));
    return (*values)[*number - 1];
  }
  if (name.starts_with('$')) {
    if (const auto coordinate = coordinate_named(std::string_view(name).substr(1))) return *coordinate;
    if (const auto value = register_named(std::string_view(name).substr(1))) return *value;
    throw Error(fmt::format("there is no register {}; `info registers` lists them", name));
  }
  if (const auto value = variable_named(name)) return *value;
  throw Error(fmt::format("there is no variable '{}' here; {}", name,
                          is_running() && has_variables()
                              ? "`info locals` and `info args` list the variables"
                              : "variables need a kernel that was built with -g, and `info args` lists the arguments"));
}

std::string ThreadView::text_of(const Named& named, char format) {
  try {
    return named.trouble.empty() ? analysis::value_text(named.value, *this, format)
                                 : fmt::format("<{}>", named.trouble);
  } catch (const Error& error) {
    return fmt::format("<{}>", error.what());
  }
}

std::optional<uint32_t> ThreadView::register_word(Store store, uint64_t index) {
  if (reads_as_frame_ && is_running() && frame().call != calls_.size()) {
    if (store != Store::scalars || index != isa::kFramePointer) return std::nullopt;
    return image().calls[focus_.thread / image().wave_size()].frame_pointers.at(frame().call);
  }
  if (index >= isa::kFirstAccumulator) return std::nullopt;
  if (store != Store::scalars)
    return image().vector(index + (store == Store::accumulators ? isa::kFirstAccumulator : 0), focus_.thread);
  const isa::Wave& wave = image().wave_of(focus_.thread);
  return index > wave.scalars.size() ? std::nullopt
                                     : std::optional(index == wave.scalars.size() ? wave.scc : wave.scalars[index]);
}

bool ThreadView::read(Store store, uint64_t address, std::span<uint8_t> bytes) {
  const analysis::Piece piece = resolved({store, address, bytes.size()});
  if (piece.store == Store::generic) {
    history_->read(dispatch_, address, bytes);
    return true;
  }
  if (piece.is_in_memory()) {
    const isa::WorkgroupImage& own = image();
    const bool is_lds = piece.store == Store::lds;
    const auto memory =
        is_lds ? std::span(own.lds)
               : std::span(own.private_memory).subspan(size_t{focus_.thread} * own.private_size, own.private_size);
    if (piece.address > memory.size() || bytes.size() > memory.size() - piece.address)
      throw Error(fmt::format("{} ends at byte {}", is_lds ? "LDS" : "this thread's private memory", memory.size()));
    std::ranges::copy(memory.subspan(piece.address, bytes.size()), std::as_writable_bytes(bytes).begin());
    return true;
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    const std::optional<uint32_t> word = register_word(store, (address + i) / 4);
    if (!word) return false;
    bytes[i] = *word >> 8 * ((address + i) % 4);
  }
  return true;
}

uint64_t ThreadView::private_address(uint32_t pointer) const {
  const isa::Beginning& beginning = player_->beginning();
  return beginning.scales_stack_pointer ? pointer / beginning.wave_size : pointer;
}

}  // namespace hsarr::engine

#pragma once

// One thread as its dispatch's player stands: its frames, variables, registers and memories.

#include "analysis/variables/expression.h"
#include "analysis/variables/variables.h"
#include "engine/debug/history.h"

namespace hsarr::engine {

struct Named {
  std::string name;
  analysis::Value value;
  std::string trouble;  // Why it has no value, if that is not the optimiser's doing.
};

class ThreadView final : public analysis::Scope {
 public:
  ThreadView(History& history, size_t dispatch, Focus focus);
  ThreadView(History& history, size_t dispatch, const isa::Pass& pass, uint32_t thread);

  const Focus& focus() const { return focus_; }
  bool is_running() const { return pc_.has_value(); }  // Else it has only arguments and global memory.
  bool is_active();

  // These throw Error unless it is running.
  uint64_t pc() const;
  const std::vector<Frame>& frames();  // The outermost first.
  const Frame& frame();                // The selected one. At first that is the user's innermost.
  size_t depth();                      // How many frames go up to that one.
  void select(size_t depth) { depth_ = depth; }

  std::vector<Named> arguments();
  std::vector<Named> locals();
  bool has_variables() { return !variables().empty(); }  // In the debug information.
  std::vector<Named> registers(analysis::Store store);   // The scalars start with the pc and the masks.

  analysis::Value look_up(const std::string& name) override;
  std::string text_of(const Named& named, char format = 0);  // An error is put into words.

  bool read(analysis::Store store, uint64_t address, std::span<uint8_t> bytes) override;
  unsigned lane() const override { return focus_.thread % player_->beginning().wave_size; }
  uint64_t load_base() const override { return launched().load_base; }
  uint64_t private_address(uint32_t pointer) const override;

  const std::vector<analysis::Value>* values = nullptr;  // Those that $1, $2 and so on stand for.

 private:
  const Launched& launched() const { return history_->dispatches()[dispatch_]; }
  const isa::WorkgroupImage& image();
  std::vector<analysis::Variable> variables();
  Named evaluated(const analysis::Variable& variable, const std::vector<analysis::Variable>& all);
  std::optional<analysis::Value> variable_named(const std::string& name);
  std::optional<analysis::Value> register_named(std::string_view name);
  std::optional<analysis::Value> coordinate_named(std::string_view name) const;
  std::optional<uint32_t> register_word(analysis::Store store, uint64_t index);

  History* history_;
  size_t dispatch_;
  std::shared_ptr<isa::Player> player_;
  Focus focus_;
  std::optional<uint64_t> pc_;
  std::vector<uint64_t> calls_;
  std::vector<Frame> frames_;
  size_t depth_ = 0;
  bool reads_as_frame_ = false;  // Registers are then those of the selected frame, as far as they are known.
};

// The instruction that a wave stands at, or that it has stopped in.
uint64_t shown_pc(const isa::Wave& wave);

// Takes an address in the aperture of LDS or of private memory for one in that, and the reverse.
analysis::Piece resolved(analysis::Piece piece);
uint64_t generic_address(const analysis::Piece& piece);

}  // namespace hsarr::engine

#pragma once

// The vector registers of up to kRowLanes threads. A register may be in shorthand, with its row out of date, so whoever
// wants the row must say so first.

#include <cstdlib>
#include <memory>

#include "emulator/isa/decode/instruction.h"
#include "emulator/isa/registers/pattern.h"

namespace hsarr::isa {

class VectorFile {
 public:
  VectorFile();

  // Until they are cleared, registers hold what earlier workgroups left, but never anything of the host's.
  void start(unsigned lanes);

  unsigned lanes() const { return lanes_; }
  u32* row(unsigned index) const { return storage_->rows[index]; }

  // Null if none is known. It stays as it is until the register is assigned another.
  const Pattern* pattern(unsigned index) const {
    return forms_[index] >= Form::pattern ? &storage_->patterns[index] : nullptr;
  }
  // The same, but looks at the lanes if none is known.
  const Pattern* find_pattern(unsigned index) {
    if (forms_[index] < Form::pattern) look_for_pattern(index);
    return pattern(index);
  }

  void assign(unsigned index, const Pattern& pattern) {
    // Field by field, or the host would stall reading as one word what it has just written as two.
    Pattern& kept = storage_->patterns[index];
    kept.low_steps = pattern.low_steps;
    kept.high_steps = pattern.high_steps;
    kept.first = pattern.first;
    kept.span = pattern.span;
    set_form(index, Form::pattern);
  }
  void clear(unsigned first, unsigned count);

  // For a caller that then writes all of the row, or just the first chunk if the others would be the same.
  void replace_row(unsigned index) { forms_[index] = Form::row; }
  void replace_first_chunk(unsigned index) { set_form(index, Form::first_chunk); }
  bool has_only_first_chunk(unsigned index) const { return forms_[index] == Form::first_chunk; }

  // These bring rows up to date.
  void prepare_to_read(unsigned index) {
    if (forms_[index] == Form::first_chunk || forms_[index] == Form::pattern) write_out(index);
  }
  void prepare_to_read(unsigned first, unsigned count) {
    for (unsigned i = 0; i < count; ++i) prepare_to_read(first + i);
  }
  void prepare_to_change(unsigned first, unsigned count) {
    prepare_to_read(first, count);
    for (unsigned index = first; index < first + count; ++index) replace_row(index);
  }
  void prepare_to_change_any();

 private:
  enum class Form : u8 { row, first_chunk, pattern, pattern_and_row };

  struct Storage {
    Rows<kVectorRegisters> rows;
    std::array<Pattern, kVectorRegisters> patterns;
  };

  void set_form(unsigned index, Form form) {
    forms_[index] = form;
    end_of_shorthand_ = std::max(end_of_shorthand_, index + 1);
  }
  [[gnu::noinline]] void look_for_pattern(unsigned index);
  [[gnu::noinline]] void write_out(unsigned index);

  std::unique_ptr<void, void (*)(void*)> allocation_;
  Storage* storage_;
  unsigned lanes_ = 0;
  unsigned end_of_shorthand_ = 0;  // From here on, all forms are `row`.
  std::array<Form, kVectorRegisters> forms_{};
};

}  // namespace hsarr::isa

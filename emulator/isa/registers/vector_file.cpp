#include "emulator/isa/registers/vector_file.h"

namespace hsarr::isa {
namespace {

void repeat_first_chunk(u32* row, size_t lanes) {
  for (u32* chunk = row + kChunk; chunk < row + lanes; chunk += kChunk) {
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) chunk[lane] = row[lane];
  }
}

const auto kRepeatFirstChunk = widest<repeat_first_chunk>();

}  // namespace

// calloc, since it need not touch the pages, and most kernels use few of them.
VectorFile::VectorFile() : allocation_(std::calloc(sizeof(Storage) + alignof(Storage), 1), std::free) {
  void* start = allocation_.get();
  if (!start) throw std::bad_alloc();
  size_t size = sizeof(Storage) + alignof(Storage);
  storage_ = static_cast<Storage*>(std::align(alignof(Storage), sizeof(Storage), start, size));
}

void VectorFile::start(unsigned lanes) {
  lanes_ = lanes;
  std::fill_n(forms_.begin(), end_of_shorthand_, Form::row);
  end_of_shorthand_ = 0;
}

void VectorFile::clear(unsigned first, unsigned count) {
  if (count == 0) return;
  std::fill_n(&storage_->patterns[first], count, Pattern::uniform(0));
  std::fill_n(&forms_[first], count, Form::pattern);
  end_of_shorthand_ = std::max(end_of_shorthand_, first + count);
}

void VectorFile::prepare_to_change_any() {
  prepare_to_change(0, end_of_shorthand_);
  end_of_shorthand_ = 0;
}

void VectorFile::look_for_pattern(unsigned index) {
  prepare_to_read(index);
  storage_->patterns[index] = isa::find_pattern(row(index), lanes_);
  if (storage_->patterns[index].is_valid()) set_form(index, Form::pattern_and_row);
}

void VectorFile::write_out(unsigned index) {
  if (forms_[index] == Form::first_chunk) {
    kRepeatFirstChunk(row(index), lanes_);
    forms_[index] = Form::row;
  } else {
    write_pattern(storage_->patterns[index], row(index), lanes_);
    forms_[index] = Form::pattern_and_row;
  }
}

}  // namespace hsarr::isa

#pragma once

// The plain memory that an image is imported from or exported to.

#include <hsa/hsa_ext_image.h>

#include <unordered_map>

#include "base/range.h"
#include "hsa/functions.h"

namespace hsarr {

struct ImageShape {
  uint64_t element_size = 0;
  bool layers_are_rows = false;  // A 1D array: its region counts layers in y, and they lie a slice pitch apart.

  ImageShape() = default;
  explicit ImageShape(const hsa_ext_image_descriptor_t& descriptor);

  // The rows that hold a region's pixels. A pitch of 0 means no padding.
  std::vector<Range> rows(uint64_t address, uint64_t row_pitch, uint64_t slice_pitch, hsa_dim3_t range) const;
};
using ImageShapes = std::unordered_map<uint64_t, ImageShape>;  // By handle.

struct HostRows {
  size_t position;  // Of the parameter that points to them.
  std::vector<Range> ranges;
};

// For an import or an export, whose last parameter points to `region`.
std::optional<HostRows> host_rows_of(const Function& function, const Arguments& arguments, ByteView region,
                                     const ImageShapes& images);

}  // namespace hsarr

#include "hsa/image.h"

#include "hsarr/error.h"

namespace hsarr {

ImageShape::ImageShape(const hsa_ext_image_descriptor_t& descriptor)
    : layers_are_rows(descriptor.geometry == HSA_EXT_IMAGE_GEOMETRY_1DA) {
  // By hsa_ext_image_channel_type_t and hsa_ext_image_channel_order_t. A negative size is that of a packed pixel.
  constexpr int kChannelSizes[] = {1, 2, 1, 2, 4, -2, -2, -4, 1, 2, 4, 1, 2, 4, 2, 4};
  constexpr int kChannels[] = {1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 3, 4, 4, 4, 1, 1, 1, 1};
  const auto [type, order] = descriptor.format;
  if (type >= std::size(kChannelSizes) || order >= std::size(kChannels)) return;
  element_size = kChannelSizes[type] < 0 ? -kChannelSizes[type] : kChannelSizes[type] * kChannels[order];
}

std::vector<Range> ImageShape::rows(uint64_t address, uint64_t row_pitch, uint64_t slice_pitch,
                                    hsa_dim3_t range) const {
  const uint64_t width = range.x * element_size;
  const uint64_t height = std::max(range.y, 1U);
  const uint64_t depth = std::max(range.z, 1U);
  if (height * depth > (1U << 24)) throw Error("an image region has more than 2^24 rows");
  row_pitch = std::max(layers_are_rows ? std::max(row_pitch, slice_pitch) : row_pitch, width);
  slice_pitch = std::max(slice_pitch, row_pitch * height);

  RangeSet rows;
  for (uint64_t z = 0; z < depth; ++z) {
    for (uint64_t y = 0; y < height; ++y) rows.add(Range::of(address + z * slice_pitch + y * row_pitch, width));
  }
  return rows.within();
}

std::optional<HostRows> host_rows_of(const Function& function, const Arguments& arguments, ByteView region,
                                     const ImageShapes& images) {
  const bool imports = function.id == FunctionId::hsa_ext_image_import;
  if (!imports && function.id != FunctionId::hsa_ext_image_export) return std::nullopt;
  HostRows rows{*function.position_of(imports ? "src_memory" : "dst_memory")};
  const auto shape = images.find(arguments[*function.position_of(imports ? "dst_image" : "src_image")]);
  const uint64_t* memory = &arguments[rows.position];  // Then its two pitches.
  if (shape != images.end()) {
    rows.ranges = shape->second.rows(memory[0], memory[1], memory[2], value_at<hsa_ext_image_region_t>(region).range);
  }
  return rows;
}

}  // namespace hsarr

// Images and samplers: every function of the image table, with the pixels checked, and kernels that use them.
#include <hsa/hsa_ext_image.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "tests/programs/hsa/calls.h"

namespace hsarr::programs {
namespace {

constexpr uint32_t kWidth = 128, kHeight = 8;
constexpr size_t kRowBytes = kWidth * sizeof(uint32_t);
constexpr hsa_ext_image_region_t kWholeImage = {{0, 0, 0}, {kWidth, kHeight, 1}};
constexpr auto kLinear = HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR;
constexpr auto kReadWrite = HSA_ACCESS_PERMISSION_RW;

// Either way a pixel is one word.
constexpr hsa_ext_image_format_t kBytePixels = {HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8,
                                                HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA};
constexpr hsa_ext_image_format_t kFloatPixels = {HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_R};

hsa_ext_image_descriptor_t describe(hsa_ext_image_format_t format) {
  return {HSA_EXT_IMAGE_GEOMETRY_2D, kWidth, kHeight, 0, 0, format};
}

void* image_memory(const hsa_ext_image_data_info_t& needs) {
  const auto address = reinterpret_cast<uintptr_t>(vram((needs.size + needs.alignment) / 4).data());
  return reinterpret_cast<void*>((address + needs.alignment - 1) / needs.alignment * needs.alignment);
}

hsa_ext_image_t opaque_image(hsa_ext_image_format_t format, const Values& pixels) {
  const hsa_ext_image_descriptor_t descriptor = describe(format);
  hsa_ext_image_data_info_t needs;
  hsa_ext_image_t image;
  CALL(hsa_ext_image_data_get_info, gpu().agent, &descriptor, kReadWrite, &needs);
  CALL(hsa_ext_image_create, gpu().agent, &descriptor, image_memory(needs), kReadWrite, &image);
  CALL(hsa_ext_image_import, gpu().agent, store(pinned(), pixels).data(), kRowBytes, 0, image, &kWholeImage);
  return image;
}

Words exported(hsa_ext_image_t image) {
  const Words pixels = pinned();
  CALL(hsa_ext_image_export, gpu().agent, image, pixels.data(), kRowBytes, 0, &kWholeImage);
  return pixels;
}

hsa_ext_sampler_t make_sampler(hsa_ext_sampler_filter_mode_t filter) {
  const hsa_ext_sampler_descriptor_t descriptor = {HSA_EXT_SAMPLER_COORDINATE_MODE_UNNORMALIZED, filter,
                                                   HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE};
  hsa_ext_sampler_t sampler;
  CALL(hsa_ext_sampler_create, gpu().agent, &descriptor, &sampler);
  return sampler;
}

SCENARIO(calls_images) {
  const hsa_agent_t agent = gpu().agent;
  uint32_t capabilities;
  CALL(hsa_ext_image_get_capability, agent, HSA_EXT_IMAGE_GEOMETRY_2D, &kBytePixels, &capabilities);
  CALL(hsa_ext_image_get_capability_with_layout, agent, HSA_EXT_IMAGE_GEOMETRY_2D, &kBytePixels, kLinear,
       &capabilities);
  const hsa_ext_image_t opaque = opaque_image(kBytePixels, pattern(1));
  expect_words(exported(opaque), pattern(1));

  const hsa_ext_image_descriptor_t descriptor = describe(kBytePixels);
  hsa_ext_image_data_info_t needs;
  CALL(hsa_ext_image_data_get_info_with_layout, agent, &descriptor, kReadWrite, kLinear, kRowBytes, 0, &needs);
  const Words pixels = upload({static_cast<uint32_t*>(image_memory(needs)), kWords}, pattern(2));
  hsa_ext_image_t linear;
  CALL(hsa_ext_image_create_with_layout, agent, &descriptor, pixels.data(), kReadWrite, kLinear, kRowBytes, 0, &linear);

  const hsa_dim3_t from = {3, 1, 0}, to = {20, 2, 0}, size = {100, 2, 1};
  CALL(hsa_ext_image_copy, agent, opaque, &from, linear, &to, &size);
  const uint32_t colour[] = {0x11, 0x22, 0x33, 0x44};
  const hsa_ext_image_region_t strip = {{5, 6, 0}, {10, 1, 1}};
  CALL(hsa_ext_image_clear, agent, linear, colour, &strip);
  const Values source = pattern(1);
  Values expected = pattern(2);
  for (const uint32_t row : {0, 1})
    std::copy_n(&source[(1 + row) * kWidth + 3], 100, &expected[(2 + row) * kWidth + 20]);
  std::fill_n(&expected[6 * kWidth + 5], 10, 0x44332211);
  expect_words(exported(linear), expected);
  expect_words(download(pixels), expected);

  // The layout would come from a graphics driver; this one is of no known version.
  const hsa_amd_image_descriptor_t layout = {.version = 777};
  hsa_ext_image_t refused;
  REQUIRE(TRY(hsa_amd_image_create, agent, &descriptor, &layout, pixels.data(), kReadWrite, &refused) !=
          HSA_STATUS_SUCCESS);
  CALL(hsa_ext_sampler_destroy, agent, make_sampler(HSA_EXT_SAMPLER_FILTER_MODE_NEAREST));
  CALL(hsa_ext_image_destroy, agent, linear);
  CALL(hsa_ext_image_destroy, agent, opaque);
}

SCENARIO(image_load_and_store) {
  const Executable code(gpu().agent, code_object("images"));
  const hsa_ext_image_t from = opaque_image(kBytePixels, pattern(1)), to = opaque_image(kBytePixels, pattern(2));
  Packet packet = dispatch(code.kernel("invert_image"), kWidth, to, from);
  packet.dispatch.setup = 2;
  packet.dispatch.grid_size_y = kHeight;
  Queue().run(packet);
  Values expected = pattern(1);
  for (uint32_t& pixel : expected) pixel = ~pixel;
  expect_words(exported(to), expected);
}

// The pixel at (x, y) is x + 128 y, so a sample's value tells where it was taken.
SCENARIO(image_sample) {
  const Executable code(gpu().agent, code_object("images"));
  Values ramp(kWords);
  for (size_t i = 0; i < kWords; ++i) ramp[i] = std::bit_cast<uint32_t>(static_cast<float>(i));
  const hsa_ext_image_t image = opaque_image(kFloatPixels, ramp);
  const auto expect_samples = [&](hsa_ext_sampler_filter_mode_t filter, const std::vector<float>& expected) {
    const Words out = pinned(expected.size());
    Queue().run(dispatch(code.kernel("sample_image"), out.size(), out.data(), image, make_sampler(filter), -39.25f,
                         50.0f, 1.5f));
    for (size_t i = 0; i < out.size(); ++i) REQUIRE(std::bit_cast<float>(out[i]) == expected[i]);
  };
  expect_samples(HSA_EXT_SAMPLER_FILTER_MODE_NEAREST, {128, 138, 188, 238, 255});
  expect_samples(HSA_EXT_SAMPLER_FILTER_MODE_LINEAR, {128, 138.25, 188.25, 238.25, 255});
}

constexpr size_t kLinearPitch = 64;  // In words.

// An image in the runtime's own layout, or one that is linear and has `pixels` as its memory.
hsa_ext_image_t create_image(const hsa_ext_image_descriptor_t& descriptor, Words linear_pixels = {}) {
  hsa_ext_image_data_info_t needs;
  hsa_ext_image_t image;
  if (linear_pixels.empty()) {
    check(hsa_ext_image_data_get_info(gpu().agent, &descriptor, kReadWrite, &needs));
    check(hsa_ext_image_create(gpu().agent, &descriptor, image_memory(needs), kReadWrite, &image));
  } else {
    check(hsa_ext_image_create_with_layout(gpu().agent, &descriptor, linear_pixels.data(), kReadWrite, kLinear,
                                           kLinearPitch * sizeof(uint32_t), 0, &image));
  }
  return image;
}

// Each pixel goes through an opaque image to a linear one.
SCENARIO(image_geometries) {
  constexpr uint32_t kColumns = 37;
  const std::vector<std::pair<hsa_ext_image_descriptor_t, hsa_dim3_t>> shapes = {
      {{HSA_EXT_IMAGE_GEOMETRY_1D, kColumns, 0, 0, 0, kBytePixels}, {kColumns, 1, 1}},
      {{HSA_EXT_IMAGE_GEOMETRY_1DB, kColumns, 0, 0, 0, kBytePixels}, {kColumns, 1, 1}},
      {{HSA_EXT_IMAGE_GEOMETRY_1DA, kColumns, 0, 0, 3, kBytePixels}, {kColumns, 3, 1}},
      {{HSA_EXT_IMAGE_GEOMETRY_2D, kColumns, 5, 0, 0, kBytePixels}, {kColumns, 5, 1}},
      {{HSA_EXT_IMAGE_GEOMETRY_2DA, kColumns, 5, 0, 3, kBytePixels}, {kColumns, 5, 3}},
      {{HSA_EXT_IMAGE_GEOMETRY_3D, kColumns, 5, 3, 0, kBytePixels}, {kColumns, 5, 3}}};
  for (const auto& [descriptor, size] : shapes) {
    // ROCr finds no linear layout for this volume on gfx11.
    if (descriptor.depth != 0 && code_object_path("images").ends_with("gfx1100.co")) continue;
    const Words source = store(pinned(), pattern(3)), target = store(pinned(), pattern(4));
    // ROCr's kernel for copying one buffer image to another takes its target for an ordinary image.
    const bool is_buffer = descriptor.geometry == HSA_EXT_IMAGE_GEOMETRY_1DB;
    const hsa_ext_image_t opaque = create_image(is_buffer ? shapes[0].first : descriptor),
                          linear = create_image(descriptor, target);
    const hsa_ext_image_region_t whole = {{}, size};
    check(hsa_ext_image_import(gpu().agent, source.data(), 0, 0, opaque, &whole));
    check(hsa_ext_image_copy(gpu().agent, opaque, &whole.offset, linear, &whole.offset, &size));
    Values expected = pattern(4);
    for (size_t row = 0; row < size_t{size.y} * size.z; ++row)
      std::copy_n(&source[row * kColumns], kColumns, &expected[row * kLinearPitch]);
    expect_words(target, expected);
  }
}

// Clearing converts a colour to each format, and a kernel converts it back.
SCENARIO(image_formats) {
  struct Format {
    hsa_ext_image_format_t format;
    uint32_t first_word;
    std::array<float, 4> read_back;
  };
  constexpr std::array<float, 4> kColour = {1, 0, 0.2, -1};
  const std::vector<Format> formats = {
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA}, 0x00ff0033, {1, 0, 0.2, 0}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_ARGB}, 0x3300ff00, {1, 0, 0.2, 0}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT16, HSA_EXT_IMAGE_CHANNEL_ORDER_RA}, 0x80017fff, {1, 0, 0, -1}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_A}, 0xbc00, {0, 0, 0, -1}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_LUMINANCE}, 0x3f800000, {1, 1, 1, 1}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA}, 0x3f800000, kColour},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565, HSA_EXT_IMAGE_CHANNEL_ORDER_RGB}, 0xf806, {1, 0, 0.1935, 1}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555, HSA_EXT_IMAGE_CHANNEL_ORDER_RGB}, 0x7c06, {1, 0, 0.1935, 1}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_101010, HSA_EXT_IMAGE_CHANNEL_ORDER_RGB}, 0x3ff000cd, {1, 0, 0.2, 1}},
      {{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA}, 0x007c00ff, {1, 0, 0.2016, 0}}};
  const Executable code(gpu().agent, code_object("images"));
  const hsa_ext_sampler_t sampler = make_sampler(HSA_EXT_SAMPLER_FILTER_MODE_LINEAR);
  const Queue queue;
  for (const auto& [format, first_word, read_back] : formats) {
    const Words pixels = store(pinned(), Values(kWords)), out = pinned(4);
    const hsa_ext_image_t image = create_image({HSA_EXT_IMAGE_GEOMETRY_3D, 1, 1, 2, 0, format}, pixels);
    const hsa_ext_image_region_t whole = {{}, {1, 1, 2}};
    check(hsa_ext_image_clear(gpu().agent, image, kColour.data(), &whole));
    expect_words(pixels.first(1), {first_word});
    queue.run(dispatch(code.kernel("sample_volume"), 1, out.data(), image, sampler, 1.0F));
    for (size_t i = 0; i < 4; ++i) REQUIRE(std::abs(std::bit_cast<float>(out[i]) - read_back[i]) < 1e-3);
  }
}

}  // namespace
}  // namespace hsarr::programs

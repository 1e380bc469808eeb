// Images and samplers: every function of the image table, with the pixels checked, and kernels that use them.
#include <hsa/hsa_ext_image.h>

#include <algorithm>
#include <bit>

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

}  // namespace
}  // namespace hsarr::programs

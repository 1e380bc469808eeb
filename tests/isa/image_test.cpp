// Image instructions that no compiler emits for OpenCL or HIP. The scenarios that go through the runtime have the rest.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <bit>

#include "emulator/isa/decode/opcodes.h"
#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

using testing::ElementsAre;
using Words = std::vector<uint32_t>;

uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }

// An image of 4 x 2 floats with rows of 64, in which the texel at (x, y) is 1 + x + 10 y.
class ImageTest : public testing::TestWithParam<Target> {
 protected:
  ImageTest() {
    for (unsigned i = 0; i < 128; ++i) start_.global[i] = bits_of(static_cast<float>(1 + i % 64 + 10 * (i >> 6)));
    const uint32_t type_and_selectors = 9U << 28 | 07654;
    const Words image = is_rdna() ? Words{0, 3U << 30 | 22 << (is_gfx12() ? 17 : 20), 1 << 14, type_and_selectors, 63}
                                  : Words{0, 7 << 26 | 4 << 20, 1 << 14 | 3, type_and_selectors, 63 << 13};
    for (unsigned i = 0; i < image.size(); ++i) start_.s(16 + i).fill(image[i]);
    use_sampler(kClampToEdge, false);
  }

  static constexpr uint32_t kRepeat = 0, kMirror = 1, kClampToEdge = 2, kBorder = 6, kLess = 1;
  static bool is_rdna() { return isa::is_rdna(GetParam().gpu); }

  static bool is_gfx12() { return isa::is_gfx12(GetParam().gpu); }

  void use_sampler(uint32_t edge, bool is_linear, uint32_t border = 0) {
    start_.s(24).fill(edge | edge << 3 | kLess << 12 | 1 << 15);
    start_.s(26).fill(is_linear ? 5 << 20 : 0);
    start_.s(27).fill(border << 30);
  }

  // The data is in v[8:11], and the address from v12 on.
  static std::string text(const std::string& name, unsigned data_words, size_t address_words, const std::string& rest) {
    const bool samples = name.starts_with("image_sample") || name.starts_with("image_gather");
    // The assembler wants the dimension between the mask and the other modifiers.
    const std::string mask = rest.substr(0, rest.find(' '));
    std::string modifiers = rest.substr(mask.size());
    if (is_gfx12()) replace_all(modifiers, "glc", "th:TH_ATOMIC_RETURN");
    return fmt::format(
        "s_lshr_b64 s[12:13], s[2:3], 8; s_mov_b32 s16, s12; s_or_b32 s17, s17, s13; {} v[8:{}], {}, s[16:23]{} "
        "{} {} {}",
        name, 7 + data_words, address_text(address_words), samples ? ", s[24:27]" : "", mask, is_rdna() ? "dim:2D" : "",
        modifiers);
  }

  // gfx12 names each of the first three registers.
  static std::string address_text(size_t words) {
    const size_t named = is_gfx12() ? std::min<size_t>(words - 1, 3) : 0;
    std::string list;
    for (size_t i = 0; i < named; ++i) list += fmt::format("v{}, ", 12 + i);
    list += fmt::format("v[{}:{}]", 12 + named, 11 + words);
    return named == 0 ? list : "[" + list + "]";
  }

  Words run(const Code& code, const Words& address, const Words& data = {}) {
    for (unsigned i = 0; i < address.size(); ++i) start_.v(12 + i).fill(address[i]);
    for (unsigned i = 0; i < 4; ++i) start_.v(8 + i).fill(i < data.size() ? data[i] : 0);
    Snapshot end = run_snippet(GetParam(), code, start_, 1, true);
    start_.global = end.global;
    return {end.v(8)[0], end.v(9)[0], end.v(10)[0], end.v(11)[0]};
  }

  Words run(const std::string& name, unsigned data_words, const Words& address, const std::string& rest,
            const Words& data = {}) {
    return run(assemble(GetParam(), text(name, data_words, address.size(), rest)), address, data);
  }

  Snapshot start_{};
};

TEST_P(ImageTest, LoadsStoresAndUpdatesTexels) {
  EXPECT_EQ(run("image_load_mip", 1, {2, 1, 0}, "dmask:1")[0], bits_of(13));
  EXPECT_EQ(run("image_load", 1, {4, 0}, "dmask:1", {7})[0], 0);
  EXPECT_EQ(run("image_load", 1, {2, 0}, "dmask:1 d16", {0x12340000})[0],
            target_of(GetParam().gpu).has(hsarr::Target::kSramEcc) ? 0x4200 : 0x12344200);
  EXPECT_EQ(run("image_load", 1, {0x10003}, "dmask:1 a16")[0], bits_of(14));
  if (is_rdna()) {
    std::string scattered = text("image_load", 1, 2, "dmask:1");
    replace_all(scattered, address_text(2), "[v14, v12]");
    EXPECT_EQ(run(assemble(GetParam(), scattered), {1, 9, 3})[0], bits_of(14));
  }
  EXPECT_THAT(run("image_get_resinfo", 4, {0}, "dmask:15"), ElementsAre(4, 2, 1, 1));

  run("image_store_pck", 1, {1, 1}, "dmask:1", {40});
  EXPECT_EQ(run("image_atomic_add", 1, {1, 1}, "dmask:1 glc", {2})[0], 40);
  EXPECT_EQ(run("image_atomic_cmpswap", 2, {1, 1}, "dmask:3 glc", {9, 42})[0], 42);
  EXPECT_EQ(run("image_load_pck", 1, {1, 1}, "dmask:1")[0], 9);
  EXPECT_EQ(start_.global[65], 9);
}

TEST_P(ImageTest, SamplesBeyondTheEdge) {
  const Code code = assemble(GetParam(), text("image_sample", 1, 2, "dmask:1"));
  const auto sample = [&](uint32_t edge, bool is_linear, float x, uint32_t border = 0) {
    use_sampler(edge, is_linear, border);
    return std::bit_cast<float>(run(code, {bits_of(x), bits_of(1.5)})[0]);
  };
  EXPECT_EQ(sample(kRepeat, false, -1.5), 13);
  EXPECT_EQ(sample(kMirror, false, -1.5), 12);
  EXPECT_EQ(sample(kMirror, false, 6.5), 12);
  EXPECT_EQ(sample(kClampToEdge, false, 1e30), 14);
  EXPECT_EQ(sample(kBorder, false, 4), 0);
  EXPECT_EQ(sample(kRepeat, true, 0.25), 11.75);
  EXPECT_EQ(sample(kBorder, true, 4, 2), 7.5);
}

// The address of a variant for the place (1.25, 0.75), in the manual's order.
Words sample_address(const std::string& name) {
  const auto has = [&](const std::string& word) { return (name + '_').find('_' + word + '_') != std::string::npos; };
  Words address;
  if (has("o")) address.push_back(1);
  if (has("b")) address.push_back(0);
  if (has("c")) address.push_back(bits_of(has("o") ? 12.5 : 11.5));
  if (has("d") || has("cd")) address.resize(address.size() + (has("g16") ? 2 : 4));
  address.insert(address.end(), {bits_of(1.25), bits_of(0.75)});
  if (has("l") || has("cl")) address.push_back(0);
  return address;
}

TEST_P(ImageTest, EveryVariantOfSamplingFindsItsOperands) {
  std::vector<std::string> names, texts;
  for (const isa::Opcode& opcode : isa::all_opcodes(GetParam().gpu)) {
    const std::string name(opcode.name);
    if (!name.starts_with("image_sample") && (!name.starts_with("image_gather4") || name.ends_with("4h"))) continue;
    names.push_back(name);
    texts.push_back(text(name, name.starts_with("image_sample") ? 1 : 4, sample_address(name).size(), "dmask:1"));
  }
  use_sampler(kClampToEdge, true);
  const std::vector<Code> codes = assemble_each(GetParam(), texts);
  for (size_t i = 0; i < names.size(); ++i) {
    const bool compares = (names[i] + '_').find("_c_") != std::string::npos;
    const float shift = names[i].find("_o") != std::string::npos ? 1 : 0;
    Words expected = {bits_of(compares ? 0.1875F : 4.25F + shift), 0, 0, 0};
    if (names[i].starts_with("image_gather4")) {
      expected = compares ? Words{0, bits_of(1), 0, 0}
                          : Words{bits_of(11 + shift), bits_of(12 + shift), bits_of(2 + shift), bits_of(1 + shift)};
    }
    EXPECT_EQ(run(codes[i], sample_address(names[i])), expected) << texts[i];
  }
}

TEST_P(ImageTest, IgnoresADescriptorOfAnotherKind) {
  start_.s(19).fill(07654);
  run("image_store", 1, {0, 0}, "dmask:1", {7});
  EXPECT_EQ(start_.global[0], bits_of(1));
  EXPECT_EQ(run("image_load", 1, {0, 0}, "dmask:1", {7})[0], 0);
}

TEST_P(ImageTest, StopsAtAnImageWithLevels) {
  start_.s(19).fill(start_.s(19)[0] | 1 << 16);
  EXPECT_THAT([&] { run("image_load", 1, {0, 0}, "dmask:1"); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("stopped at image_load")));
}

INSTANTIATE_TEST_SUITE_P(, ImageTest,
                         testing::Values(Target{Processor::gfx906}, Target{Processor::gfx1030, 32},
                                         Target{Processor::gfx1100}, Target{Processor::gfx1201, 32}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hsarr::test

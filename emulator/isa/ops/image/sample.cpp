// Image instructions that go through a sampler. Images have one level, so biases, gradients and levels choose nothing.

#include <optional>

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/image/image.h"

namespace hsarr::isa {
namespace {

// The texture unit works in fixed point, with this many steps to a texel.
constexpr i64 kSubtexels = 256;
constexpr unsigned kWaveLanes = 64;

// Four scalar registers that say how to filter, and what lies beyond an image's edges.
struct Sampler {
  enum Edge : u8 { kRepeat, kMirror, kClamp, kMirrorOnce, kBorder = 6, kMirrorOnceThenBorder };
  enum Border : u8 { kTransparent, kBlack, kWhite };

  explicit Sampler(const u32* words)
      : comparison(field(words[0], 12, 3)),
        is_unnormalised(field(words[0], 15)),
        truncates(field(words[0], 27)),
        border(field(words[3], 30, 2)) {
    const unsigned magnifying = field(words[2], 20, 2), minifying = field(words[2], 22, 2);
    const unsigned in_depth = field(words[2], 24, 2);
    const bool blends = field(words[0], 29, 2) == 0;
    implemented_if(magnifying == minifying && magnifying <= 1 && blends && border <= kWhite);
    is_linear = {magnifying == 1, magnifying == 1, in_depth == 0 ? magnifying == 1 : in_depth == 2};
    for (unsigned axis = 0; axis < 3; ++axis) {
      edges[axis] = field(words[0], 3 * axis, 3);
      implemented_if(edges[axis] <= kMirrorOnce || edges[axis] >= kBorder);
    }
  }

  // The result is outside the image where the border shows.
  i32 bring_inside(unsigned axis, i64 index, i64 size) const {
    const auto modulo = [](i64 a, i64 b) { return (a % b + b) % b; };
    const unsigned edge = edges[axis];
    if (edge == kRepeat) index = modulo(index, size);
    if (edge == kMirror) index = std::min(modulo(index, 2 * size), modulo(~index, 2 * size));
    if ((edge == kMirrorOnce || edge == kMirrorOnceThenBorder) && index < 0) index = ~index;
    return static_cast<i32>(edge >= kBorder ? std::clamp<i64>(index, -1, size) : std::clamp<i64>(index, 0, size - 1));
  }

  // The comparison has a bit each for less, equal and greater.
  bool passes(f32 reference, f32 depth) const {
    return field(comparison, reference < depth ? 0 : reference == depth ? 1 : 2);
  }

  unsigned comparison;
  bool is_unnormalised;
  bool truncates;
  unsigned border;
  std::array<bool, 3> is_linear{};
  std::array<unsigned, 3> edges{};
};

// The two texels between which a sample lies along one axis, and the weight of the second.
struct Neighbours {
  std::array<i32, 2> indices{};
  f32 weight = 0;
};

class Sampling {
 public:
  Sampling(const Instruction& in, const Gang& wave)
      : in_(in),
        wave_(wave),
        operands_(in, wave),
        image_(in, wave.waves[0]),
        sampler_(&wave.waves[0].scalars[in.sources[2].index]),
        has_offsets_(operands_.is_variant("o")),
        gathers_(operands_.is_variant("gather4")) {
    // The addresses come as: offsets, bias, reference depth, gradients, coordinates.
    unsigned word = unsigned{has_offsets_} + operands_.is_variant("b");
    if (operands_.is_variant("c")) reference_word_ = word++;
    if (operands_.is_variant("d") || operands_.is_variant("cd")) {
      const bool are_halves = is_rdna(in.gpu) ? operands_.is_variant("g16") : operands_.has_short_addresses;
      word += 2 * (are_halves ? (image_.dimensions + 1) / 2 : image_.dimensions);
    }
    wave.for_each_active_lane([&](unsigned lane) { locate(word, lane); });
  }

  void sample() const {
    const bool filters = (sampler_.is_linear[0] || sampler_.is_linear[2]) && !image_.format.is_integer();
    if (!filters) return write(operands_.data, fetch(0));
    std::array<std::array<f64, 4>, kWaveLanes> sums{};
    for (unsigned corner = 0; corner < 1U << image_.dimensions; ++corner) {
      const Texels texels = fetch(corner);
      wave_.for_each_active_lane([&](unsigned lane) {
        const f64 weight = weight_of(corner, lane);
        for (unsigned i = 0; i < 4 && weight != 0; ++i) sums[lane][i] += weight * from_bits<f32>(texels[lane][i]);
      });
    }
    Texels blended;
    for (unsigned lane = 0; lane < wave_.lanes; ++lane) {
      std::ranges::transform(sums[lane], blended[lane].begin(), [](f64 sum) { return to_bits(static_cast<f32>(sum)); });
    }
    write(operands_.data, blended);
  }

  // One colour of each of the four texels, anticlockwise from the lower left.
  void gather() const {
    constexpr std::array kCorners = {0b10U, 0b11U, 0b01U, 0b00U};
    const unsigned colour = std::countr_zero(operands_.data.colours) % 4;
    Texels gathered;
    for (unsigned i = 0; i < 4; ++i) {
      const Texels texels = fetch(kCorners[i]);
      wave_.for_each_active_lane([&](unsigned lane) { gathered[lane][i] = texels[lane][colour]; });
    }
    write({operands_.data.first, 0b1111, operands_.data.are_halves}, gathered);
  }

 private:
  using Texels = std::array<Texel, kWaveLanes>;

  void locate(unsigned first_word, unsigned lane) {
    const auto coordinate = [&](unsigned index) -> f64 {
      const u32 bits = operands_.coordinate(first_word, index, lane);
      return operands_.has_short_addresses ? from_half(bits) : from_bits<f32>(bits);
    };
    for (unsigned axis = 0; axis < image_.dimensions; ++axis) {
      const i32 offset = has_offsets_ ? signed_field(operands_.address_word(0, lane), 8 * axis, 6) : 0;
      neighbours_[lane][axis] = neighbours_of(axis, coordinate(axis), offset);
    }
    if (image_.is_array && operands_.has_layer) {
      const u32 layer = to_integer<u32>(std::nearbyint(coordinate(image_.dimensions)));
      neighbours_[lane][2].indices[0] = static_cast<i32>(std::min(layer, image_.size[2] - 1));
    }
  }

  Neighbours neighbours_of(unsigned axis, f64 coordinate, i32 offset) const {
    const bool is_linear = gathers_ || (sampler_.is_linear[axis] && !image_.format.is_integer());
    const u32 size = image_.size[axis];
    const f64 scaled = coordinate * kSubtexels * (sampler_.is_unnormalised || operands_.is_unnormalised ? 1 : size);
    const f64 rounded = sampler_.truncates && !is_linear ? std::floor(scaled) : std::nearbyint(scaled);
    const i64 fixed = to_integer<i64>(std::clamp(rounded, -0x1p62, 0x1p62)) - (is_linear ? kSubtexels / 2 : 0);
    const i64 fraction = fixed & (kSubtexels - 1), index = (fixed - fraction) / kSubtexels + offset;
    return {{sampler_.bring_inside(axis, index, size), sampler_.bring_inside(axis, index + 1, size)},
            is_linear ? static_cast<f32>(fraction) / kSubtexels : 0};
  }

  // A corner has a bit for each axis, which picks one of its two neighbours.
  f64 weight_of(unsigned corner, unsigned lane) const {
    f64 weight = 1;
    for (unsigned axis = 0; axis < image_.dimensions; ++axis) {
      weight *= field(corner, axis) ? neighbours_[lane][axis].weight : 1 - neighbours_[lane][axis].weight;
    }
    return weight;
  }

  Texels fetch(unsigned corner) const {
    Addresses addresses;
    for (unsigned lane = 0; lane < wave_.lanes; ++lane) {
      const auto index = [&](unsigned axis) { return neighbours_[lane][axis].indices[field(corner, axis)]; };
      addresses.set(lane, image_.address_of({index(0), index(1), index(2)}));
    }
    Rows<4> packed;
    load(wave_, addresses.of(wave_), route_anywhere(in_), {image_.format.bytes()}, packed[0]);
    Texels texels;
    wave_.for_each_active_lane([&](unsigned lane) {
      Texel& texel = texels[lane] = image_.format.unpack(packed[0] + lane);
      if (addresses[lane] == kNowhere && sampler_.border != Sampler::kTransparent) {
        std::fill(texel.begin() + (sampler_.border == Sampler::kBlack ? 3 : 0), texel.end(), image_.format.one());
      }
      if (!reference_word_) return;
      const f32 reference = from_bits<f32>(operands_.address_word(*reference_word_, lane));
      texel.fill(sampler_.passes(reference, from_bits<f32>(texel[0])) ? to_bits(1.0F) : 0);
    });
    return texels;
  }

  void write(const TexelRegisters& registers, const Texels& texels) const {
    wave_.for_each_active_lane([&](unsigned lane) { registers.write(wave_, lane, image_.format, texels[lane]); });
  }

  const Instruction& in_;
  const Gang& wave_;
  const ImageOperands operands_;
  const Image image_;
  const Sampler sampler_;
  const bool has_offsets_, gathers_;
  std::optional<unsigned> reference_word_;
  std::array<std::array<Neighbours, 3>, kWaveLanes> neighbours_{};
};

void sample_image(const Instruction& in, const Gang& wave) { Sampling(in, wave).sample(); }
void gather_texels(const Instruction& in, const Gang& wave) { Sampling(in, wave).gather(); }

}  // namespace

void add_sampling_operations(SemanticsTable& table) {
  for (const std::string compares : {"", "_c"}) {
    for (const char* level : {"", "_cl", "_l", "_lz", "_b", "_b_cl", "_d", "_d_cl", "_cd", "_cd_cl"}) {
      const std::string variant = compares + level;
      table.add("image_sample* image_sample*_o image_sample*_g16 image_sample*_o_g16", variant,
                {wave_by_wave<sample_image>, kApproximate});
      table.add("image_gather4* image_gather4*_o", variant, {wave_by_wave<gather_texels>});
    }
  }
}

}  // namespace hsarr::isa

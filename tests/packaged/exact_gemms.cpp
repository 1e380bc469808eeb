// exact_gemms LIBRARY OTHER_KERNELS [TYPE...]: multiplies matrices of small integers with the rocBLAS at LIBRARY, and
// compares every element with the CPU's. Each product is made by the kernel that rocBLAS chooses, and by up to
// OTHER_KERNELS of those that it could have chosen. Debian 12 has no rocBLAS, so what is needed of it is declared here.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Number = std::complex<double>;
using Bytes = std::vector<std::byte>;

// rocblas_datatype and rocblas_operation.
enum class Element { f16 = 150, f32, f64, c32 = 154, c64, i8 = 160, i32 = 162, bf16 = 168 };
enum class Transpose { none = 111, plain, conjugate };

struct GemmType {
  std::string name;
  Element input, output, compute;
};

const std::vector<GemmType> kTypes = {
    {"f16", Element::f16, Element::f16, Element::f16},    {"f16_f32", Element::f16, Element::f16, Element::f32},
    {"bf16", Element::bf16, Element::bf16, Element::f32}, {"i8", Element::i8, Element::i32, Element::i32},
    {"f32", Element::f32, Element::f32, Element::f32},    {"f64", Element::f64, Element::f64, Element::f64},
    {"c32", Element::c32, Element::c32, Element::c32},    {"c64", Element::c64, Element::c64, Element::c64},
};

struct GemmSize {
  int m, n, k;
};

// No tile divides them, though some kernels need multiples of eight. Results stay small enough even for a bfloat.
constexpr std::array<GemmSize, 6> kSizes = {
    {{1, 7, 3}, {33, 17, 9}, {65, 63, 31}, {130, 35, 68}, {70, 258, 20}, {72, 40, 88}}};

bool is_complex(Element element) { return element == Element::c32 || element == Element::c64; }

uint16_t half_of_integer(double value) {
  const uint32_t bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return value == 0 ? 0 : (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10));
}

Bytes encode(Element element, const std::vector<Number>& numbers) {
  Bytes bytes;
  const auto append = [&](auto value) {
    const auto raw = std::bit_cast<std::array<std::byte, sizeof value>>(value);
    bytes.insert(bytes.end(), raw.begin(), raw.end());
  };
  for (const Number number : numbers) {
    const double real = number.real();
    // clang-format off
    switch (element) {
      case Element::f16: append(half_of_integer(real)); break;
      case Element::bf16: append(static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(real)) >> 16)); break;
      case Element::i8: append(static_cast<int8_t>(real)); break;
      case Element::i32: append(static_cast<int32_t>(real)); break;
      case Element::f32: append(static_cast<float>(real)); break;
      case Element::f64: append(real); break;
      case Element::c32: append(std::complex<float>(number)); break;
      case Element::c64: append(number); break;
    }
    // clang-format on
  }
  return bytes;
}

// gfx11's sums of narrow floats are exact only if all terms have one sign.
bool may_be_negative(Element element) {
  return !std::getenv("GEMMS_ON_GFX11") || (element != Element::f16 && element != Element::bf16);
}

// Column by column, with a gap behind each that a GEMM must neither use nor change.
struct Matrix {
  static constexpr int kGap = 3;
  static constexpr double kInGap = 100;

  // `rows` and `columns` are those after the transposition.
  Matrix(Transpose transpose, int rows, int columns, Element element, std::mt19937& random) : transpose(transpose) {
    if (transpose != Transpose::none) std::swap(rows, columns);
    pitch = rows + kGap;
    const auto small = [&] {
      return may_be_negative(element) ? static_cast<double>(random() % 5) - 2 : static_cast<double>(random() % 2);
    };
    for (int i = 0; i < pitch * columns; ++i) {
      numbers.push_back(i % pitch < rows ? Number{small(), is_complex(element) ? small() : 0} : kInGap);
    }
  }

  Number at(int row, int column) const {
    if (transpose != Transpose::none) std::swap(row, column);
    const Number number = numbers[column * pitch + row];
    return transpose == Transpose::conjugate ? std::conj(number) : number;
  }

  Transpose transpose;
  int pitch;
  std::vector<Number> numbers;
};

// C = alpha A B + beta C.
struct Gemm {
  Gemm(const GemmType& type, Transpose for_a, Transpose for_b, GemmSize size, std::mt19937& random)
      : type(type),
        for_a(for_a),
        for_b(for_b),
        size(size),
        a(for_a, size.m, size.k, type.input, random),
        b(for_b, size.k, size.n, type.input, random),
        c(Transpose::none, size.m, size.n, type.output, random),
        beta(random() % 2 == 0 ? 0 : 3) {}

  Bytes on_cpu() const {
    std::vector<Number> result = c.numbers;
    for (int column = 0; column < size.n; ++column) {
      for (int row = 0; row < size.m; ++row) {
        Number sum = 0;
        for (int i = 0; i < size.k; ++i) sum += a.at(row, i) * b.at(i, column);
        result[column * c.pitch + row] = alpha * sum + beta * c.at(row, column) + Number{};
      }
    }
    return encode(type.output, result);
  }

  GemmType type;
  Transpose for_a, for_b;
  GemmSize size;
  Matrix a, b, c;
  Number alpha = 2, beta;  // With these, an exact zero has no sign. A beta of zero takes another way through a kernel.
};

std::ostream& operator<<(std::ostream& stream, const Gemm& gemm) {
  const auto letter = [](Transpose which) {
    return "NTC"[static_cast<int>(which) - static_cast<int>(Transpose::none)];
  };
  return stream << gemm.type.name << ' ' << letter(gemm.for_a) << letter(gemm.for_b) << ' ' << gemm.size.m << 'x'
                << gemm.size.n << 'x' << gemm.size.k;
}

class RocBlas {
 public:
  static constexpr int kBestKernel = 0;

  explicit RocBlas(const char* path) : library_(dlopen(path, RTLD_NOW)) {
    if (!library_) throw std::runtime_error(dlerror());
    call("rocblas_create_handle", &handle_);
  }

  Bytes run(const Gemm& gemm, int kernel) const {
    return call_with(gemm, "rocblas_gemm_ex", kernel == kBestKernel ? kStandard : kByIndex, kernel, kNoFlags);
  }

  std::vector<int> kernels_for(const Gemm& gemm) const {
    std::vector<int> kernels(1 << 16);
    int count = static_cast<int>(kernels.size());
    call_with(gemm, "rocblas_gemm_ex_get_solutions", kByIndex, kNoFlags, kernels.data(), &count);
    kernels.resize(count);
    return kernels;
  }

 private:
  static constexpr int kStandard = 0, kByIndex = 1, kNoFlags = 0;

  template <typename... Parameters>
  void call(const std::string& name, Parameters... arguments) const {
    const auto function = reinterpret_cast<int (*)(Parameters...)>(dlsym(library_, name.c_str()));
    if (!function) throw std::runtime_error(dlerror());
    if (const int status = function(arguments...)) throw std::runtime_error(name + " gave " + std::to_string(status));
  }

  // Passes the arguments that describe a GEMM, and then the rest. Gives what C then holds.
  Bytes call_with(const Gemm& gemm, const std::string& name, auto... rest) const {
    const GemmType& type = gemm.type;
    Bytes result = encode(type.output, gemm.c.numbers);
    void* const a = upload(encode(type.input, gemm.a.numbers));
    void* const b = upload(encode(type.input, gemm.b.numbers));
    void* const c = upload(result);
    call(name, handle_, gemm.for_a, gemm.for_b, gemm.size.m, gemm.size.n, gemm.size.k,
         encode(type.compute, {gemm.alpha}).data(), a, type.input, gemm.a.pitch, b, type.input, gemm.b.pitch,
         encode(type.compute, {gemm.beta}).data(), c, type.output, gemm.c.pitch, c, type.output, gemm.c.pitch,
         type.compute, rest...);
    call("hipMemcpyDtoH", result.data(), c, result.size());
    for (void* const memory : {a, b, c}) call("hipFree", memory);
    return result;
  }

  void* upload(const Bytes& bytes) const {
    void* memory = nullptr;
    call("hipMalloc", &memory, bytes.size());
    call("hipMemcpyHtoD", memory, bytes.data(), bytes.size());
    return memory;
  }

  void* library_;
  void* handle_ = nullptr;
};

std::vector<Gemm> gemms_of(const GemmType& type, std::mt19937& random) {
  std::vector transposes = {Transpose::none, Transpose::plain};
  if (is_complex(type.input)) transposes.push_back(Transpose::conjugate);
  std::vector<Gemm> gemms;
  for (const Transpose for_a : transposes) {
    for (const Transpose for_b : transposes) {
      for (const GemmSize size : kSizes) gemms.emplace_back(type, for_a, for_b, size, random);
    }
  }
  return gemms;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: exact_gemms LIBRARY OTHER_KERNELS [TYPE...]");
  const RocBlas rocblas(argv[1]);
  const int other_kernels = std::stoi(argv[2]);
  const std::vector<std::string> chosen(argv + 3, argv + argc);
  std::mt19937 random(1);
  int count = 0, wrong = 0;
  for (const GemmType& type : kTypes) {
    if (!chosen.empty() && std::ranges::count(chosen, type.name) == 0) continue;
    for (const Gemm& gemm : gemms_of(type, random)) {
      std::vector kernels = {RocBlas::kBestKernel};
      if (other_kernels > 0) {
        std::ranges::sample(rocblas.kernels_for(gemm), std::back_inserter(kernels), other_kernels, random);
      }
      const Bytes expected = gemm.on_cpu();
      for (const int kernel : kernels) {
        ++count;
        if (rocblas.run(gemm, kernel) == expected) continue;
        ++wrong;
        std::cout << "wrong: " << gemm << ", by kernel " << kernel << '\n';
      }
    }
  }
  std::cout << count - wrong << " of " << count << " GEMMs are exact\n";
  return wrong != 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}

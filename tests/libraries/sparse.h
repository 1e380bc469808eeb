#pragma once

// Dense matrices as the reference for rocSPARSE, and their sparse forms.

#include <rocsparse/rocsparse.h>

#include <complex>
#include <tuple>

#include "tests/libraries/shared.h"

// Calls the routine for the element type T.
#define SPARSE(name, ...)                                                                                       \
  FINISH(call(std::get<kTypeIndex<T>>(                                                                          \
                  std::make_tuple(rocsparse_s##name, rocsparse_d##name, rocsparse_c##name, rocsparse_z##name)), \
              __VA_ARGS__))

namespace hsarr::programs {

template <typename T>
constexpr bool kIsComplex = !std::is_floating_point_v<T>;
template <typename T>
constexpr bool kIsDouble = sizeof(std::abs(T{})) == sizeof(double);
template <typename T>
constexpr int kTypeIndex = (kIsComplex<T> ? 2 : 0) + (kIsDouble<T> ? 1 : 0);

template <typename Parameter, typename T>
Parameter pass(const Shared<T>& array) {
  return reinterpret_cast<Parameter>(array.begin());
}

template <typename Parameter, typename T>
Parameter pass(const T& value) {
  return value;
}

template <typename Handle>
Handle created(rocsparse_status (*create)(Handle*)) {
  Handle handle = nullptr;
  FINISH(create(&handle));
  return handle;
}

inline rocsparse_handle sparse_handle() {
  static rocsparse_handle handle = created(rocsparse_create_handle);
  return handle;
}

template <typename... Parameters>
rocsparse_status call(rocsparse_status (*routine)(rocsparse_handle, Parameters...), const auto&... values) {
  return routine(sparse_handle(), pass<Parameters>(values)...);
}

// Never zero. Sums and products of these are exact.
template <typename T>
T random_value() {
  const auto part = [] { return static_cast<float>(random_below(8)) / 4 - 0.875F; };
  if constexpr (kIsComplex<T>) {
    return {part(), part()};
  } else {
    return part();
  }
}

// Column by column.
template <typename T>
struct Dense {
  int rows, columns;
  Shared<T> values{static_cast<size_t>(rows * columns)};

  T& at(int row, int column) const { return values[column * rows + row]; }

  static Dense generate(int rows, int columns, auto value_at) {
    Dense matrix{rows, columns};
    for (int i = 0; i < rows * columns; ++i) matrix.values[i] = value_at(i % rows, i / rows);
    return matrix;
  }

  static Dense random(int rows, int columns, unsigned percent = 100) {
    return generate(rows, columns, [&](int, int) { return random_below(100) < percent ? random_value<T>() : T{}; });
  }

  Dense transposed() const {
    return generate(columns, rows, [&](int i, int j) { return at(j, i); });
  }

  Dense operator*(const Dense& other) const {
    Dense product{rows, other.columns};
    for (int i = 0; i < rows * columns; ++i) {
      if (values[i] == T{}) continue;
      for (int j = 0; j < other.columns; ++j) product.at(i % rows, j) += values[i] * other.at(i / rows, j);
    }
    return product;
  }

  Dense operator+(const Dense& other) const {
    return generate(rows, columns, [&](int i, int j) { return at(i, j) + other.at(i, j); });
  }

  Dense operator*(const Shared<T>& factor) const {
    return generate(rows, columns, [&](int i, int j) { return at(i, j) * factor[0]; });
  }

  bool is_close_to(const Dense& other) const {
    const auto is_close = [](T a, T b) { return std::abs(a - b) <= (kIsDouble<T> ? 1e-11 : 1e-3); };
    return std::equal(values.begin(), values.end(), other.values.begin(), other.values.end(), is_close);
  }
};

// Compressed rows of square blocks, each of them row by row. With blocks of 1, that is CSR.
template <typename T>
struct Sparse {
  int rows, columns, block, count;  // Counted in blocks.
  Shared<int> starts{rows + 1U}, indices{static_cast<size_t>(count)};
  Shared<T> values{static_cast<size_t>(count * block * block)};

  static Sparse of(const Dense<T>& dense, int block = 1) {
    std::vector<int> starts = {0}, indices;
    std::vector<T> values, part(block * block);
    for (int row = 0; row < dense.rows; row += block) {
      for (int column = 0; column < dense.columns; column += block) {
        for (int i = 0; i < block * block; ++i) part[i] = dense.at(row + i / block, column + i % block);
        if (std::ranges::count(part, T{}) == block * block) continue;
        indices.push_back(column / block);
        values.insert(values.end(), part.begin(), part.end());
      }
      starts.push_back(static_cast<int>(indices.size()));
    }
    return {dense.rows / block, dense.columns / block, block,         starts.back(),
            Shared(starts),     Shared(indices),       Shared(values)};
  }

  Dense<T> dense() const {
    Dense<T> matrix{rows * block, columns * block};
    for (int row = 0; row < rows; ++row) {
      for (int i = starts[row] * block * block; i < starts[row + 1] * block * block; ++i) {
        matrix.at(row * block + i / block % block, indices[i / block / block] * block + i % block) = values[i];
      }
    }
    return matrix;
  }
};

}  // namespace hsarr::programs

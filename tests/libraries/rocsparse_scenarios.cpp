// rocSPARSE's precompiled routines, for all four element types, against loops over dense matrices.
// Sizes, densities and block widths are chosen to reach its different kernels.
#include "tests/libraries/sparse.h"

#define FOR_EACH_TYPE(name)               \
  template <typename T>                   \
  void check_##name();                    \
  SCENARIO(name) {                        \
    check_##name<float>();                \
    check_##name<double>();               \
    check_##name<std::complex<float>>();  \
    check_##name<std::complex<double>>(); \
  }                                       \
  template <typename T>                   \
  void check_##name()

#define ARRAYS(sparse) (sparse).values, (sparse).starts, (sparse).indices

namespace hsarr::programs {
namespace {

constexpr auto kAsIs = rocsparse_operation_none, kTransposed = rocsparse_operation_transpose;
constexpr auto kFromZero = rocsparse_index_base_zero;
constexpr auto kByRow = rocsparse_direction_row;
constexpr auto kAnalyse = rocsparse_analysis_policy_force;
constexpr auto kSolve = rocsparse_solve_policy_auto;

rocsparse_mat_descr plain() {
  static rocsparse_mat_descr description = created(rocsparse_create_mat_descr);
  return description;
}

rocsparse_mat_info fresh_info() { return created(rocsparse_create_mat_info); }

// More than any routine asks for at these sizes.
const Shared<char>& workspace() {
  static const auto& bytes = *new Shared<char>(16 << 20);
  return bytes;
}

// Checks a routine that computes C = alpha A B + beta C.
template <typename T>
void check_product(const Dense<T>& a, int columns, auto multiply) {
  const auto b = Dense<T>::random(a.columns, columns), c = Dense<T>::random(a.rows, columns);
  const Shared<T> alpha = Dense<T>::random(1, 1).values, beta = Dense<T>::random(1, 1).values;
  const Dense<T> expected = a * b * alpha + c * beta;
  multiply(alpha, b, beta, c.values);
  REQUIRE(c.is_close_to(expected));
}

// With a heavy diagonal, so that solving it is stable. `keeps` says which other places have values.
template <typename T>
Dense<T> solvable(int size, auto keeps) {
  return Dense<T>::generate(size, size, [&](int i, int j) {
    return i == j ? T(16) : keeps(i, j) ? random_value<T>() : T{};
  });
}

FOR_EACH_TYPE(vectors) {
  const auto x = Dense<T>::random(1, 3000, 30), y = Dense<T>::random(3000, 1);
  const auto s = Sparse<T>::of(x);
  const Dense<T> dot{1, 1}, scattered{1, 3000};
  SPARSE(doti, s.count, s.values, s.indices, y.values, dot.values, kFromZero);
  REQUIRE(dot.is_close_to(x * y));
  const Dense<T> sum = x.transposed() * dot.values + y;
  SPARSE(axpyi, s.count, dot.values, s.values, s.indices, y.values, kFromZero);
  REQUIRE(y.is_close_to(sum));
  SPARSE(sctr, s.count, s.values, s.indices, scattered.values, kFromZero);
  REQUIRE(scattered.is_close_to(x));
  SPARSE(gthr, s.count, y.values, s.values, s.indices, kFromZero);
  for (int i = 0; i < s.count; ++i) REQUIRE(s.values[i] == y.values[s.indices[i]]);
}

FOR_EACH_TYPE(matrix_times_vector) {
  constexpr int kRows = 150, kColumns = 210;
  for (const unsigned percent : {1, 3, 6, 12, 25, 90}) {
    const auto a = Dense<T>::random(kRows, kColumns, percent);
    const auto s = Sparse<T>::of(a);
    rocsparse_mat_info adaptive = fresh_info();
    SPARSE(csrmv_analysis, kAsIs, kRows, kColumns, s.count, plain(), ARRAYS(s), adaptive);
    for (rocsparse_mat_info info : {rocsparse_mat_info{}, adaptive}) {
      check_product(a, 1, [&](auto& alpha, auto& x, auto& beta, auto& y) {
        SPARSE(csrmv, kAsIs, kRows, kColumns, s.count, alpha, plain(), ARRAYS(s), info, x.values, beta, y);
      });
    }
    check_product(a.transposed(), 1, [&](auto& alpha, auto& x, auto& beta, auto& y) {
      SPARSE(csrmv, kTransposed, kRows, kColumns, s.count, alpha, plain(), ARRAYS(s), nullptr, x.values, beta, y);
    });
    const Shared<int> rows(s.count);
    FINISH(call(rocsparse_csr2coo, s.starts, s.count, kRows, rows, kFromZero));
    check_product(a, 1, [&](auto& alpha, auto& x, auto& beta, auto& y) {
      SPARSE(coomv, kAsIs, kRows, kColumns, s.count, alpha, plain(), s.values, rows, s.indices, x.values, beta, y);
    });
    rocsparse_hyb_mat hybrid = created(rocsparse_create_hyb_mat);
    SPARSE(csr2hyb, kRows, kColumns, plain(), ARRAYS(s), hybrid, 0, rocsparse_hyb_partition_auto);
    check_product(a, 1, [&](auto& alpha, auto& x, auto& beta, auto& y) {
      SPARSE(hybmv, kAsIs, alpha, plain(), hybrid, x.values, beta, y);
    });
  }
}

FOR_EACH_TYPE(block_products) {
  for (const int block : {2, 3, 4, 5, 8, 16, 17, 33}) {
    const auto a = Dense<T>::random(5 * block, 7 * block, 10);
    const auto s = Sparse<T>::of(a, block);
    check_product(a, 1, [&](auto& alpha, auto& x, auto& beta, auto& y) {
      SPARSE(bsrmv, kByRow, kAsIs, s.rows, s.columns, s.count, alpha, plain(), ARRAYS(s), block, x.values, beta, y);
    });
    check_product(a, 9, [&](auto& alpha, auto& b, auto& beta, auto& c) {
      SPARSE(bsrmm, kByRow, kAsIs, kAsIs, s.rows, b.columns, s.columns, s.count, alpha, plain(), ARRAYS(s), block,
             b.values, b.rows, beta, c, a.rows);
    });
  }
}

FOR_EACH_TYPE(matrix_times_matrix) {
  for (const unsigned percent : {2, 20, 80}) {
    const auto a = Dense<T>::random(70, 90, percent), other = Dense<T>::random(90, 110, percent);
    const auto s = Sparse<T>::of(a), t = Sparse<T>::of(other);
    check_product(a, 37, [&](auto& alpha, auto& b, auto& beta, auto& c) {
      SPARSE(csrmm, kAsIs, kAsIs, 70, 37, 90, s.count, alpha, plain(), ARRAYS(s), b.values, 90, beta, c, 70);
    });
    check_product(a, 37, [&](auto& alpha, auto& b, auto& beta, auto& c) {
      SPARSE(csrmm, kAsIs, kTransposed, 70, 37, 90, s.count, alpha, plain(), ARRAYS(s), b.transposed().values, 37, beta,
             c, 70);
    });

    const Shared<T> alpha = Dense<T>::random(1, 1).values;
    Sparse<T> product{70, 110, 1, 70 * 110};
    rocsparse_mat_info info = fresh_info();
    size_t bytes = 0;
    SPARSE(csrgemm_buffer_size, kAsIs, kAsIs, 70, 110, 90, alpha, plain(), s.count, s.starts, s.indices, plain(),
           t.count, t.starts, t.indices, nullptr, nullptr, 0, nullptr, nullptr, info, &bytes);
    FINISH(call(rocsparse_csrgemm_nnz, kAsIs, kAsIs, 70, 110, 90, plain(), s.count, s.starts, s.indices, plain(),
                t.count, t.starts, t.indices, nullptr, 0, nullptr, nullptr, plain(), product.starts, &product.count,
                info, workspace()));
    SPARSE(csrgemm, kAsIs, kAsIs, 70, 110, 90, alpha, plain(), s.count, ARRAYS(s), plain(), t.count, ARRAYS(t), nullptr,
           nullptr, 0, nullptr, nullptr, nullptr, plain(), ARRAYS(product), info, workspace());
    REQUIRE(product.dense().is_close_to(a * other * alpha));
  }
}

FOR_EACH_TYPE(matrix_sum) {
  const auto a = Dense<T>::random(70, 200, 10), b = Dense<T>::random(70, 200, 30);
  const auto s = Sparse<T>::of(a), t = Sparse<T>::of(b);
  const Shared<T> alpha = Dense<T>::random(1, 1).values, beta = Dense<T>::random(1, 1).values;
  Sparse<T> sum{70, 200, 1, s.count + t.count};
  FINISH(call(rocsparse_csrgeam_nnz, 70, 200, plain(), s.count, s.starts, s.indices, plain(), t.count, t.starts,
              t.indices, plain(), sum.starts, &sum.count));
  SPARSE(csrgeam, 70, 200, alpha, plain(), s.count, ARRAYS(s), beta, plain(), t.count, ARRAYS(t), plain(), ARRAYS(sum));
  REQUIRE(sum.dense().is_close_to(a * alpha + b * beta));
}

// Each wave spins until those with the rows that it needs have finished.
FOR_EACH_TYPE(triangular_solves) {
  constexpr int kSize = 240;
  const auto a = solvable<T>(kSize, [](int i, int j) { return j < i && random_below(20) == 0; });
  const auto b = Dense<T>::random(kSize, 1), many = Dense<T>::random(kSize, 5);
  const Shared<T> one(std::vector<T>{1});
  const auto s = Sparse<T>::of(a);
  for (const auto operation : {kAsIs, kTransposed}) {
    const Dense<T> x{kSize, 1};
    rocsparse_mat_info info = fresh_info();
    SPARSE(csrsv_analysis, operation, kSize, s.count, plain(), ARRAYS(s), info, kAnalyse, kSolve, workspace());
    SPARSE(csrsv_solve, operation, kSize, s.count, one, plain(), ARRAYS(s), info, b.values, x.values, kSolve,
           workspace());
    REQUIRE(((operation == kAsIs ? a : a.transposed()) * x).is_close_to(b));
  }
  for (const int block : {2, 5, 12}) {
    const auto t = Sparse<T>::of(a, block);
    const Dense<T> x{kSize, 1};
    rocsparse_mat_info info = fresh_info();
    SPARSE(bsrsv_analysis, kByRow, kAsIs, t.rows, t.count, plain(), ARRAYS(t), block, info, kAnalyse, kSolve,
           workspace());
    SPARSE(bsrsv_solve, kByRow, kAsIs, t.rows, t.count, one, plain(), ARRAYS(t), block, info, b.values, x.values,
           kSolve, workspace());
    REQUIRE((a * x).is_close_to(b));
  }
  const Dense<T> x = many * one;
  rocsparse_mat_info info = fresh_info();
  SPARSE(csrsm_analysis, kAsIs, kAsIs, kSize, 5, s.count, one, plain(), ARRAYS(s), x.values, kSize, info, kAnalyse,
         kSolve, workspace());
  SPARSE(csrsm_solve, kAsIs, kAsIs, kSize, 5, s.count, one, plain(), ARRAYS(s), x.values, kSize, info, kSolve,
         workspace());
  REQUIRE((a * x).is_close_to(many));
}

// The factors of a band matrix stay within the band, so the incomplete ones are complete.
FOR_EACH_TYPE(factorisations) {
  constexpr int kSize = 120;
  const auto a = solvable<T>(kSize, [](int i, int j) { return std::abs(i - j) < 6; });
  const auto lower = [](const Dense<T>& m, bool has_unit_diagonal) {
    return Dense<T>::generate(kSize, kSize, [&](int i, int j) {
      return i == j && has_unit_diagonal ? T(1) : j <= i ? m.at(i, j) : T{};
    });
  };
  const auto symmetric = Dense<T>::generate(
      kSize, kSize, [&](int i, int j) { return T(std::real(a.at(std::min(i, j), std::max(i, j)))); });
  for (const int block : {1, 2, 8, 20, 40}) {
    const auto s = Sparse<T>::of(a, block), t = Sparse<T>::of(symmetric, block);
    rocsparse_mat_info lu = fresh_info(), cholesky = fresh_info();
    if (block == 1) {
      SPARSE(csrilu0_analysis, kSize, s.count, plain(), ARRAYS(s), lu, kAnalyse, kSolve, workspace());
      SPARSE(csrilu0, kSize, s.count, plain(), ARRAYS(s), lu, kSolve, workspace());
      SPARSE(csric0_analysis, kSize, t.count, plain(), ARRAYS(t), cholesky, kAnalyse, kSolve, workspace());
      SPARSE(csric0, kSize, t.count, plain(), ARRAYS(t), cholesky, kSolve, workspace());
    } else {
      SPARSE(bsrilu0_analysis, kByRow, s.rows, s.count, plain(), ARRAYS(s), block, lu, kAnalyse, kSolve, workspace());
      SPARSE(bsrilu0, kByRow, s.rows, s.count, plain(), ARRAYS(s), block, lu, kSolve, workspace());
      SPARSE(bsric0_analysis, kByRow, t.rows, t.count, plain(), ARRAYS(t), block, cholesky, kAnalyse, kSolve,
             workspace());
      SPARSE(bsric0, kByRow, t.rows, t.count, plain(), ARRAYS(t), block, cholesky, kSolve, workspace());
    }
    REQUIRE((lower(s.dense(), true) * lower(s.dense().transposed(), false).transposed()).is_close_to(a));
    const Dense<T> root = lower(t.dense(), false);
    REQUIRE((root * root.transposed()).is_close_to(symmetric));
  }
}

FOR_EACH_TYPE(tridiagonal_solves) {
  for (const int size : {30, 64, 600}) {
    const auto a = solvable<T>(size, [](int i, int j) { return std::abs(i - j) == 1; });
    const auto diagonal = [&](int shift) {
      return Dense<T>::generate(size, 1, [&](int i, int) { return a.at(i, (i + shift + size) % size); }).values;
    };
    const auto b = Dense<T>::random(size, 3), x = b + Dense<T>{size, 3}, y = b + Dense<T>{size, 3};
    SPARSE(gtsv, size, 3, diagonal(-1), diagonal(0), diagonal(1), x.values, size, workspace());
    REQUIRE((a * x).is_close_to(b));
    SPARSE(gtsv_no_pivot, size, 3, diagonal(-1), diagonal(0), diagonal(1), y.values, size, workspace());
    REQUIRE((a * y).is_close_to(b));
  }
}

FOR_EACH_TYPE(conversions) {
  constexpr int kRows = 120, kColumns = 240;
  const auto a = Dense<T>::random(kRows, kColumns, 15);
  const Shared<int> per_row(kRows);
  int count = 0;
  SPARSE(nnz, kByRow, kRows, kColumns, plain(), a.values, kRows, per_row, &count);
  const Sparse<T> s{kRows, kColumns, 1, count}, t{kColumns, kRows, 1, count};
  SPARSE(dense2csr, kRows, kColumns, plain(), a.values, kRows, per_row, ARRAYS(s));
  REQUIRE(s.dense().is_close_to(a));
  SPARSE(csr2csc, kRows, kColumns, count, ARRAYS(s), t.values, t.indices, t.starts, rocsparse_action_numeric, kFromZero,
         workspace());
  REQUIRE(t.dense().is_close_to(a.transposed()));
  const Dense<T> back{kRows, kColumns};
  SPARSE(csc2dense, kRows, kColumns, plain(), ARRAYS(t), back.values, kRows);
  REQUIRE(back.is_close_to(a));
  for (const int block : {2, 3, 8, 15, 24, 40}) {
    Sparse<T> blocks{kRows / block, kColumns / block, block, kRows * kColumns / block / block};
    FINISH(call(rocsparse_csr2bsr_nnz, kByRow, kRows, kColumns, plain(), s.starts, s.indices, block, plain(),
                blocks.starts, &blocks.count));
    SPARSE(csr2bsr, kByRow, kRows, kColumns, plain(), ARRAYS(s), block, plain(), ARRAYS(blocks));
    REQUIRE(blocks.dense().is_close_to(a));
    const Sparse<T> singles{kRows, kColumns, 1, blocks.count * block * block};
    SPARSE(bsr2csr, kByRow, blocks.rows, blocks.columns, plain(), ARRAYS(blocks), block, plain(), ARRAYS(singles));
    REQUIRE(singles.dense().is_close_to(a));
  }
}

SCENARIO(sorting) {
  for (const unsigned percent : {5, 30, 90}) {
    const auto s = Sparse<float>::of(Dense<float>::random(50, 400, percent));
    const std::vector<int> sorted = s.indices.values();
    for (int row = 0; row < s.rows; ++row) std::reverse(&s.indices[s.starts[row]], &s.indices[s.starts[row + 1]]);
    FINISH(call(rocsparse_csrsort, s.rows, s.columns, s.count, plain(), s.starts, s.indices, nullptr, workspace()));
    REQUIRE(s.indices.values() == sorted);
    const Shared<int> rows(s.count);
    FINISH(call(rocsparse_csr2coo, s.starts, s.count, s.rows, rows, kFromZero));
    FINISH(call(rocsparse_coosort_by_column, s.rows, s.columns, s.count, rows, s.indices, nullptr, workspace()));
    REQUIRE(std::ranges::is_sorted(s.indices));
    FINISH(call(rocsparse_coosort_by_row, s.rows, s.columns, s.count, rows, s.indices, nullptr, workspace()));
    REQUIRE(s.indices.values() == sorted);
  }
}

}  // namespace
}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }

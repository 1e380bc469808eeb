// OpenMP offload, whose runtime uses HSA with no HIP in between: mapped arrays, a global, a reduction and a task.
#include <cstdio>
#include <vector>

#pragma omp declare target
long scale = 0;
#pragma omp end declare target

int main() {
  constexpr long kCount = 20'000;
  std::vector<long> inputs(kCount), outputs(kCount, 1);
  long expected = 0;
  for (long i = 0; i < kCount; ++i) {
    inputs[i] = i % 17;
    expected += 1 + (1 + 2 + 3) * inputs[i];
  }

  const long* in = inputs.data();
  long* out = outputs.data();
  long sum = 0;
#pragma omp target data map(to : in[ : kCount]) map(tofrom : out[ : kCount])
  {
    for (scale = 1; scale <= 3; ++scale) {
#pragma omp target update to(scale)
#pragma omp target teams distribute parallel for
      for (long i = 0; i < kCount; ++i) out[i] += scale * in[i];
    }
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (long i = 0; i < kCount; ++i) sum += out[i];
  }

  int threads = 0;
#pragma omp target map(tofrom : threads) nowait
#pragma omp parallel num_threads(64)
#pragma omp atomic
  ++threads;
#pragma omp taskwait

  const bool right = sum == expected && threads == 64;
  std::puts(right ? "PASS openmp_offload" : "FAIL openmp_offload");
  return right ? 0 : 1;
}

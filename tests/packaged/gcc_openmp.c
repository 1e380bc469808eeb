// OpenMP offloading as GCC compiles it. Each part is checked against the host's own result.

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCount = 600, kTeams = 3 };

#pragma omp declare target
int calls = 0;

static __attribute__((noinline)) int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

static __attribute__((noinline)) int through_a_private_array(int seed) {
  volatile int values[32];
  for (int i = 0; i < 32; ++i) values[i] = seed * i;
  return values[seed % 32] + values[(seed * 7) % 32];
}
#pragma omp end declare target

static void require(int condition, const char* part) {
  if (condition) return;
  printf("FAIL %s\n", part);
  exit(1);
}

static void reduce(void) {
  long sum = 0;
  double largest = 0;
  int on_host = 1;
#pragma omp target teams distribute parallel for num_teams(kTeams) reduction(+ : sum) reduction(max : largest) \
    map(on_host)
  for (int i = 0; i < kCount; ++i) {
    sum += (long)i * i;
    largest = i * 0.5 > largest ? i * 0.5 : largest;
    if (i == 0) on_host = omp_is_initial_device();
  }
  require(!on_host, "offloading");
  require(sum == (kCount - 1L) * kCount * (2 * kCount - 1) / 6 && largest == (kCount - 1) * 0.5, "reductions");
}

static void call(void) {
  static int results[kCount];
#pragma omp target teams distribute parallel for num_teams(kTeams) map(from : results)
  for (int i = 0; i < kCount; ++i) {
    results[i] = fibonacci(i % 8) + through_a_private_array(i);
#pragma omp atomic
    ++calls;
  }
#pragma omp target update from(calls)
  for (int i = 0; i < kCount; ++i) require(results[i] == fibonacci(i % 8) + through_a_private_array(i), "calls");
  require(calls == kCount, "variables");
}

// The threads of a team write to an array on the stack of its first.
static void share_a_stack(void) {
  int sums[kTeams];
#pragma omp target teams distribute num_teams(kTeams) map(from : sums)
  for (int team = 0; team < kTeams; ++team) {
    int shared[40];
#pragma omp parallel for schedule(dynamic, 3)
    for (int i = 0; i < 40; ++i) shared[i] = team + i;
    sums[team] = 0;
    for (int i = 0; i < 40; ++i) sums[team] += shared[i];
  }
  for (int team = 0; team < kTeams; ++team) require(sums[team] == 40 * team + 780, "teams");
}

static void chain(void) {
  static float values[kCount];
#pragma omp target data map(values)
  {
    for (int step = 1; step <= 3; ++step) {
#pragma omp target teams distribute parallel for simd num_teams(kTeams) nowait depend(inout : values)
      for (int i = 0; i < kCount; ++i) values[i] = values[i] * 2 + step * i;
    }
#pragma omp taskwait
  }
  for (int i = 0; i < kCount; ++i) require(values[i] == 11 * i, "tasks");
}

int main(void) {
  reduce();
  call();
  share_a_stack();
  chain();
#pragma omp target
  printf("%d from the GPU\n", fibonacci(10));
  puts("PASS openmp");
}

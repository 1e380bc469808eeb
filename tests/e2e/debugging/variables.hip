// A kernel whose variables a debugger can be asked for. It needs no headers, so every clang builds it. A comment
// `// [NAME]` marks a line for the tests.

#define DEVICE __attribute__((device))

enum class Colour { red, green, blue };

struct Point {
  short x;
  bool is_set;
  float weight;
};

struct Job {
  Point origin;
  const int* table;
  Colour colour;
  unsigned mode : 3;
  int bias : 5;
};

DEVICE int counter = 41;

DEVICE inline __attribute__((always_inline)) int doubled(int operand) {
  const int product = 2 * operand;
  asm volatile("s_nop 1" : : "v"(product), "v"(operand));  // [inlined]
  return product;
}

DEVICE __attribute__((noinline)) int sum_below(int limit) {
  if (limit == 0) return 0;               // [deepest]
  const int rest = sum_below(limit - 1);  // [recursion]
  asm volatile("s_nop 2" : : "v"(rest), "v"(limit));
  return rest + limit;
}

extern "C" __attribute__((global)) void survey(int* out, double scale, Job job, char letter) {
  __attribute__((shared)) int staged[128];
  const int thread = __builtin_amdgcn_workitem_id_x();                 // [first]
  const int index = 128 * __builtin_amdgcn_workgroup_id_x() + thread;  // [second]
  const int group = 10 + __builtin_amdgcn_workgroup_id_x();
  const long wide = index * 0x100000001L;
  const double scaled = scale * index;
  const Point point{static_cast<short>(-thread), true, job.origin.weight + thread};
  const int seven = 7;
  volatile int kept[3] = {index, index + 1, index + 2};
  staged[thread] = job.table[index];  // [stage]
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  int total = staged[127 - thread];  // [exchange]
  total += doubled(thread);          // [call_inlined]
  total += sum_below(2);             // [call]
  for (int round = 0; round < letter - 'a'; ++round) {
    asm volatile("s_nop 3" : "+v"(total) : "s"(round));  // [loop]
  }
  asm volatile("s_nop 4" : : "v"(thread), "v"(index), "s"(group), "v"(wide), "v"(scaled), "v"(point.weight));  // [all]
  out[index] = total + seven + kept[thread % 3] + point.x + counter;  // [store]
}

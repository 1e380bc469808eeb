#pragma once

// The GPU's side of program.h.

#pragma clang force_cuda_host_device begin

namespace hsarr::differential {

struct Results {
  u64* next;

  template <typename T>
  void add(T value) {
    *next++ = to_word(value);
  }
};

// With the same inputs in all lanes, the compiler uses scalar instructions where it can.
template <typename T, auto Program, bool kIsUniform>
void run_trial(Trial* trials) {
  Trial& trial = trials[kIsUniform ? __builtin_amdgcn_workgroup_id_x()
                                   : __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x()];
  if (!trial.is_active) return;
  Results results{trial.results};
  Program(from_word<T>(trial.inputs[0]), from_word<T>(trial.inputs[1]), from_word<T>(trial.inputs[2]), results);
}

}  // namespace hsarr::differential

#define KERNEL(name, T, function, is_uniform) \
  extern "C" __attribute__((global)) void name(Trial* trials) { run_trial<T, function, is_uniform>(trials); }
#define PROGRAM(name, T, function) KERNEL(name, T, function, false)
#define UNIFORM_PROGRAM(name, T, function) KERNEL(name, T, function, true)

#define RESULT(...) results.add(__VA_ARGS__)
#define LIBRARY_RESULT(function, ulps, reference, ...) results.add(function(__VA_ARGS__))

#pragma once

#include <hip/hip_runtime.h>

// Stands for a library's header of atomics.
#line 1 "/usr/include/hip/atomic"
__device__ inline void store_relaxed(int* word, int value) { __atomic_store_n(word, value, __ATOMIC_RELAXED); }

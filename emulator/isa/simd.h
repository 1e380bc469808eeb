#pragma once

// Hot loops are written once and compiled for each vector width of the host, which is then chosen at run time.

// Put before a loop in which no turn reads what another writes. The second is for a long body.
#ifdef __clang__
#define HSARR_LANES_ARE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define HSARR_COLUMNS_ARE_INDEPENDENT HSARR_LANES_ARE_INDEPENDENT
#else
#define HSARR_COLUMNS_ARE_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#define HSARR_LANES_ARE_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

namespace hsarr::isa {

enum class HostVectors { baseline, avx2, avx512 };

// The best that this CPU has, or less if HSARR_HOST_VECTORS names it.
HostVectors host_vectors();

template <auto Function, typename = decltype(+Function)>
struct Compiled;

template <auto Function, typename Result, typename... Arguments>
struct Compiled<Function, Result (*)(Arguments...)> {
  [[gnu::flatten]] static Result baseline(Arguments... arguments) { return Function(arguments...); }

  [[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2")]] static Result avx2(Arguments... arguments) {
    return Function(arguments...);
  }

  [[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,bmi,bmi2")]] static Result avx512(
      Arguments... arguments) {
    return Function(arguments...);
  }
};

// `Function`, with all that it calls, as compiled for this host.
template <auto Function>
auto widest() {
  const HostVectors vectors = host_vectors();
  if (vectors == HostVectors::avx512) return &Compiled<Function>::avx512;
  return vectors == HostVectors::avx2 ? &Compiled<Function>::avx2 : &Compiled<Function>::baseline;
}

}  // namespace hsarr::isa

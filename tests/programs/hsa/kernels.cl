// The kernels of the raw HSA scenarios. `mixed` in harness.h is the CPU's version of `scramble`.

// In a generic code object, the library's version would need hidden arguments, which the scenarios do not give.
#ifdef GENERIC
#define get_global_id(zero) \
  (__builtin_amdgcn_workgroup_id_x() * ((constant ushort*)__builtin_amdgcn_dispatch_ptr())[2] + get_local_id(0))
#endif

static uint scramble(uint word, uint salt) { return word * 2654435761u + salt; }

kernel void mix_words(global uint* to, global const uint* from, uint salt) {
  const size_t i = get_global_id(0);
  to[i] = scramble(from[i], salt);
}

// Takes its two buffers from a table, so no kernel argument names them.
kernel void mix_indirect(global uint* global const* table, uint salt) {
  const size_t i = get_global_id(0);
  table[0][i] = scramble(table[1][i], salt);
}

// The pointer is computed from two numbers, neither of which need look like an address.
kernel void store_pointer(global ulong* slot, ulong disguised, ulong key) { *slot = disguised ^ key; }

kernel void tally(global uint* total, uint amount) { atomic_add(total, amount); }

kernel void await_word(global atomic_uint* word, uint value) {
  while (__opencl_atomic_load(word, memory_order_acquire, memory_scope_all_svm_devices) != value) {
  }
}

kernel void publish_word(global atomic_uint* word, uint value) {
  __opencl_atomic_store(word, value, memory_order_release, memory_scope_all_svm_devices);
}

__attribute__((visibility("protected"))) global uint salt_variable = 0xB1A5B1A5;

kernel void mix_with_variable(global uint* to, global const uint* from) {
  const size_t i = get_global_id(0);
  to[i] = scramble(from[i], salt_variable);
}

kernel void bump_variable(void) { ++salt_variable; }

// Indexed by data, so the array has to live in scratch memory.
kernel void mix_in_scratch(global uint* to, global const uint* from, uint salt) {
  volatile uint spill[4096];
  const uint word = from[get_global_id(0)];
  spill[word % 4096] = word;
  to[get_global_id(0)] = scramble(spill[word % 4096], salt);
}

kernel void store(global uint* target, ulong value) {
  target[__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x()] = value;
}

kernel void copy(global uint* target, global const uint* source) {
  target[__builtin_amdgcn_workitem_id_x()] = source[__builtin_amdgcn_workitem_id_x()];
}

kernel void spin(volatile global uint* flag) {
  while (*flag == 0) {
  }
}

kernel void trap() { __builtin_trap(); }

kernel void illegal() { __asm__ volatile(".long 0xffffffff"); }

kernel void divide(global float* values) { values[2] = values[0] / values[1]; }

kernel void use_stack(global uint* target, ulong index) {
  volatile uint stack[256];
  for (uint i = 0; i < 256; ++i) stack[i] = i * i;
  *target = stack[index];
}

// As the device library does it: change the value, write to the mailbox, interrupt.
kernel void send_signal(volatile global ulong* signal) {
  signal[1] = 0;
  *(volatile global ulong*)signal[2] = (uint)signal[3];
  __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane((uint)signal[3] & 0xff));
}

// The GPU's own addition, which the compiler would replace by a loop; then one of integers.
kernel void add_atomically(global float* sum, global uint* count, global float* old) {
#if defined(__gfx908__)
  __asm__ volatile("global_atomic_add_f32 %0, %1, off" : : "v"(sum), "v"(2.0f) : "memory");
#elif defined(__gfx90a__) || defined(__gfx1100__)
  __asm__ volatile("global_atomic_add_f32 %0, %1, %2, off glc\ns_waitcnt vmcnt(0)" : "=v"(*old) : "v"(sum), "v"(2.0f));
#elif defined(__gfx942__)
  __asm__ volatile("global_atomic_add_f32 %0, %1, %2, off sc0\ns_waitcnt vmcnt(0)" : "=v"(*old) : "v"(sum), "v"(2.0f));
#elif defined(__gfx1201__)
  __asm__ volatile("global_atomic_add_f32 %0, %1, %2, off th:TH_ATOMIC_RETURN\ns_wait_loadcnt 0"
                   : "=v"(*old)
                   : "v"(sum), "v"(2.0f));
#elif defined(__gfx1030__)
  __asm__ volatile("global_atomic_fmax %0, %1, %2, off glc\ns_waitcnt vmcnt(0)" : "=v"(*old) : "v"(sum), "v"(7.0f));
#endif
  __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
}

// As GCC does it, the stack is at the base in the descriptor of the private segment, which comes in s[0:1].
kernel void share_stacks(global uint* seen) {
  ulong descriptor;
  __asm__ volatile("s_mov_b64 %0, s[0:1]" : "=s"(descriptor));
  local ulong stacks[4];
  const uint wave = __builtin_amdgcn_workitem_id_x() / 64, number = __builtin_amdgcn_workgroup_id_x() * 4 + wave;
  stacks[wave] = descriptor & 0xffffffffffff;
  *(volatile global uint*)stacks[wave] = number;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  seen[number] = *(volatile global uint*)stacks[(wave + 1) % 4];
}

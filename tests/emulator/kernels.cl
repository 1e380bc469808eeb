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

// For opencl_bugs.cpp. Those whose names start with sound_ have no flaw.

#define KERNEL(name) kernel void name(global int* in, global int* unwritten, global int* out)
#define ID get_global_id(0)
#define OWN get_local_id(0)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

KERNEL(read_past_end) { out[ID] = in[ID + 1]; }
KERNEL(write_past_end) { out[ID + 1] = in[ID]; }
KERNEL(sound_shift) { out[ID] = in[(ID + 1) % 256]; }

KERNEL(past_local_array) {
  local int kept[128];
  kept[OWN + 1] = 1;
  SYNC;
  out[ID] = kept[OWN | 1];
}

KERNEL(unwritten_result) { out[ID] = unwritten[ID] + 1; }
KERNEL(unwritten_branch) {
  if (unwritten[ID] > 0) out[ID] = 1;
}
KERNEL(unwritten_local) {
  local int kept[128];
  if (OWN < 100) kept[OWN] = in[ID];
  SYNC;
  out[ID] = 3 * kept[127 - OWN];
}
KERNEL(sound_workspace) {
  unwritten[ID] = in[ID];
  SYNC;
  out[ID] = unwritten[ID ^ 127];
}

KERNEL(local_read_too_soon) {
  local int kept[128];
  kept[OWN] = in[ID];
  out[ID] = kept[127 - OWN];
}
KERNEL(local_reused_too_soon) {
  local int kept[128];
  kept[OWN] = in[ID];
  SYNC;
  const int other = kept[127 - OWN];
  kept[OWN] = other + 1;
  SYNC;
  out[ID] = kept[OWN ^ 1];
}
KERNEL(sound_reversal) {
  local int kept[128];
  kept[OWN] = in[ID];
  SYNC;
  out[ID] = kept[127 - OWN];
}

KERNEL(workgroups_collide) { out[OWN] = in[ID]; }
KERNEL(lanes_collide) { out[ID / 2] = in[ID]; }
KERNEL(sound_same_value) { out[0] = 1; }
KERNEL(plain_sum) { out[get_group_id(0)] += in[ID]; }
KERNEL(sound_atomic_sum) { atomic_add(&out[0], in[ID]); }

KERNEL(barrier_in_branch) {
  out[ID] = in[ID];
  if (OWN < 40) {
    SYNC;
    out[ID] += 1;
  }
}
KERNEL(sound_barrier_in_branch) {
  out[ID] = in[ID];
  if (get_group_id(0) == 0) {
    SYNC;
    out[ID] += 1;
  }
}

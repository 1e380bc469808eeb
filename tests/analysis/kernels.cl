// Kernels for synthetic traces. They are read, not run.

kernel void scale(global float* out, global const float* in, float factor, int count) {
  const int i = __builtin_amdgcn_workitem_id_x();
  if (i < count) out[i] = in[i] * factor;
}

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void reverse(global int* data) {
  local int tile[64];
  const int i = __builtin_amdgcn_workitem_id_x();
  tile[i] = data[i];
  barrier(CLK_LOCAL_MEM_FENCE);
#ifdef CHANGED
  for (int j = 0; j < 64; ++j) data[j * 1000 + i] = tile[j] / tile[63 - i];
#else
  data[i] = tile[63 - i];
#endif
}

typedef struct {
  int count;
  float factor;
  global float* data;
} Job;

kernel void run_job(Job job) { job.data[job.count] = job.factor; }

// Last, so that a change in the kernel above moves it away from its table.
constant int kPrimes[] = {2, 3, 5, 7, 11, 13, 17, 19};

kernel void look_up(global int* data) { data[0] = kPrimes[data[1] % 8]; }

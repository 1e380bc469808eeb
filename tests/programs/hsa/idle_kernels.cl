// Stand-ins for those of kernels.cl that write nothing at all, for `replay --code-object`.
kernel void mix_words(global uint* to, global const uint* from, uint salt) {}
kernel void mix_indirect(global uint* global const* table, uint salt) {}
kernel void tally(global uint* total, uint amount) {}

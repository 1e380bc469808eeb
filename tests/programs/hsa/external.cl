// The host defines this variable before it loads the code object.
extern __attribute__((visibility("default"))) global uint host_defined;

kernel void read_host_defined(global uint* to) { *to = host_defined; }

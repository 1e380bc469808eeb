// As C++ has it: apply(Plus, bool), where Plus is an empty class, which takes a byte.

kernel void apply(char functor, char flag) __asm__("_Z5apply4Plusb");
kernel void apply(char functor, char flag) {}

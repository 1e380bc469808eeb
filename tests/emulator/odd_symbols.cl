// Symbols that assemblers and other compilers emit, and that ROCr loads.
__asm__(
    ".section .nothing, \"aw\"\n"
    ".globl empty_table\n"
    ".type empty_table, @object\n"
    "empty_table:\n"
    ".type local_constant, @object\n"
    ".set local_constant, 0x7fff0000\n"
    ".section .rodata\n"
    ".globl unsized\n"
    ".type unsized, @object\n"
    "unsized: .long 1\n"
    ".text\n");

constant uint table[] = {2, 3, 5, 7};

kernel void look_up(global uint* value) { *value = table[*value]; }

#include "capture/hooks/unknown_slots.h"

#pragma GCC visibility push(hidden)
extern "C" {
__attribute__((used)) hsarr::capture::UnknownHook hsarr_unknown_hook;
extern const uint8_t hsarr_unknown_entries[];
}
#pragma GCC visibility pop

// An entry leaves its id in %r11, which no call passes anything in. The integer registers are pushed so as to form an
// array, and seven pushes leave the stack aligned.
asm(R"(
  .pushsection .text
  .balign 16
  .globl hsarr_unknown_entries
  .hidden hsarr_unknown_entries
hsarr_unknown_entries:
  .cfi_startproc
  .set .Lid, 0
  .rept 1280
    endbr64
    mov $.Lid, %r11d
    jmp .Lreport
    .balign 16
    .set .Lid, .Lid + 1
  .endr
.Lreport:
  .irp name, rax, r9, r8, rcx, rdx, rsi, rdi
    push %\name
    .cfi_adjust_cfa_offset 8
  .endr
  mov %r11d, %edi
  mov %rsp, %rsi
  sub $128, %rsp
  .cfi_adjust_cfa_offset 128
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 * \n(%rsp)
  .endr
  call *hsarr_unknown_hook(%rip)
  mov %rax, %r11
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \n(%rsp), %xmm\n
  .endr
  add $128, %rsp
  .cfi_adjust_cfa_offset -128
  .irp name, rdi, rsi, rdx, rcx, r8, r9, rax
    pop %\name
    .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .popsection
)");

namespace hsarr::capture {

AnyFunction entry_for_unknown(uint16_t id, UnknownHook hook) {
  static_assert(kFunctionIds == 1280, "The assembly has an entry for each id.");
  constexpr uint64_t kEntrySize = 16;
  hsarr_unknown_hook = hook;
  return reinterpret_cast<AnyFunction>(as_word(&hsarr_unknown_entries[0]) + id * kEntrySize);
}

}  // namespace hsarr::capture

/*
 * void call_on_stack(void (*function)(void), void *top);
 *
 * swapcontext() would do, but for its system call.
 */
#include "foreign/assembly.inc"

#if defined __x86_64__

FUNCTION(call_on_stack)
    .hidden call_on_stack
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rsi, %rsp
    call *%rdi
    leave
    .cfi_def_cfa %rsp, 8
    ret
END(call_on_stack)

#elif defined __aarch64__

FUNCTION(call_on_stack)
    .hidden call_on_stack
    LANDING_PAD
    SIGN_RETURN_ADDRESS
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x1
    blr x0
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    AUTHENTICATE_RETURN_ADDRESS
    ret
END(call_on_stack)

#endif

/*
 * dlopen() and dlmopen(), which only let lookup.c see the flags.
 *
 * The real ones take $ORIGIN, the run path and the namespace from their return address.  So
 * they must be reached by a jump, and C cannot promise one.
 */
#include "foreign/assembly.inc"

#if defined __x86_64__

/* `flags` is the number of that argument. */
.macro forward prepare, flags
    LANDING_PAD
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov 8 * \flags(%rsp), %edi
    call \prepare
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
.endm

#elif defined __aarch64__

.macro forward prepare, flags
    LANDING_PAD
    SIGN_RETURN_ADDRESS
    stp x29, x30, [sp, -48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    stp x0, x1, [sp, 16]
    str x2, [sp, 32]
    mov w0, w\flags
    bl \prepare
    mov x16, x0 /* a landing pad for calls accepts a jump through this register */
    ldp x0, x1, [sp, 16]
    ldr x2, [sp, 32]
    ldp x29, x30, [sp], 48
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    AUTHENTICATE_RETURN_ADDRESS
    br x16
.endm

#endif

#if defined __x86_64__ || defined __aarch64__

FUNCTION(dlopen)
    forward lookup_before_dlopen, 1
END(dlopen)

FUNCTION(dlmopen)
    forward lookup_before_dlmopen, 2
END(dlmopen)

#endif

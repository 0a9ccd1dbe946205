/*
 * dlopen(), dlmopen(), dlsym() and dlvsym(), which ask the functions of forward.h where to go.
 *
 * The real ones take $ORIGIN, the run path, the namespace and the meaning of RTLD_NEXT from
 * their return address.  So they must be reached by a jump, and C cannot promise one.
 */
#include "foreign/assembly.inc"

#if defined __x86_64__

.macro forward prepare
    LANDING_PAD
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov 24(%rsp), %rcx
    call \prepare
    mov %rdx, %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
.endm

#elif defined __aarch64__

.macro forward prepare
    LANDING_PAD
    mov x3, x30
    SIGN_RETURN_ADDRESS
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    stp x1, x2, [sp, 16]
    bl \prepare
    mov x16, x0 /* a landing pad for calls accepts a jump through this register */
    mov x0, x1
    ldp x1, x2, [sp, 16]
    ldp x29, x30, [sp], 32
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    AUTHENTICATE_RETURN_ADDRESS
    br x16
.endm

#endif

#if defined __x86_64__ || defined __aarch64__

FUNCTION(dlopen)
    forward before_dlopen
END(dlopen)

FUNCTION(dlmopen)
    forward before_dlmopen
END(dlmopen)

FUNCTION(dlsym)
    forward before_dlsym
END(dlsym)

FUNCTION(dlvsym)
    forward before_dlvsym
END(dlvsym)

#endif

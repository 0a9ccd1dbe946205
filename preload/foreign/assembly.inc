/* What every function and file of assembly needs.  For .S files only. */

#if defined __x86_64__
#include <cet.h>
#define LANDING_PAD _CET_ENDBR
#elif defined __aarch64__
/* Spelt as hints, which older assemblers know and older processors ignore. */
#define LANDING_PAD hint 34 /* bti c */

/* Around the part of a function that keeps its return address in memory. */
#ifndef __ARM_FEATURE_PAC_DEFAULT
#define SIGN_RETURN_ADDRESS
#define AUTHENTICATE_RETURN_ADDRESS
#define MARK_PAC 0
#elif __ARM_FEATURE_PAC_DEFAULT & 2
#define SIGN_RETURN_ADDRESS .cfi_b_key_frame; hint 27 /* pacibsp */; .cfi_negate_ra_state
#define AUTHENTICATE_RETURN_ADDRESS hint 31 /* autibsp */; .cfi_negate_ra_state
#define MARK_PAC 2
#else
#define SIGN_RETURN_ADDRESS hint 25 /* paciasp */; .cfi_negate_ra_state
#define AUTHENTICATE_RETURN_ADDRESS hint 29 /* autiasp */; .cfi_negate_ra_state
#define MARK_PAC 2
#endif

#ifdef __ARM_FEATURE_BTI_DEFAULT
#define MARK_BTI 1
#else
#define MARK_BTI 0
#endif

/* The guarded control stack asks only that each return goes back to the latest call. */
#ifdef __ARM_FEATURE_GCS_DEFAULT
#define MARK_GCS 4
#else
#define MARK_GCS 0
#endif

#if MARK_BTI | MARK_PAC | MARK_GCS
/* The linker gives the library only the marks that every one of its objects has. */
.pushsection .note.gnu.property, "a"
.p2align 3
.word 4, 16, 5 /* the sizes of the name and the rest; NT_GNU_PROPERTY_TYPE_0 */
.asciz "GNU"
.word 0xc0000000, 4 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, and its size */
.word MARK_BTI | MARK_PAC | MARK_GCS, 0
.popsection
#endif
#endif

#define FUNCTION(name) .text; .globl name; .type name, %function; .p2align 4; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

.section .note.GNU-stack, "", %progbits

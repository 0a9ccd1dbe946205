/* What every function and file of assembly needs.  For .S files only. */

#if defined __x86_64__
#include <cet.h>
#define LANDING_PAD _CET_ENDBR
#elif defined __aarch64__
#define LANDING_PAD hint 34 /* bti c */
#endif

#define FUNCTION(name) .text; .globl name; .type name, %function; .p2align 4; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

.section .note.GNU-stack, "", %progbits

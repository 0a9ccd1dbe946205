/* Built several ways.  HIDDEN_NAME changes the build but not the layout. */
#include <stdint.h>

/* Returns an address in the caller. */
__attribute__((noinline)) static uintptr_t caller(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

__attribute__((noinline)) static uintptr_t HIDDEN_NAME(void)
{
    return caller() - 1;
}

/* Returns an address in the function that only the static table names. */
uintptr_t plugin_entry(void);
uintptr_t plugin_entry(void)
{
    return HIDDEN_NAME();
}

extern __typeof__(plugin_entry) __plugin_alias __attribute__((alias("plugin_entry")));

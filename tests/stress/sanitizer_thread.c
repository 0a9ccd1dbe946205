/* What races.sh puts in place so that the background thread runs under ThreadSanitizer. */
#include <stddef.h>

/* For exports_shim().  The test shares its module, so no call would start the thread. */
const void *no_module(void);

/* For background_after_fork().  The sanitizer cannot follow a thread that starts after a fork. */
void start_no_thread(void);

const void *no_module(void)
{
    return NULL;
}

void start_no_thread(void)
{
}

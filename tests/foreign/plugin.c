/* A library to open with RTLD_DEEPBIND, or to name in LD_AUDIT. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "compiler.h"

MCXT_EXPORT void *plugin_trade(void *block);
MCXT_EXPORT void *plugin_dlclose(void);
MCXT_EXPORT void *plugin_next(const char *name);

/* Frees the host's block, and gives it one of its own. */
void *plugin_trade(void *block)
{
    free(realloc(block, 5000));
    return calloc(1, 100);
}

void *plugin_dlclose(void)
{
    return dlclose;
}

void *plugin_next(const char *name)
{
    /* A tail call would be a lookup by our caller. */
    void *volatile found = dlsym(RTLD_NEXT, name);
    return found;
}

MCXT_EXPORT unsigned la_version(unsigned version)
{
    return version;
}

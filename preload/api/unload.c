/* Noticing that a library has been unloaded. */
#include <dlfcn.h>

#include "foreign/system.h"
#include "site/site_tree.h"

/* Generated code may take its place, or a library that site_note_calloc() does not hear of. */
MCXT_EXPORT int dlclose(void *library)
{
    static int (*_Atomic libc_dlclose)(void *);
    int (*next)(void *) = libc_dlclose;
    if (!next)
        libc_dlclose = next = (int (*)(void *))system_next("dlclose");
    int result = next(library);
    site_forget_unloaded();
    return result;
}

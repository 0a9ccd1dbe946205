/* Built twice.  Both frame sizes need a 32-bit constant, so the code has the same layout. */
#include <stdlib.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 1024
#endif

__attribute__((visibility("default"))) void *plugin_allocate(size_t size);

__attribute__((visibility("default"))) void (*plugin_on_unload)(void);

__attribute__((destructor)) static void unload(void)
{
    if (plugin_on_unload)
        plugin_on_unload();
}

void *plugin_allocate(size_t size)
{
    void *volatile frame[FRAME_BYTES / sizeof(void *)];
    frame[0] = malloc(size);
    return frame[0];
}

/* What the dynamic loader has mapped, learned without its lock. */
#ifndef MCXT_LOADER_H
#define MCXT_LOADER_H

#include "site/image.h"

struct loaded_object {
    const struct link_map *link_map;
    uintptr_t start;
    uintptr_t eh_frame_hdr; /* 0 if there is none */
    uintptr_t dynamic;      /* its dynamic section; needed only before glibc 2.35 */
};

/* Reads nothing of the object, so another thread may be unloading it. */
bool loader_still_has(const struct loaded_object *object);

/* The loader's own code; empty unless the calloc() that it calls is the shim's. */
struct bytes loader_code_if_calling_shim(void);

/* The rest need the object to stay loaded, as one with a frame on our stack does. */

bool loader_find(uintptr_t address, struct loaded_object *object);

/* It has no segments if the program headers cannot be found. */
struct image loader_image(const struct loaded_object *object);

bool loader_is_program(const struct loaded_object *object);

/* As it was given to the kernel or the loader, so it may be relative. */
const char *loader_path(const struct loaded_object *object);

#endif

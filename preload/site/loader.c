#include "site/loader.h"

#include "base/glibc.h"
#include "base/os.h"
#include "site/exports.h"
#include "site/link_maps.h"
#include "site/program_headers.h"

#include <errno.h>
#include <sys/auxv.h>

/* Empty unless only the arguments name the program.  The kernel reads no more of a #! line. */
static char saved_path[256];
static MCXT_STARTUP_DATA bool arguments_seen;

bool loader_is_program(const struct loaded_object *object)
{
    return link_map_is_program(object->link_map);
}

struct image loader_image(const struct loaded_object *object)
{
    struct image image = program_headers_find(object->link_map);
    image.is_dynamic_relocated = exports_are_relocated(object->link_map);
    return image;
}

static bool ask_loader(uintptr_t address, struct loaded_object *object)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0 || found.dlfo_link_map == NULL)
        return false;
    *object = (struct loaded_object){.link_map = found.dlfo_link_map,
                                     .start = (uintptr_t)found.dlfo_map_start,
                                     .eh_frame_hdr = (uintptr_t)found.dlfo_eh_frame};
    return true;
}

/* Fills in `object` from the headers of `map`, and says whether they show that it has `address`. */
static bool read_headers(const struct link_map *map, uintptr_t address,
                         struct loaded_object *object)
{
    struct image image = program_headers_find(map);
    *object = (struct loaded_object){
        .link_map = map,
        .start = map->l_addr,
        .eh_frame_hdr = (uintptr_t)image_segment(&image, PT_GNU_EH_FRAME).next,
        .dynamic = (uintptr_t)map->l_ld,
    };
    return !image_bytes_at(&image, address).failed;
}

/* A library that was not linked to start at address 0 is not found. */
static bool search_list(uintptr_t address, struct loaded_object *object)
{
    const struct link_map *map = exports_program();
    if (!map || read_headers(map, address, object))
        return map != NULL;
    map = link_maps_find(address);
    if (map && read_headers(map, address, object))
        return true;

    /*
     * BOLT puts code after the dynamic section, where only an object's headers tell it from
     * generated code.  They are safe to read on the off chance only if it cannot be unloaded.
     */
    for (map = exports_libc(); map; map = map->l_prev)
        if ((uintptr_t)map->l_ld < address && read_headers(map, address, object))
            return true;
    return false;
}

bool loader_find(uintptr_t address, struct loaded_object *object)
{
    return GLIBC_FINDS_OBJECTS ? ask_loader(address, object) : search_list(address, object);
}

bool loader_still_has(const struct loaded_object *object)
{
    if (GLIBC_FINDS_OBJECTS) {
        struct loaded_object now;
        return ask_loader(object->start, &now) && now.link_map == object->link_map &&
               now.start == object->start && now.eh_frame_hdr == object->eh_frame_hdr;
    }
    return exports_is_permanent(object->link_map) ||
           link_maps_have(object->link_map, object->start, object->dynamic);
}

struct bytes loader_code_if_calling_shim(void)
{
    /* The loader looks calloc() up as the program does, whichever namespace it is loading into. */
    const struct link_map *program = exports_program(), *shim = exports_shim();
    if (!shim || !link_map_is_program(program) ||
        exports_find_from(program, "calloc") != exports_find(shim, "calloc"))
        return bytes_failure();

    const struct link_map *loader = exports_loader();
    struct image image = loader ? program_headers_find(loader) : (struct image){0};
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < image.segment_count; i++) {
        const Elf64_Phdr *segment = &image.segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            start = min_size(start, image.bias + segment->p_vaddr);
            end = max_size(end, image.bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    return start < end ? bytes_of((const void *)start, end - start) : bytes_failure();
}

/*
 * For a script, the kernel makes the arguments "interpreter [option] script ...".  Their
 * strings lie end to end on the stack, and `executed` lies above them all.
 */
static bool is_script(const char *first_argument, const char *executed)
{
    if (strcmp(basename(first_argument), basename(executed)) == 0)
        return false;

    const char *argument = first_argument;
    for (int position = 1; position <= 2; position++) {
        argument += strlen(argument) + 1;
        if ((uintptr_t)argument >= (uintptr_t)executed)
            return false;
        if (strcmp(argument, executed) == 0)
            return true;
    }
    return false;
}

static void save_path(const char *path)
{
    if (strlen(path) >= sizeof saved_path)
        path = basename(path);
    memcpy(saved_path, path, strnlen(path, sizeof saved_path - 1));
}

/* A constructor, because a program that sets its title overwrites its arguments. */
__attribute__((constructor)) static void read_arguments(void)
{
    const char *first = program_invocation_name; /* empty until libc has started */
    const char *executed = (const char *)getauxval(AT_EXECFN);
    if (arguments_seen || executed == NULL || first == NULL || first[0] == '\0')
        return;
    arguments_seen = true;

    /* AT_RANDOM points just below the strings that the kernel put on the stack. */
    bool on_stack =
        (uintptr_t)first > getauxval(AT_RANDOM) && (uintptr_t)first < (uintptr_t)executed;

    /* Run as a command, the loader has no base, and points AT_EXECFN at an argument. */
    if (getauxval(AT_BASE) == 0)
        save_path(executed);
    else if (on_stack && is_script(first, executed))
        save_path(first);
}

const char *loader_path(const struct loaded_object *object)
{
    if (!loader_is_program(object))
        return object->link_map->l_name;

    read_arguments();
    const char *path = saved_path[0] != '\0' ? saved_path : (const char *)getauxval(AT_EXECFN);
    return path != NULL ? path : "";
}

#include "site/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

/* All that is sure to be mapped at an object's start, until its headers say more. */
#define SMALLEST_PAGE 4096

/* The kernel reads no more of a #! line. */
#define INTERPRETER_SIZE 256

static char interpreter[INTERPRETER_SIZE];
static bool interpreter_sought;

#ifdef DLFO_EH_SEGMENT_TYPE
bool loader_find(uintptr_t address, struct loaded_object *object)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0 || found.dlfo_link_map == NULL)
        return false;
    object->link_map = found.dlfo_link_map;
    object->start = (uintptr_t)found.dlfo_map_start;
    object->eh_frame_hdr = (uintptr_t)found.dlfo_eh_frame;
    return true;
}
#else
#error "Finding call sites needs _dl_find_object, from glibc 2.35 or later"
#endif

bool loader_is_program(const struct loaded_object *object)
{
    return object->link_map->l_name[0] == '\0';
}

static void find_library_segments(const struct loaded_object *object, struct image *image)
{
    /* The kernel may leave gaps in the loader itself, and then `start` is only a segment's. */
    bool is_loader = image->bias != 0 && image->bias == getauxval(AT_BASE);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)(is_loader ? image->bias : object->start);

    if (!elf_header_is_usable(header) || header->e_phoff % _Alignof(Elf64_Phdr) != 0)
        return;
    struct bytes table = bytes_slice(bytes_of(header, SMALLEST_PAGE), header->e_phoff,
                                     header->e_phnum * sizeof(Elf64_Phdr));
    image->segments = (const Elf64_Phdr *)table.next;
    image->segment_count = table.left / sizeof(Elf64_Phdr);
}

struct image loader_image(const struct loaded_object *object)
{
    struct image image = {.bias = object->link_map->l_addr};

    if (loader_is_program(object)) {
        /* The loader corrects these two when it is run as a command. */
        image.segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
        image.segment_count = getauxval(AT_PHNUM);
    } else {
        find_library_segments(object, &image);
    }

    /* Headers that disagree with the loader are not the ones that it mapped by. */
    if (image_segment(&image, PT_DYNAMIC).next != (const uint8_t *)object->link_map->l_ld)
        image.segment_count = 0;
    return image;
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

/* A constructor, because a program that sets its title overwrites its arguments. */
__attribute__((constructor)) static void seek_interpreter(void)
{
    const char *first_argument = program_invocation_name;
    const char *executed = (const char *)getauxval(AT_EXECFN);

    if (interpreter_sought || first_argument == NULL || first_argument[0] == '\0')
        return;
    interpreter_sought = true;

    /* AT_RANDOM points just below the strings: is this still the kernel's argument? */
    if ((uintptr_t)first_argument > getauxval(AT_RANDOM) &&
        (uintptr_t)first_argument < (uintptr_t)executed && is_script(first_argument, executed))
        memcpy(interpreter, first_argument, strnlen(first_argument, sizeof interpreter - 1));
}

const char *loader_path(const struct loaded_object *object)
{
    if (!loader_is_program(object))
        return object->link_map->l_name;

    seek_interpreter();
    const char *path = interpreter[0] != '\0' ? interpreter : (const char *)getauxval(AT_EXECFN);
    return path != NULL ? path : "";
}

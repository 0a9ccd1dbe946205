/*
 * Finding the program headers of a loaded object, which its link map does not make public.
 *
 * ELF does not promise that they are mapped at all, so each place where they could be is probed
 * before it is read, and a table counts only if it has the dynamic section where the loader does.
 * All inline, so that exports.c can be linked without the rest of this folder.
 */
#ifndef MCXT_PROGRAM_HEADERS_H
#define MCXT_PROGRAM_HEADERS_H

#include <link.h>
#include <sys/auxv.h>

#include "base/glibc.h"
#include "base/os.h"
#include "site/image.h"

/* How far from the end of an object to look for a table that has been moved there. */
#define MOVED_HEADERS_REACH MIB

/* A vDSO may have no name either, but it is never first. */
static inline bool link_map_is_program(const struct link_map *map)
{
    return map->l_prev == NULL && map->l_name[0] == '\0';
}

static inline bool range_is_readable(uintptr_t start, size_t size)
{
    for (uintptr_t page = align_down(start, OS_SMALLEST_PAGE); page < start + size;
         page += OS_SMALLEST_PAGE)
        if (!os_is_readable((const void *)page))
            return false;
    return start % _Alignof(Elf64_Phdr) == 0 && start < start + size;
}

/* Gives `image` this table, if it is the one that the loader mapped the object by. */
static inline bool headers_accept(const struct link_map *map, uintptr_t table, size_t count,
                                  struct image *image)
{
    const struct image candidate = {
        .bias = map->l_addr, .segments = (const Elf64_Phdr *)table, .segment_count = count};
    const Elf64_Phdr *dynamic = image_header(&candidate, PT_DYNAMIC);
    if (!dynamic || map->l_addr + dynamic->p_vaddr != (uintptr_t)map->l_ld)
        return false;
    *image = candidate;
    return true;
}

/* For an object that may have its ELF header at `start`.  `end` is 0 if it is not known. */
static inline bool headers_search(const struct link_map *map, uintptr_t start, uintptr_t end,
                                  struct image *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    if (!range_is_readable(start, sizeof *header) || !elf_header_is_usable(header))
        return false;

    /* Linkers put the table after the header.  BOLT moves it, as far in memory as in the file. */
    uintptr_t table = start + header->e_phoff;
    size_t count = header->e_phnum, size = count * sizeof(Elf64_Phdr);
    if ((end == 0 || table < end) && range_is_readable(table, size) &&
        headers_accept(map, table, count, image))
        return true;

    /* Other tools append a segment for it, which keeps only its offset within a page. */
    table = align_down(end - 1, OS_SMALLEST_PAGE) + header->e_phoff % OS_SMALLEST_PAGE;
    for (; end != 0 && table > start && table + MOVED_HEADERS_REACH > end;
         table -= OS_SMALLEST_PAGE)
        if (table + size <= end && range_is_readable(table, size) &&
            headers_accept(map, table, count, image))
            return true;
    return false;
}

/* The image has no segments if they cannot be found.  The object must stay loaded meanwhile. */
static inline struct image program_headers_find(const struct link_map *map)
{
    struct image image = {.bias = map->l_addr};
    if (link_map_is_program(map)) {
        /* The loader corrects these two when it is run as a command. */
        headers_accept(map, getauxval(AT_PHDR), getauxval(AT_PHNUM), &image);
        return image;
    }

    struct dl_find_object found;
    if (GLIBC_FINDS_OBJECTS && _dl_find_object(map->l_ld, &found) == 0 &&
        headers_search(map, (uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end, &image))
        return image;

    /*
     * Either glibc cannot say where the object starts, or it gave only one segment, as it does if
     * the kernel left gaps in the loader.  Unless told otherwise, linkers start at address 0.
     */
    headers_search(map, map->l_addr, 0, &image);
    return image;
}

#endif

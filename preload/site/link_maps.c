/*
 * dl_iterate_phdr() cannot be used inside malloc.  Its lock is held by dlclose() while that
 * frees, by every unwinder, and around callbacks that may allocate or wait for anything; and a
 * child inherits it held if another thread was in any of those at the fork.
 *
 * So the list is read while it may be changing.  The loader fills an entry in before linking
 * it, and unlinks it before freeing it.  Hence what was read from an entry is good if the link
 * that led there still does so afterwards.  Entries come from malloc, so pinning the shim's
 * mappings keeps a freed one readable.  It may have been reused, though, and so the kernel is
 * asked before any link is followed.
 */
#include "site/link_maps.h"

#include "base/os.h"
#include "site/exports.h"

/* Each new attempt means that another thread has just unloaded a library. */
#define MAX_ATTEMPTS 16

/* Ends a walk that has strayed into freed entries which form a loop. */
#define MAX_OBJECTS 65536

#define READ(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

struct search {
    uintptr_t address;
    const struct link_map *best;
    struct link_map copy;
};

static bool can_read(const struct link_map *entry)
{
    const char *first = (const char *)entry, *last = (const char *)&entry->l_prev;
    bool is_in_one_page = ((uintptr_t)first ^ (uintptr_t)last) < OS_SMALLEST_PAGE;
    return (uintptr_t)entry % _Alignof(struct link_map) == 0 && os_is_readable(first) &&
           (is_in_one_page || os_is_readable(last));
}

static void consider(struct search *search, const struct link_map *entry,
                     const struct link_map *copy)
{
    if (search->address < copy->l_addr || search->address > (uintptr_t)copy->l_ld)
        return;
    if (!search->best || (uintptr_t)copy->l_ld < (uintptr_t)search->copy.l_ld) {
        search->best = entry;
        search->copy = *copy;
    }
}

/* False if the list changed on the way.  The first entry is the program's, which stays. */
static bool walk(struct search *search)
{
    const struct link_map *previous = exports_program(), *entry;
    for (unsigned count = 0; (entry = READ(previous->l_next)); previous = entry) {
        if (++count > MAX_OBJECTS || !can_read(entry))
            return false;
        struct link_map copy = {.l_addr = READ(entry->l_addr), .l_ld = READ(entry->l_ld)};
        if (READ(previous->l_next) != entry)
            return false;
        consider(search, entry, &copy);
    }
    /* A freed entry that has been cleared looks like the end of the list. */
    const struct link_map *before = READ(previous->l_prev);
    return before && can_read(before) && READ(before->l_next) == previous;
}

const struct link_map *link_maps_find(uintptr_t address)
{
    struct search search;
    unsigned attempts = 0;
    os_pin_mappings();
    do
        search = (struct search){.address = address};
    while (!walk(&search) && ++attempts < MAX_ATTEMPTS);
    os_unpin_mappings();
    return search.best;
}

/* Unlinking an entry changes the link that led to it, and nothing in the entry itself. */
static bool is_linked(const struct link_map *entry)
{
    const struct link_map *previous = NULL, *now;
    for (unsigned attempts = 0; attempts < MAX_ATTEMPTS; attempts++, previous = now) {
        now = READ(entry->l_prev);
        if (now == previous)
            break;
        if (can_read(now) && READ(now->l_next) == entry)
            return true;
    }
    return false;
}

bool link_maps_have(const struct link_map *entry, uintptr_t bias, uintptr_t dynamic)
{
    os_pin_mappings();
    bool is_there = can_read(entry) && READ(entry->l_addr) == bias &&
                    (uintptr_t)READ(entry->l_ld) == dynamic && is_linked(entry);
    os_unpin_mappings();
    return is_there;
}

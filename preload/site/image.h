/*
 * An ELF object as the loader mapped it.
 *
 * The range that an object occupies has holes, so every read goes through
 * image_bytes_at(), which admits only what a readable segment covers.
 */
#ifndef MCXT_IMAGE_H
#define MCXT_IMAGE_H

#include "site/bytes.h"

#include <elf.h>

struct image {
    uintptr_t bias;
    const Elf64_Phdr *segments;
    size_t segment_count;
    void (*before_read)(const void *address); /* optional: see image_announce() */
    bool is_dynamic_relocated; /* the addresses in the dynamic section include the bias */
};

/* From `address` to the end of its segment; a failure if it lies in none. */
struct bytes image_bytes_at(const struct image *image, uintptr_t address);

/* Says that a page of a large table is about to be read, and perhaps for the first time. */
static inline void image_announce(const struct image *image, const void *address)
{
    if (image->before_read)
        image->before_read(address);
}

/* The first program header of a type, such as PT_DYNAMIC; or NULL. */
static inline const Elf64_Phdr *image_header(const struct image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    }
    return NULL;
}

/* The contents of that segment. */
struct bytes image_segment(const struct image *image, uint32_t type);

/* Empty if there is none. */
struct bytes image_build_id(const struct image *image);

/* The build ID among the contents of one PT_NOTE segment; empty if there is none. */
struct bytes notes_build_id(struct bytes notes, uint64_t segment_alignment);

/*
 * Tells one build from another, and is the same for a file and its image.  The program
 * headers are all there is to go by without a build ID.
 */
static inline uint64_t build_fingerprint(struct bytes build_id, struct bytes program_headers)
{
    return bytes_hash(build_id.left != 0 ? build_id : program_headers, HASH_START);
}

static inline bool elf_header_is_usable(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_phentsize == sizeof(Elf64_Phdr);
}

#endif

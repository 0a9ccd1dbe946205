#include "site/image.h"

struct bytes image_bytes_at(const struct image *image, uintptr_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t offset = address - image->bias - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) && offset < segment->p_filesz)
            return bytes_of((const void *)address, segment->p_filesz - offset);
    }
    return bytes_failure();
}

static struct bytes segment_contents(const struct image *image, const Elf64_Phdr *segment)
{
    return bytes_slice(image_bytes_at(image, image->bias + segment->p_vaddr), 0, segment->p_filesz);
}

struct bytes image_segment(const struct image *image, uint32_t type)
{
    const Elf64_Phdr *segment = image_header(image, type);
    return segment ? segment_contents(image, segment) : bytes_failure();
}

struct bytes notes_build_id(struct bytes notes, uint64_t segment_alignment)
{
    size_t alignment = segment_alignment == 8 ? 8 : 4;
    Elf64_Nhdr note;

    while (bytes_read(&notes, &note, sizeof note)) {
        size_t padded_name_size = align_up(sizeof note + note.n_namesz, alignment) - sizeof note;
        struct bytes owner = bytes_take(&notes, padded_name_size);
        struct bytes contents = bytes_take(&notes, note.n_descsz);
        if (!notes.failed && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(owner.next, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return contents;
        bytes_take(&notes, align_up(note.n_descsz, alignment) - note.n_descsz);
    }
    return bytes_failure();
}

struct bytes image_build_id(const struct image *image)
{
    struct bytes id = bytes_failure();
    for (size_t i = 0; i < image->segment_count && id.left == 0; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_NOTE)
            id = notes_build_id(segment_contents(image, segment), segment->p_align);
    }
    return id;
}

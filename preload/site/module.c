/*
 * Records are never freed, because sites point to them.
 *
 * The loader often gives a new library both the address and the link map of one just
 * unloaded, so module_at() compares the build and the path as well.
 * module_forget_unloaded() cannot: another thread may be unmapping the object.
 */
#include "site/module_record.h"

#include "base/os.h"
#include "site/exports.h"

#include <link.h>

/* Room for some 15,000 modules, mapped a piece at a time. */
#define PIECE_SIZE (64 * KIB)
#define MAX_PIECES 64

#define BUCKET_BITS 6
#define BUCKET_COUNT ((size_t)1 << BUCKET_BITS)

/* Linkers write 8 to 32 bytes, but accept any length. */
#define MAX_BUILD_ID ((size_t)64)

static struct module_record *buckets[BUCKET_COUNT];
static bool any_gone;

static struct {
    char *next;
    size_t left;
    unsigned pieces;
} store;

static struct module_record **bucket_of(const struct loaded_object *object)
{
    uint64_t hash = object->start * UINT64_C(0x9e3779b97f4a7c15);
    return &buckets[hash >> (64 - BUCKET_BITS)];
}

void *module_allocate(size_t size)
{
    size = align_up(size, sizeof(void *));
    if (size > store.left) {
        char *piece = size <= PIECE_SIZE && store.pieces < MAX_PIECES ? os_map(PIECE_SIZE) : NULL;
        if (piece == NULL)
            return NULL;
        store.next = piece;
        store.left = PIECE_SIZE;
        store.pieces++;
    }
    void *memory = store.next;
    store.next += size;
    store.left -= size;
    return memory;
}

static uint64_t image_fingerprint(const struct image *image)
{
    return build_fingerprint(image_build_id(image),
                             bytes_of(image->segments, image->segment_count * sizeof(Elf64_Phdr)));
}

static void write_hexadecimal(char *text, const uint8_t *bytes, size_t count)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < count; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 0xf];
    }
    *text = '\0';
}

static struct module_record *record_create(const struct loaded_object *object,
                                           const struct image *image)
{
    const char *path = loader_path(object);
    size_t path_size = strlen(path) + 1;
    struct bytes id = image_build_id(image);
    size_t id_size = min_size(id.left, MAX_BUILD_ID);

    struct module_record *record = module_allocate(sizeof *record + path_size + 2 * id_size + 1);
    if (record == NULL)
        return NULL;
    memcpy(record->strings, path, path_size);
    write_hexadecimal(record->strings + path_size, id.next, id_size);

    const char *name = basename(record->strings);
    record->module = (struct module){
        .identity = bytes_hash(id_size != 0 ? id : bytes_of(name, strlen(name)), HASH_START),
        .bias = image->bias,
        .path = record->strings,
        .name = name,
        .build_id = record->strings + path_size,
        .is_permanent = exports_is_permanent(object->link_map),
    };
    record->fingerprint = image_fingerprint(image);
    record->is_program = loader_is_program(object);
    record->next = *bucket_of(object);
    *bucket_of(object) = record;
    return record;
}

static void record_mark_gone(struct module_record *record)
{
    any_gone |= record->loaded;
    record->loaded = false;
}

static bool record_describes(const struct module_record *record, const struct loaded_object *object,
                             const struct image *image)
{
    if (record->is_program)
        return true;
    /* Reuse keeps a plugin that is reloaded for ever from filling the table, but needs proof. */
    if (!record->loaded && record->module.build_id[0] == '\0')
        return false;
    return record->module.bias == image->bias && record->fingerprint == image_fingerprint(image) &&
           strcmp(record->module.path, loader_path(object)) == 0;
}

/* Also notices the departure of whatever else was at the object's address. */
static struct module_record *record_find(const struct loaded_object *object,
                                         const struct image *image)
{
    struct module_record *found = NULL;

    for (struct module_record *record = *bucket_of(object); record; record = record->next) {
        if (record->object.start != object->start)
            continue;
        if (record_describes(record, object, image))
            found = record;
        else
            record_mark_gone(record);
    }
    return found;
}

const struct module *module_at(uintptr_t address)
{
    struct loaded_object object;
    if (!loader_find(address, &object))
        return NULL;

    /* An object with gaps is reported a segment at a time, and must still get one record. */
    struct image image = loader_image(&object);
    struct loaded_object by_dynamic_section;
    if (loader_find((uintptr_t)object.link_map->l_ld, &by_dynamic_section))
        object = by_dynamic_section;

    struct module_record *record = record_find(&object, &image);
    if (record == NULL)
        record = record_create(&object, &image);
    if (record == NULL)
        return NULL;

    record->object = object;
    record->load_count += !record->loaded;
    record->loaded = true;
    return &record->module;
}

bool module_is_loaded(struct module_record *record)
{
    if (record->loaded && !loader_still_has(&record->object))
        record_mark_gone(record);
    return record->loaded;
}

bool module_image(struct module_record *record, struct image *image)
{
    if (!module_is_loaded(record))
        return false;
    *image = loader_image(&record->object);
    return record_describes(record, &record->object, image);
}

bool module_forget_unloaded(void)
{
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        for (struct module_record *record = buckets[i]; record; record = record->next)
            module_is_loaded(record);
    }
    bool gone = any_gone;
    any_gone = false;
    return gone;
}

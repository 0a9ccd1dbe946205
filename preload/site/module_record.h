/* What is kept about a module besides its public part, for finding its symbols. */
#ifndef MCXT_MODULE_RECORD_H
#define MCXT_MODULE_RECORD_H

#include "site/loader.h"
#include "site/module.h"

struct module_record {
    struct module module;
    struct module_record *next;
    struct loaded_object object; /* dangles once unloaded */
    uint64_t fingerprint;        /* see build_fingerprint() */
    bool is_program;
    bool loaded;
    unsigned load_count;            /* the same build can come back to the same address */
    struct module_symbols *symbols; /* belongs to symbols.c */
    char strings[];
};

static inline struct module_record *module_record_of(const struct module *module)
{
    return CONTAINER_OF(module, struct module_record, module);
}

/* Zeroed memory that lasts as long as the records, or NULL. */
void *module_allocate(size_t size);

/* Asks the loader, since glibc unloads some objects without a call to dlclose(). */
bool module_is_loaded(struct module_record *record);

/* The same, and also reads the object's headers to make sure that it is this build. */
bool module_image(struct module_record *record, struct image *image);

#endif

/*
 * Libraries that are not laid out as linkers usually have them.  Each must work whether it is
 * opened or preloaded, and call sites must be found behind the wrapper of malloc in it.
 */
#include <elf.h>
#include <gnu/libc-version.h>
#include <limits.h>

#include "../dropin/cases.h"
#include "chunk.h"

#define RULE "MCXT_RULES=generation fn=call_the_wrapper"
#define PRELOADED "TEST_LIBRARY_IS_PRELOADED"

/* A multiple of every page size, and more than the library takes in memory. */
#define APPENDED_OFFSET (512 * KIB)

/* A library's file, in memory. */
static union {
    Elf64_Ehdr header;
    char bytes[APPENDED_OFFSET + 4 * KIB];
} file;

static const char *library_path(const char *variant)
{
    static char path[PATH_MAX];
    const char *program = program_invocation_name;
    snprintf(path, sizeof path, "%.*swrapper_%s.so", (int)(basename(program) - program), program,
             variant);
    return path;
}

static void read_library(const char *variant)
{
    const char *path = library_path(variant);
    int descriptor = open(path, O_RDONLY);
    ssize_t size = read(descriptor, file.bytes, sizeof file.bytes);
    expect(size > 0 && (size_t)size < APPENDED_OFFSET, "cannot read %s", path);
    close(descriptor);
}

static Elf64_Phdr *segments(void)
{
    return (Elf64_Phdr *)(file.bytes + file.header.e_phoff);
}

static Elf64_Phdr *segment_of_type(uint32_t type)
{
    for (size_t i = 0; i < file.header.e_phnum; i++)
        if (segments()[i].p_type == type)
            return &segments()[i];
    finish(CASE_FAILED, "no segment of type %u", type);
}

/* Moves the program headers to a new segment at the end of the file, which is loaded at `address`.
 */
static void move_headers(uint64_t address)
{
    size_t size = file.header.e_phnum * sizeof(Elf64_Phdr);
    memcpy(file.bytes + APPENDED_OFFSET, segments(), size);
    memset(segments(), 0, size);
    file.header.e_phoff = APPENDED_OFFSET;
    segments()[file.header.e_phnum++] = (Elf64_Phdr){.p_type = PT_LOAD,
                                                     .p_flags = PF_R,
                                                     .p_offset = APPENDED_OFFSET,
                                                     .p_vaddr = address,
                                                     .p_filesz = 4 * KIB,
                                                     .p_memsz = 4 * KIB,
                                                     .p_align = segment_of_type(PT_LOAD)->p_align};
}

static bool glibc_finds_objects(void)
{
    return strverscmp(gnu_get_libc_version(), "2.35") >= 0;
}

__attribute__((noinline)) static void call_the_wrapper(void *library, bool is_site_known)
{
    void *(*allocate)(size_t) = find_symbol(library, "wrapper_allocate");
    for (int i = 0; i < 1000; i++) {
        void *block = allocate(100);
        require(block);
        if (is_site_known && running_under(AUTO))
            require(word_method(chunk_word(block)) == METHOD_GENERATION);
        free(block);
    }
}

/* Opens `file`, and then runs the case again with it preloaded, between the shim and libc. */
static void use_library(bool is_site_known)
{
    if (getenv(PRELOADED)) {
        call_the_wrapper(RTLD_DEFAULT, is_site_known);
        return;
    }
    char path[64], preload[PATH_MAX];
    int descriptor = memfd_create("library", 0);
    require(write(descriptor, file.bytes, sizeof file.bytes) == sizeof file.bytes);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    void *library = dlopen(path, RTLD_NOW);
    expect(library, "%s", dlerror());
    call_the_wrapper(library, is_site_known);

    snprintf(preload, sizeof preload, "%s %s", getenv("LD_PRELOAD") ?: "", path);
    require(setenv("LD_PRELOAD", preload, 1) == 0 && setenv(PRELOADED, "1", 1) == 0);
    restart();
}

CASE(a_function_realigns_its_stack, GLIBC | AUTO, RULE)
{
    read_library("realigning");
    use_library(true);
}

CASE(there_is_no_eh_frame_header, GLIBC | AUTO, RULE)
{
    read_library("plain");
    segment_of_type(PT_GNU_EH_FRAME)->p_type = PT_NULL;
    use_library(true);
}

/* As a linker leaves it if it cannot make sense of some record. */
CASE(the_eh_frame_header_has_no_table, GLIBC | AUTO, RULE)
{
    read_library("plain");
    memset(file.bytes + segment_of_type(PT_GNU_EH_FRAME)->p_offset + 2, 0xff, 2);
    use_library(true);
}

CASE(there_are_no_unwind_tables, GLIBC | AUTO, RULE)
{
    read_library("bare");
    use_library(false);
}

/* As BOLT does.  This also leaves a gap before the last segment. */
CASE(the_program_headers_are_at_the_end, GLIBC | AUTO, RULE)
{
    read_library("plain");
    move_headers(APPENDED_OFFSET);
    use_library(true);
}

CASE(the_program_headers_are_further_in_memory_than_in_the_file, GLIBC | AUTO, RULE)
{
    read_library("plain");
    move_headers(2 * APPENDED_OFFSET);
    use_library(glibc_finds_objects());
}

CASE(the_program_headers_are_not_loaded, GLIBC | AUTO, RULE)
{
    read_library("plain");
    move_headers(APPENDED_OFFSET);
    file.header.e_phnum--;
    use_library(false);
}

CASE(a_library_is_prelinked, GLIBC | AUTO | SYSTEM, RULE)
{
    read_library("prelinked");
    use_library(glibc_finds_objects());
}

CASE(a_library_is_loaded_below_its_link_address, GLIBC | AUTO | SYSTEM, RULE)
{
    read_library("high");
    use_library(glibc_finds_objects());
}

/* From 2.35 glibc does not relocate such a section.  The second is what gVisor's vDSO is like. */
CASE(the_dynamic_section_is_read_only, GLIBC | AUTO | SYSTEM, RULE)
{
    read_library("plain");
    segment_of_type(PT_DYNAMIC)->p_flags = PF_R;
    use_library(true);
}

CASE(a_read_only_dynamic_section_has_addresses_above_the_library, GLIBC | AUTO | SYSTEM, RULE)
{
    read_library("high");
    segment_of_type(PT_DYNAMIC)->p_flags = PF_R;
    use_library(glibc_finds_objects());
}

/* There the library has a libc of its own, so it reaches the shim only through a pointer. */
CASE(a_library_is_in_another_namespace, GLIBC | AUTO, RULE)
{
    void *library = dlmopen(LM_ID_NEWLM, library_path("plain"), RTLD_NOW);
    expect(library, "%s", dlerror());
    *(__typeof__(malloc) **)find_symbol(library, "wrapper_malloc") = malloc;
    call_the_wrapper(library, glibc_finds_objects());
    require(dlclose(library) == 0);
}

/* Modules and their symbols, through libraries that are loaded, unloaded and tampered with. */
#include "../suite.h"
#include "site/exports.h"
#include "site/module.h"
#include "site/symbols.h"
#include "site/unwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BUILT(variant) PLUGIN_FOLDER "/plugin_" variant ".so"
#define EXPORTED_NAMES "plugin_entry __plugin_alias "
#define NAMES_SIZE 256

struct plugin {
    void *handle;
    const struct module *module;
    uintptr_t exported;
    uintptr_t hidden;
};

static char folder[] = "/tmp/mcxt-plugins-XXXXXX";
static bool privileged;

unsigned long __real_getauxval(unsigned long type);
unsigned long __wrap_getauxval(unsigned long type);
unsigned long __wrap_getauxval(unsigned long type)
{
    return type == AT_SECURE ? privileged : __real_getauxval(type);
}

static void enter_folder(void)
{
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
}

static void remove_folder(void)
{
    ck_assert_int_eq(chdir(folder), 0);
    unlink("plugin.so");
    unlink("moved.so");
    ck_assert_int_eq(rmdir(folder), 0);
}

/* Writes over plugin.so in place, as cp does. */
static void install(const char *built)
{
    int from = open(built, O_RDONLY);
    int to = open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC, 0700);
    ck_assert_int_gt(sendfile(to, from, NULL, 64 * MIB), 0);
    close(from);
    close(to);
}

static struct plugin load(const char *path)
{
    struct plugin plugin = {.handle = dlopen(path, RTLD_NOW)};
    ck_assert_msg(plugin.handle != NULL, "%s", dlerror());
    plugin.exported = (uintptr_t)dlsym(plugin.handle, "plugin_entry");
    plugin.hidden = ((uintptr_t(*)(void))plugin.exported)();
    plugin.module = module_at(plugin.exported);
    ck_assert_ptr_nonnull(plugin.module);
    return plugin;
}

static struct plugin load_copy(const char *built)
{
    install(built);
    return load("./plugin.so");
}

static bool append_if_new(const char *name, void *names)
{
    size_t length = strlen(names);
    if (strstr(names, name) == NULL)
        snprintf((char *)names + length, NAMES_SIZE - length, "%s ", name);
    return false;
}

static const char *names_at(const struct module *module, uintptr_t address)
{
    static char names[NAMES_SIZE];
    names[0] = '\0';
    errno = EDOM;
    bool stopped = symbols_visit(module, address - module->bias, append_if_new, names);
    ck_assert(errno == EDOM && !stopped);
    return names;
}

static void expect_names(struct plugin plugin, const char *hidden_names)
{
    ck_assert_str_eq(names_at(plugin.module, plugin.exported), EXPORTED_NAMES);
    ck_assert_str_eq(names_at(plugin.module, plugin.hidden), hidden_names);
}

START_TEST(only_loaded_objects_are_modules)
{
    int local;
    ck_assert_ptr_null(module_at(0));
    ck_assert_ptr_null(module_at((uintptr_t)&local));

    struct plugin plugin = load(BUILT("first"));
    ck_assert_ptr_eq(module_at(plugin.hidden), plugin.module);
    ck_assert_str_eq(plugin.module->path, BUILT("first"));
    ck_assert_str_eq(plugin.module->name, "plugin_first.so");
    ck_assert_str_eq(plugin.module->build_id, "0123456789abcdef");
}
END_TEST

/* Stored site IDs depend on these two values: FNV-1a of the build ID, and of "plugin.so". */
START_TEST(identity_comes_from_the_build_id_or_else_the_name)
{
    ck_assert_uint_eq(load(BUILT("first")).module->identity, UINT64_C(0x9ed00e1af2c13f65));
    const struct module *anonymous = load_copy(BUILT("no_id")).module;
    ck_assert_str_eq(anonymous->build_id, "");
    ck_assert_uint_eq(anonymous->identity, UINT64_C(0xea397bd923c44e56));
}
END_TEST

START_TEST(unloading_is_reported_once)
{
    struct plugin plugin = load(BUILT("first"));
    ck_assert(!module_forget_unloaded());
    dlclose(plugin.handle);
    ck_assert(module_forget_unloaded());
    ck_assert(!module_forget_unloaded());
    ck_assert_ptr_null(module_at(plugin.exported));
    expect_names(plugin, "first ");
}
END_TEST

START_TEST(a_replacement_at_the_same_address_is_a_new_module)
{
    struct plugin old = load_copy(BUILT("first"));
    expect_names(old, "first ");
    dlclose(old.handle);
    struct plugin new = load_copy(BUILT("other"));

    ck_assert_uint_eq(new.exported, old.exported);
    ck_assert_uint_ne(new.module->identity, old.module->identity);
    ck_assert(module_forget_unloaded());
    expect_names(new, "other ");
    ck_assert_str_eq(names_at(old.module, old.hidden), "");
}
END_TEST

START_TEST(reloading_one_build_reuses_its_record)
{
    struct plugin before = load_copy(BUILT("first"));
    dlclose(before.handle);
    ck_assert(module_forget_unloaded());
    ck_assert_ptr_eq(load("./plugin.so").module, before.module);
}
END_TEST

START_TEST(modules_and_steps_need_only_memory_system_calls)
{
    uintptr_t address = (uintptr_t)dlsym(dlopen(BUILT("first"), RTLD_NOW), "plugin_entry");
    uintptr_t hidden = ((uintptr_t(*)(void))address)();
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_futex, 4, 0), /* only before glibc 2.35 */
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mmap, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    struct frame_step step;

    remove_folder();
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        _exit(EXIT_FAILURE);
    bool worked = module_at(address) != NULL && module_at((uintptr_t)load) != NULL &&
                  unwind_find_step(hidden + 1, &step) && !module_forget_unloaded();
    _exit(worked ? EXIT_SUCCESS : EXIT_FAILURE);
}
END_TEST

static const struct {
    const char *path;
    const char *hidden_names;
} builds[] = {
    {BUILT("first"), "first "},
    {BUILT("no_id"), "first "},
    {BUILT("stripped"), ""},
};

START_TEST(names_come_from_both_tables)
{
    struct plugin plugin = load(builds[_i].path);
    int free_descriptor = dup(0);
    close(free_descriptor);

    expect_names(plugin, builds[_i].hidden_names);
    ck_assert_str_eq(names_at(plugin.module, plugin.module->bias), "");
    ck_assert_str_eq(names_at(plugin.module, plugin.module->bias - 1), "");
    ck_assert_int_eq(dup(0), free_descriptor);
}
END_TEST

START_TEST(a_deleted_file_leaves_the_exported_names_until_unloaded)
{
    struct plugin plugin = load_copy(builds[_i].path);
    unlink("plugin.so");
    expect_names(plugin, "");
    dlclose(plugin.handle);
    ck_assert_str_eq(names_at(plugin.module, plugin.exported), "");
}
END_TEST

START_TEST(a_replaced_file_is_not_believed)
{
    struct plugin plugin = load_copy(builds[_i].path);
    unlink("plugin.so");
    install(BUILT("other"));
    expect_names(plugin, "");
}
END_TEST

START_TEST(a_pipe_in_place_of_the_file_does_not_block)
{
    struct plugin plugin = load_copy(BUILT("first"));
    unlink("plugin.so");
    ck_assert_int_eq(mkfifo("plugin.so", 0600), 0);
    expect_names(plugin, "");
}
END_TEST

START_TEST(a_file_is_found_after_a_rename_and_a_chdir)
{
    struct plugin plugin = load_copy(BUILT("first"));
    ck_assert_int_eq(rename("plugin.so", "moved.so"), 0);
    ck_assert_int_eq(chdir("/"), 0);
    expect_names(plugin, "first ");
}
END_TEST

START_TEST(a_file_cut_short_after_unloading_is_not_read)
{
    struct plugin plugin = load_copy(BUILT("first"));
    expect_names(plugin, "first ");
    dlclose(plugin.handle);
    ck_assert_int_eq(truncate("plugin.so", 0), 0);
    ck_assert_str_eq(names_at(plugin.module, plugin.hidden), "");
}
END_TEST

START_TEST(a_privileged_program_reads_no_file)
{
    privileged = true;
    expect_names(load(BUILT("first")), "");
}
END_TEST

struct tiny_library {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Dyn dynamic[4];
    Elf64_Sym symbol;
    uint32_t hash[2];
    char strings[8];
};

/* Valgrind loads objects this low.  An address is then near the object with or without its bias. */
START_TEST(dynamic_entries_are_read_right_under_a_small_bias)
{
    bool is_writable = _i;
    struct tiny_library *library = mmap((void *)MIB, sizeof *library, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(library, MAP_FAILED);
    uintptr_t bias = (uintptr_t)library, added = is_writable ? bias : 0;
    *library = (struct tiny_library){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_phoff = offsetof(struct tiny_library, segment),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1},
        .segment = {.p_type = PT_DYNAMIC,
                    .p_flags = is_writable ? PF_R | PF_W : PF_R,
                    .p_vaddr = offsetof(struct tiny_library, dynamic)},
        .dynamic = {{DT_SYMTAB, {added + offsetof(struct tiny_library, symbol)}},
                    {DT_HASH, {added + offsetof(struct tiny_library, hash)}},
                    {DT_STRTAB, {added + offsetof(struct tiny_library, strings)}}},
        .symbol = {.st_shndx = 1, .st_value = 42},
        .hash = {0, 1},
        .strings = "name",
    };
    char name[] = "tiny.so";
    struct link_map map = {.l_addr = bias, .l_name = name, .l_ld = library->dynamic};
    ck_assert_uint_eq((uintptr_t)exports_find(&map, "name"), bias + 42);
}
END_TEST

START_TEST(the_vdso_is_a_module_with_names)
{
    const struct link_map *vdso = exports_program()->l_next;
    void *function =
        exports_find(vdso, "__vdso_clock_gettime") ?: exports_find(vdso, "__kernel_clock_gettime");
    ck_assert_ptr_nonnull(function);
    ck_assert_ptr_nonnull(
        strstr(names_at(module_at((uintptr_t)function), (uintptr_t)function), "clock_gettime"));
}
END_TEST

void split_off(void) __asm__("_ZN5space4workEi.part.0.cold");
void split_off(void)
{
}

static bool append(const char *name, void *stream)
{
    fprintf(stream, "%s ", name);
    return strstr(name, "cold") != NULL;
}

START_TEST(a_split_function_goes_by_every_spelling)
{
    char names[NAMES_SIZE];
    FILE *stream = fmemopen(names, sizeof names, "w");
    const struct module *program = module_at((uintptr_t)split_off);

    ck_assert(symbols_visit(program, (uintptr_t)split_off - program->bias, append, stream));
    fclose(stream);
    ck_assert_str_eq(names, "space::work _ZN5space4workEi _ZN5space4workEi.part.0.cold ");
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("plugins");
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_test(tests, only_loaded_objects_are_modules);
    tcase_add_test(tests, identity_comes_from_the_build_id_or_else_the_name);
    tcase_add_test(tests, unloading_is_reported_once);
    if (getenv("TEST_EMULATED")) {
        puts("skipped: three tests need seccomp or reused addresses, which the emulator lacks");
    } else {
        tcase_add_test(tests, a_replacement_at_the_same_address_is_a_new_module);
        tcase_add_test(tests, reloading_one_build_reuses_its_record);
        tcase_add_test(tests, modules_and_steps_need_only_memory_system_calls);
    }
    tcase_add_loop_test(tests, names_come_from_both_tables, 0, COUNT_OF(builds));
    tcase_add_loop_test(tests, a_deleted_file_leaves_the_exported_names_until_unloaded, 0,
                        COUNT_OF(builds));
    tcase_add_loop_test(tests, a_replaced_file_is_not_believed, 0, COUNT_OF(builds));
    tcase_add_test(tests, a_pipe_in_place_of_the_file_does_not_block);
    tcase_add_test(tests, a_file_is_found_after_a_rename_and_a_chdir);
    tcase_add_test(tests, a_file_cut_short_after_unloading_is_not_read);
    tcase_add_test(tests, a_privileged_program_reads_no_file);
    tcase_add_loop_test(tests, dynamic_entries_are_read_right_under_a_small_bias, 0, 2);
    if (getauxval(AT_SYSINFO_EHDR) != 0)
        tcase_add_test(tests, the_vdso_is_a_module_with_names);
    tcase_add_test(tests, a_split_function_goes_by_every_spelling);
    return run_case("modules and symbols", tests);
}

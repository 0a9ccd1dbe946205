#include <dirent.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "cases.h"

void finish(int status, const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    _exit(write(STDOUT_FILENO, line, strlen(line)) < 0 ? CASE_FAILED : status);
}

void *need_symbol(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address)
        skip("needs %s()", name);
    return address;
}

void need_real_kernel(const char *what)
{
    if (getenv("TEST_EMULATED"))
        skip("needs %s, which the emulator does not give", what);
}

size_t proc_bytes(const char *path, const char *field)
{
    char text[8192] = "";
    int fd = open(path, O_RDONLY);
    const char *line = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strstr(text, field) : NULL;
    if (!line)
        skip("needs %s in %s", field, path);
    close(fd);
    return strtoul(line + strlen(field), NULL, 10) * KIB;
}

size_t resident_bytes(void)
{
    return proc_bytes("/proc/self/smaps_rollup", "Anonymous:");
}

void expect_resident_below(size_t bound)
{
    size_t resident = resident_bytes();
    expect(resident < bound, "%zu KiB are resident, bound %zu", resident / KIB, bound / KIB);
}

void expect_peak_below(size_t bound, unsigned settings)
{
    if (running_under(settings))
        need_real_kernel("a peak RSS of its own");
    size_t peak = running_under(settings) ? proc_bytes("/proc/self/status", "VmHWM:") : 0;
    expect(peak < bound, "RSS reached %zu KiB, bound %zu", peak / KIB, bound / KIB);
}

void *filled(size_t size, int byte)
{
    void *block = malloc(size);
    expect(block, "malloc(%zu) returned NULL", size);
    return memset(block, byte, size);
}

bool holds(const void *block, size_t size, int byte)
{
    const unsigned char *bytes = block;
    return size == 0 ||
           (bytes && bytes[0] == (unsigned char)byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

bool is_aligned(const void *block, size_t alignment)
{
    return block && (uintptr_t)block % alignment == 0;
}

void fill_all(void **blocks, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        blocks[i] = filled(size, (int)i);
}

void free_all(void **blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
}

void churn(unsigned seed, int steps)
{
    void *blocks[32] = {NULL};
    unsigned sizes[COUNT(blocks)] = {0};
    for (int step = 0; step < steps; step++) {
        int i = rand_r(&seed) % COUNT(blocks), bits = 4 + rand_r(&seed) % 15;
        expect(holds(blocks[i], sizes[i], i), "a live block was overwritten");
        free(blocks[i]);
        sizes[i] = 1 + rand_r(&seed) % (1 << bits);
        blocks[i] = filled(sizes[i], i);
    }
    free_all(blocks, COUNT(blocks));
}

void *guarded_stack(size_t size)
{
    size_t guard = 2 * MIB;
    char *area = mmap(NULL, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(area != MAP_FAILED && mprotect(area + guard, size, PROT_READ | PROT_WRITE) == 0);
    return area + guard;
}

pthread_t spawn(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

void join(pthread_t thread)
{
    require(pthread_join(thread, NULL) == 0);
}

void reap(pid_t child)
{
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child);
    expect(!WIFSIGNALED(status), "a child was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status))
        _exit(WEXITSTATUS(status)); /* The child has said why. */
}

void run_in_child(void (*body)(void))
{
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    reap(child);
}

void *load_module(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "$ORIGIN/.libs/%s.so", name);
    void *module = dlopen(path, RTLD_NOW);
    expect(module, "%s", dlerror());
    return module;
}

void *find_symbol(void *module, const char *name)
{
    void *address = dlsym(module, name);
    expect(address, "%s is not defined", name);
    return address;
}

size_t count_threads(void)
{
    size_t count = 0;
    DIR *tasks = opendir("/proc/self/task");
    require(tasks);
    for (struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* Prints its own module's name and identity, and a function's name, after covering its tracks. */
#include "site/symbols.h"
#include "site/unwind.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool print(const char *name, void *stream)
{
    return fprintf(stream, "%s\n", name) > 0;
}

/* Runs before every constructor, libc's included.  The caller is the loader. */
static void step_before_constructors(void)
{
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    struct frame_step step;
    if (!unwind_find_step(caller, &step) || module_at(caller) == NULL)
        _exit(EXIT_FAILURE);
}

__attribute__((used, section(".preinit_array"))) static void (*const early)(void) =
    step_before_constructors;

int main(int argc, char **argv)
{
    if (getenv("DELETE_SELF") != NULL)
        unlink(argv[0]);
    for (int i = 0; i < argc; i++)
        memset(argv[i], 'x', strlen(argv[i]));

    const struct module *self = chdir("/") == 0 ? module_at((uintptr_t)print) : NULL;
    if (self == NULL)
        return EXIT_FAILURE;
    printf("%s %016llx ", self->name, (unsigned long long)self->identity);
    return !symbols_visit(self, (uintptr_t)print - self->bias, print, stdout);
}

/*
 * Reads the settings before libc has set `environ`, prints them, and writes an empty report.
 * "probe parent" first runs another probe, as a process that has the shim loaded.
 */
#include "modes/report/report.h"
#include "place/rule_list.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct settings settings;

static void start(void)
{
    char **environment = environ; /* a sanitizer may have set it already */
    environ = NULL;
    settings_read(&settings);
    report_prepare(&settings);
    environ = environment;
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = start;

static bool run_child(void)
{
    int shim = open("libmcxtshim.so", O_RDONLY);
    if (shim >= 0 && mmap(NULL, 1, PROT_READ, MAP_PRIVATE, shim, 0) == MAP_FAILED)
        return false;
    if (fork() == 0) {
        execl("./probe", "probe", NULL);
        _exit(EXIT_FAILURE);
    }
    int status = -1;
    wait(&status);
    return status == 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "parent") == 0 && !run_child())
        return EXIT_FAILURE;

    printf("%s %s\n", settings.program, policy_name(settings.policy));
    for (size_t i = 0; i < settings.rule_count; i++) {
        const struct rule *rule = &settings.rules[i];
        if (!rule->in_program)
            continue;
        printf("%s %zu..%zu %s", policy_name(rule->policy), rule->min_size, rule->max_size,
               rule->program_glob != NULL ? rule->program_glob : "*");
        for (const struct frame_selector *s = rule->frame_selectors; s != NULL; s = s->next)
            printf(" %s", s->glob);
        printf(" %s\n", rule->arena != NULL ? rule->arena : "-");
    }
    fflush(stdout);

    static bool matched[RULES_MAX_COUNT];
    report_write(&(struct report){.settings = &settings, .rule_matched = matched});
    return EXIT_SUCCESS;
}

/*
 * hold STEP...: a program whose memory is known, whatever its allocator.
 *
 *   map=MIB  hold that much, in place of what was held    sleep=MS  wait
 *   spin=MS  use that much CPU time                       fork      go on in two processes
 *   detach   go on as a daemon, while the parent exits
 *   ignore   go on in a child, whose end the parent sees with SIGCHLD ignored
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void hold(size_t size)
{
    static void *held;
    static size_t held_size;
    if (held_size > 0)
        munmap(held, held_size);
    held_size = size;
    held =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static void spin(long milliseconds)
{
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) {
    }
}

static void go_on_ignored(void)
{
    signal(SIGCHLD, SIG_IGN);
    if (fork() != 0) {
        wait(NULL);
        _exit(EXIT_SUCCESS);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *equals = strchr(argv[i], '=');
        long amount = equals ? strtol(equals + 1, NULL, 10) : 0;
        if (strncmp(argv[i], "map=", 4) == 0)
            hold((size_t)amount << 20);
        else if (strncmp(argv[i], "sleep=", 6) == 0)
            usleep(amount * 1000);
        else if (strncmp(argv[i], "spin=", 5) == 0)
            spin(amount);
        else if (strcmp(argv[i], "ignore") == 0)
            go_on_ignored();
        else if ((strcmp(argv[i], "fork") == 0 ? fork() : daemon(1, 1)) < 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

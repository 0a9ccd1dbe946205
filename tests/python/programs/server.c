/*
 * server serve SOCKET [OPTION...]: a server on a Unix socket, which it removes on SIGTERM.
 *
 *   slow     wait before listening    daemon    detach first      stubborn  ignore SIGTERM
 *   prefork  share 32 MiB with two workers, and replace those that die
 *   nobody   change user, and then fork the process that serves
 *   backends fork a process for each client, which lasts as long as its connection
 *
 * server ask SOCKET [REQUEST...]: a client, which prints each answer.
 *
 *   hold=MIB  hold that much in place of what was held    crash  end with SIGSEGV
 *   exit=N    end with that status                        other  do nothing
 *
 * server stay SOCKET [REQUEST...]: the same, but it then keeps its connections open for ever.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WORKERS = 2,
    SHARED_MIB = 32,
    NOBODY = 65534,
    SLOW_START_MICROSECONDS = 300000
};

static struct sockaddr_un address = {.sun_family = AF_UNIX};

static void hold(long mib)
{
    static void *held;
    static size_t held_size;
    if (held_size > 0)
        munmap(held, held_size);
    held_size = (size_t)mib << 20;
    held = mmap(NULL, held_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                -1, 0);
}

static void stop(int number)
{
    (void)number;
    unlink(address.sun_path);
    _exit(EXIT_SUCCESS);
}

static _Noreturn void await_hangup(int client)
{
    char ignored;
    while (read(client, &ignored, 1) > 0) {
    }
    _exit(EXIT_SUCCESS);
}

static _Noreturn void answer(int listener, bool has_backends)
{
    enum {
        REQUEST_BYTES = 64
    };
    char *request = malloc(REQUEST_BYTES);
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (has_backends && fork() != 0) {
            close(client);
            continue;
        }
        memset(request, 0, REQUEST_BYTES);
        if (read(client, request, REQUEST_BYTES - 1) < 0)
            _exit(EXIT_FAILURE);
        if (strncmp(request, "hold=", 5) == 0)
            hold(strtol(request + 5, NULL, 10));
        else if (strncmp(request, "exit=", 5) == 0)
            _exit((int)strtol(request + 5, NULL, 10));
        else if (strcmp(request, "crash") == 0)
            raise(SIGSEGV);
        send(client, "done\n", 5, MSG_NOSIGNAL);
        if (has_backends)
            await_hangup(client);
        close(client);
    }
}

static _Noreturn void keep_workers(int listener)
{
    hold(SHARED_MIB);
    for (int started = 0;; started++) {
        if (started >= WORKERS)
            wait(NULL);
        if (fork() == 0)
            answer(listener, false);
    }
}

static bool has(char **options, const char *name)
{
    while (*options && strcmp(*options, name) != 0)
        options++;
    return *options != NULL;
}

static int serve(char **options)
{
    if (has(options, "daemon") && daemon(1, 0) != 0)
        return EXIT_FAILURE;
    if (has(options, "slow"))
        usleep(SLOW_START_MICROSECONDS);
    signal(SIGTERM, has(options, "stubborn") ? SIG_IGN : stop);
    unlink(address.sun_path);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        return EXIT_FAILURE;
    if (has(options, "nobody") && (setuid(NOBODY) != 0 || daemon(1, 1) != 0))
        return EXIT_FAILURE;
    if (has(options, "prefork"))
        keep_workers(listener);
    answer(listener, has(options, "backends"));
}

static bool ask(const char *request, bool stays)
{
    char reply[16] = "";
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (server < 0)
        return false;
    bool is_answered = connect(server, (struct sockaddr *)&address, sizeof address) == 0 &&
                       write(server, request, strlen(request)) > 0 &&
                       read(server, reply, sizeof reply - 1) > 0;
    if (!stays)
        close(server);
    printf("%s: %s", request, is_answered ? reply : "no answer\n");
    return is_answered;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[2]);
    if (strcmp(argv[1], "serve") == 0)
        return serve(argv + 3);
    bool stays = strcmp(argv[1], "stay") == 0;
    for (int i = 3; i < argc; i++)
        if (!ask(argv[i], stays))
            return EXIT_FAILURE;
    fflush(stdout);
    if (stays)
        pause();
    return EXIT_SUCCESS;
}

/*
 * fork() takes the lock of stdio's list after it has run the fork handlers.  A handler that
 * locks the heap before that closes a cycle: getline() holds a stream and waits for the heap,
 * and fflush(NULL) holds the list and waits for the stream.
 */
#include <pthread.h>

#include "support.h"

#define FORKS 200
#define PATIENCE_SECONDS 20

/* Large enough to need a lock in any allocator. */
#define BUFFER_SIZE (256 * KIB)

static void *allocate_under_stream_lock(void *stream)
{
    for (;;) {
        flockfile(stream);
        for (int i = 0; i < 100; i++)
            free(malloc(BUFFER_SIZE));
        funlockfile(stream);
        usleep(1);
    }
    return NULL;
}

static void *flush_all(void *unused)
{
    for (;;) {
        fflush(NULL);
        usleep(1);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    alarm(PATIENCE_SECONDS);
    REQUIRE(pthread_create(&thread, NULL, allocate_under_stream_lock, stdout) == 0 &&
                pthread_create(&thread, NULL, flush_all, NULL) == 0,
            "cannot start a thread");
    for (int i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(fflush(NULL));
        REQUIRE(wait_for(child) == 0, "a child failed");
    }
    _exit(0);
}

/* Its main thread exits at once.  Another keeps 16 MiB, and answers each line with a line. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_SIZE 256
#define CHUNKS 65536

static void *volatile escaped;
static pthread_t main_thread;

static __attribute__((noinline)) void keep_chunks(void)
{
    for (int i = 0; i < CHUNKS; i++) {
        void *chunk = malloc(CHUNK_SIZE);
        if (chunk == NULL)
            abort();
        escaped = memset(chunk, 1, CHUNK_SIZE);
    }
}

static void *serve(void *unused)
{
    char line[32];
    pthread_join(main_thread, NULL);
    keep_chunks();
    while (fgets(line, sizeof line, stdin) != NULL)
        if (puts("done") == EOF || fflush(stdout) != 0)
            abort();
    return unused;
}

int main(void)
{
    pthread_t thread;
    main_thread = pthread_self();
    if (pthread_create(&thread, NULL, serve, NULL) != 0)
        abort();
    pthread_exit(NULL);
}

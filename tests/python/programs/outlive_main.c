/* A program whose main thread exits at once, while another holds 32 MiB for a second. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HELD_BYTES = 32 << 20
};

static pthread_t main_thread;

static void *hold(void *unused)
{
    pthread_join(main_thread, NULL);
    if (mmap(NULL, HELD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
             -1, 0) == MAP_FAILED)
        exit(EXIT_FAILURE);
    sleep(1);
    return unused;
}

int main(void)
{
    pthread_t thread;
    main_thread = pthread_self();
    if (pthread_create(&thread, NULL, hold, NULL) != 0)
        return EXIT_FAILURE;
    pthread_exit(NULL);
}

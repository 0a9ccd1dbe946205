/* Prints its own mappings, and never allocates. */
#include <fcntl.h>
#include <unistd.h>

int main(void)
{
    char buffer[4096];
    int file = open("/proc/self/smaps", O_RDONLY | O_CLOEXEC);
    ssize_t length;
    while ((length = read(file, buffer, sizeof buffer)) > 0)
        if (write(STDOUT_FILENO, buffer, (size_t)length) != length)
            return 1;
    return length != 0;
}

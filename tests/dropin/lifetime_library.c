#include "lifetime.h"

__attribute__((constructor)) static void start(int argc, char **argv)
{
    if (argc > 2)
        before_the_shim_starts(argv[1]);
}

__attribute__((destructor)) static void stop(void)
{
    after_the_shim_stops();
}

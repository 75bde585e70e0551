/* Targets that have little memory to spare. Each step allocates from 2^17 different stacks. */
#include <sys/mman.h>

#include "tests/targets/target.h"

enum { LEVELS = 17 };

/* NOLINTNEXTLINE(misc-no-recursion): each path through it is another stack */
static FRAME void branch(int levels, unsigned path)
{
    static volatile int turns;
    if (!levels) {
        free(keep(malloc(16)));
    } else if (path & 1) {
        branch(levels - 1, path >> 1);
        turns++;
    } else {
        branch(levels - 1, path >> 1);
        turns--;
    }
}

static void serve(void)
{
    while (wait_for_test())
        for (unsigned path = 0; path < 1 << LEVELS; path++)
            branch(LEVELS, path);
}

static void lock_first(void)
{
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    serve();
}

static void lock_last(void)
{
    serve();
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
}

/* Takes 24 MiB of address space at its end. */
static void grow_last(void)
{
    serve();
    keep(malloc(24 << 20));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"flat", serve},
                                                {"lock_first", lock_first},
                                                {"lock_last", lock_last},
                                                {"grow_last", grow_last}};
    return RUN_SCENARIO(scenarios, argc > 1 ? argv[1] : NULL);
}

/*
 * At each step, allocates and frees 2,000 blocks of 100 bytes, each by a stack that it has never
 * had before, and leaks one block of 1,000 bytes by a stack that is always the same.
 */
#include "tests/targets/target.h"

enum { PATHS_IN_A_STEP = 2000, TURNS = 20 };

static void wander(unsigned path, int turns);

static FRAME void arrive(void)
{
    free(keep(malloc(100)));
}

static FRAME void turn_left(unsigned path, int turns)
{
    wander(path, turns);
    keep("left");
}

static FRAME void turn_right(unsigned path, int turns)
{
    wander(path, turns);
    keep("right");
}

static FRAME void wander(unsigned path, int turns)
{
    if (turns == 0)
        arrive();
    else
        (path & 1 ? turn_left : turn_right)(path >> 1, turns - 1);
    keep("wander");
}

static FRAME void leak_block(void)
{
    keep(malloc(1000));
}

int main(void)
{
    for (unsigned path = 0; wait_for_test();) {
        for (int i = 0; i < PATHS_IN_A_STEP; i++)
            wander(path++, TURNS);
        leak_block();
    }
    return 0;
}

/*
 * At each step, and once more at the end, leaks 100 blocks of 1,000 bytes and 50 times grows a
 * block from 100 to 200 bytes and frees it. It builds with any compiler, libc and allocator.
 */
#include "tests/targets/target.h"

static FRAME void leak_block(void)
{
    memset(keep(malloc(1000)), 1, 1000); /* the leak */
}

static FRAME void use_scratch(void)
{
    char *block = keep(calloc(10, 10));
    CHECK(block[99] == 0);
    block[99] = 7;
    block = keep(realloc(block, 200));
    CHECK(block[99] == 7);
    free(block);
}

static FRAME void serve(void)
{
    for (int i = 0; i < 100; i++)
        leak_block();
    for (int i = 0; i < 50; i++)
        use_scratch();
}

int main(void)
{
    void *early = keep(malloc(777));
    while (wait_for_test())
        serve();
    serve();
    free(early);
    return 0;
}

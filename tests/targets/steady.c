/* At each step, allocates and frees 20,000 blocks of 200 bytes, a hundred at a time. */
#include "tests/targets/target.h"

static FRAME void *pass_through(void)
{
    return keep(malloc(200));
}

int main(void)
{
    while (wait_for_test()) {
        for (int round = 0; round < 200; round++) {
            void *blocks[100];
            for (size_t i = 0; i < COUNT_OF(blocks); i++)
                blocks[i] = pass_through();
            for (size_t i = 0; i < COUNT_OF(blocks); i++)
                free(blocks[i]);
        }
    }
    return 0;
}

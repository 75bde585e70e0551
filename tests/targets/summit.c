/* Three sites whose own high-water marks fall before, at and after the peak of the process. */
#include "tests/targets/target.h"

static void *blocks[300];

#define SITE(name, first, count, size)                                                             \
    static FRAME void name(void)                                                                   \
    {                                                                                              \
        for (int i = (first); i < (first) + (count); i++)                                          \
            blocks[i] = keep(malloc(size));                                                        \
    }

SITE(before_peak, 0, 100, 1000)
SITE(at_peak, 100, 100, 2000)
SITE(after_peak, 200, 100, 1500)

static void release(int first, int count)
{
    for (int i = first; i < first + count; i++)
        free(blocks[i]);
}

static FRAME void short_lived(void)
{
    for (int i = 0; i < 40; i++)
        free(keep(malloc(10)));
}

int main(void)
{
    before_peak();
    release(0, 75);
    at_peak();
    usleep(50000);
    release(100, 90);
    after_peak();
    short_lived();
    return 0;
}

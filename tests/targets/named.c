/* Allocates blocks of telltale sizes from code that an optimiser inlines, clones and splits. */
#include <stdlib.h>
#include <string.h>

static void *volatile kept;

static inline __attribute__((always_inline)) void innermost(size_t size)
{
    kept = malloc(size); /* line: innermost */
}

static inline __attribute__((always_inline)) void middle(size_t size)
{
    innermost(size); /* line: middle */
    kept = NULL;
}

__attribute__((noinline)) void outer(size_t size)
{
    middle(size); /* line: outer */
}

/* gcc makes this cloned.constprop.0. */
static __attribute__((noinline)) void cloned(size_t size, int unused)
{
    (void)unused;
    kept = malloc(size); /* line: cloned */
}

static __attribute__((noinline, cold)) void rarely(void)
{
    kept = malloc(1003);
}

/* gcc moves the call to split.cold. */
__attribute__((noinline)) void split(int count)
{
    if (count > 0)
        rarely(); /* line: split */
    kept = NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    outer(1000 + (size_t)argc); /* line: main */
    cloned(1002, argc);
    split(argc);

    char text[1004] = {0};
    memset(text, 'x', sizeof text - 1);
    kept = strdup(text);
    return 0;
}

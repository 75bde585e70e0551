/*
 * Usage: cliffs plain|rbx|formula|coroutine PAIRS LIVE
 *
 * Keeps LIVE blocks of 4 KiB, and then times PAIRS of malloc and free on a stack of 16 pages: as
 * it is, beneath one of two odd frames, or in a coroutine. Prints what churn.c does.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "common/clock.h"
#include "tests/targets/odd_frames.h"

#define FRAME __attribute__((noinline))

enum { SIZE = 24, PAGE = 4096, PAGES = 16, RECENT = 4096 };

static void *volatile last_kept;

static FRAME void *cliff_block(void)
{
    void *block = malloc(SIZE);
    if (!block)
        abort();
    return block;
}

static FRAME void *descend(size_t pages)
{
    volatile char page[PAGE];
    page[0] = 0;
    char *block = pages ? descend(pages - 1) : cliff_block();
    return block + page[0];
}

/* The depth alternates, so that no walk of the stack is the same as the last. */
static FRAME void allocate(size_t pairs)
{
    static void *recent[RECENT];
    for (size_t i = 0; i < pairs; i++) {
        free(recent[i % RECENT]);
        recent[i % RECENT] = descend(PAGES - i % 2);
    }
}

static void allocate_in_coroutine(size_t pairs)
{
    static char stack[64 * PAGE];
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, (void (*)(void))allocate, 1, pairs);
    swapcontext(&caller, &coroutine);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    size_t pairs = strtoul(argv[2], NULL, 10);
    for (long live = atol(argv[3]); live > 0; live--)
        last_kept = malloc(PAGE);

    int64_t start = clock_now();
    if (!strcmp(argv[1], "rbx"))
        with_frame_in_rbx(pairs, allocate);
    else if (!strcmp(argv[1], "formula"))
        with_frame_as_formula(pairs, allocate);
    else if (!strcmp(argv[1], "coroutine"))
        allocate_in_coroutine(pairs);
    else
        allocate(pairs);
    printf("blocks %zu bytes %zu seconds %.4f\n", pairs, pairs * SIZE,
           (double)(clock_now() - start) / SECOND);
    return 0;
}

/*
 * Usage: hoarder FIRST-MIB MIB-A-STEP PAIRS-A-STEP [leaderless]
 *
 * Keeps that much memory in a list, and at each step more. Each step also makes pairs of malloc and
 * free. With `leaderless`, the main thread ends at the first step, and another goes on.
 */
#include <pthread.h>

#include "tests/targets/target.h"

struct item {
    struct item *next;
    char payload[1008];
};

static struct item *hoard;
static long mib_a_step, pairs_a_step;

static FRAME void add_to_hoard(long mib)
{
    for (long i = 0; i < mib * 1024; i++) {
        struct item *item = keep(malloc(sizeof *item));
        memset(item, 1, sizeof *item);
        item->next = hoard;
        hoard = keep(item);
    }
}

static void *serve(void *unused)
{
    (void)unused;
    while (wait_for_test()) {
        add_to_hoard(mib_a_step);
        for (long i = 0; i < pairs_a_step; i++)
            free(keep(malloc(64)));
    }
    exit(0);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 4);
    add_to_hoard(atol(argv[1]));
    mib_a_step = atol(argv[2]);
    pairs_a_step = atol(argv[3]);
    if (argc == 4)
        serve(NULL);
    wait_for_test();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, serve, NULL) == 0);
    pthread_exit(NULL);
}

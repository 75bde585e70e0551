/*
 * A server with one site of each verdict: a leak, a cache that fills and then replaces its entries,
 * and a table from start-up. It also has a passing peak, and temporary blocks.
 *
 * Usage: server [REQUESTS], where 0 means no end. Each leaks LEAKED bytes.
 */
#include "tests/targets/target.h"

#ifndef LEAKED
#define LEAKED 16
#endif

enum { USUAL_REQUESTS = 600, CACHE_SLOTS = 100, PEAK_AT = 200 };

static void *cache[CACHE_SLOTS];

static FRAME void load_config(void)
{
    keep(calloc(1, 50000));
}

static inline __attribute__((always_inline)) void copy_token(void)
{
    keep(malloc(LEAKED)); /* the leak */
}

static FRAME void open_session(void)
{
    copy_token();
}

static FRAME void cache_page(long id)
{
    free(cache[id % CACHE_SLOTS]);
    cache[id % CACHE_SLOTS] = keep(malloc(50));
}

static FRAME void parse_level(int depth)
{
    free(keep(malloc(300)));
    if (depth > 0)
        parse_level(depth - 1);
}

static FRAME void build_index(void)
{
    void *index = keep(malloc(1 << 20));
    usleep(1000);
    free(index);
}

static FRAME void handle_request(long id)
{
    open_session();
    cache_page(id);
    parse_level(2);
    if (id == PEAK_AT)
        build_index();
}

int main(int argc, char **argv)
{
    long requests = argc > 1 ? atol(argv[1]) : USUAL_REQUESTS;
    load_config();
    say("serving");
    for (long id = 0; id < requests || !requests; id++) {
        handle_request(id);
        usleep(2000);
    }
    return 0;
}

/*
 * A service whose cache is full before anyone attaches. Each step serves REQUESTS requests, and
 * each of those replaces a cache entry, leaks a session and adds to a journal that stays reachable.
 * With the argument `keys`, an entry is two blocks.
 */
#include "tests/targets/target.h"

enum { ENTRIES = 20000, REQUESTS = 1000, VALUE_SIZE = 1000, SESSION_SIZE = 200, RECORD_SIZE = 72 };
enum { KEY_SIZE = 24 };

struct record {
    struct record *previous;
};

char *cache[ENTRIES], *keys[ENTRIES];
static bool has_keys;
struct record *journal;
static size_t oldest;

static FRAME void cache_evict(void)
{
    free(cache[oldest]);
    free(keys[oldest]);
}

static FRAME void cache_put(void)
{
    cache_evict();
    cache[oldest] = memset(keep(malloc(VALUE_SIZE)), 1, VALUE_SIZE);
    if (has_keys)
        keys[oldest] = keep(malloc(KEY_SIZE));
    oldest = (oldest + 1) % ENTRIES;
}

static FRAME void open_session(void)
{
    memset(keep(malloc(SESSION_SIZE)), 1, SESSION_SIZE);
}

static FRAME void journal_add(void)
{
    struct record *record = keep(calloc(1, RECORD_SIZE));
    record->previous = journal;
    journal = record;
}

static FRAME void handle_request(void)
{
    open_session();
    journal_add();
    cache_put();
}

int main(int argc, char **argv)
{
    has_keys = argc > 1 && strcmp(argv[1], "keys") == 0;
    for (int i = 0; i < ENTRIES; i++)
        cache_put();
    while (wait_for_test()) {
        for (int i = 0; i < REQUESTS; i++) {
            handle_request();
            usleep(1000);
        }
    }
}

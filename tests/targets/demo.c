/*
 * A small server that grows in two ways, for `make demo`: a request that fails loses its session,
 * and a log that nothing trims keeps every page.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FRAME __attribute__((noinline, optimize("no-optimize-sibling-calls")))

enum { REQUESTS = 2000, CACHE_SLOTS = 64 };

struct log_entry {
    struct log_entry *older;
    char page[1000];
};

static char *cache[CACHE_SLOTS];
static struct log_entry *audit_log;

static FRAME char *open_session(int id)
{
    char *session = malloc(4096);
    snprintf(session, 4096, "session %d", id);
    return session;
}

static FRAME void cache_page(int id, const char *page)
{
    char **slot = &cache[id % CACHE_SLOTS];
    free(*slot);
    *slot = strdup(page);
}

static FRAME void log_page(const char *page)
{
    struct log_entry *entry = calloc(1, sizeof *entry);
    snprintf(entry->page, sizeof entry->page, "%s", page);
    entry->older = audit_log;
    audit_log = entry;
}

static FRAME void render_page(int id, const char *session)
{
    char *page = calloc(1, 1024);
    snprintf(page, 1024, "<html>%200s</html>", session);
    cache_page(id, page);
    log_page(page);
    free(page);
}

static FRAME void handle_request(int id)
{
    char *session = open_session(id);
    if (id % 4 == 0)
        return; /* the leak */
    render_page(id, session);
    free(session);
}

int main(void)
{
    for (int id = 0; id < REQUESTS; id++)
        handle_request(id);
    return 0;
}

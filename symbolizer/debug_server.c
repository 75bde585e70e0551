#include "symbolizer/debug_server.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* Loaded on demand: it brings curl and TLS with it, and has no static archive. */
#define LIBRARY "libdebuginfod.so.1"

struct client {
    void *(*begin)(void);
    int (*find)(void *session, const char *build_id, int zero_for_hex, char **path);
    void (*end)(void *session);
};

static bool load_client(struct client *client, struct error *error)
{
    if (!getauxval(AT_BASE))
        return FAIL(error, "a static alloctrace cannot ask debuginfod; fetch the files with "
                           "debuginfod-find, and pass their directory to --debug-dir");
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (library) {
        client->begin = dlsym(library, "debuginfod_begin");
        client->find = dlsym(library, "debuginfod_find_debuginfo");
        client->end = dlsym(library, "debuginfod_end");
    }
    return (library && client->begin && client->find && client->end) ||
           FAIL(error, "cannot ask debuginfod: " LIBRARY " is missing; install libdebuginfod1");
}

bool debug_server_check(struct error *error)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return FAIL(error, "cannot ask debuginfod: no server is named; set DEBUGINFOD_URLS");
    struct client client;
    return load_client(&client, error);
}

int debug_server_fetch(const char *build_id)
{
    struct client client;
    struct error error;
    void *session = load_client(&client, &error) ? client.begin() : NULL;
    if (!session)
        return -ENOSYS;
    int fd = client.find(session, build_id, 0, NULL);
    client.end(session);
    return fd;
}

#include "symbolizer/debug_catalog.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "symbolizer/elf_file.h"
#include "symbolizer/target_file.h"

struct listing {
    char *key; /* the build-id */
    char *path;
    int worth;
};

struct debug_catalog {
    struct listing *listings;
};

struct debug_catalog *debug_catalog_new(void)
{
    struct debug_catalog *catalog = xcalloc(1, sizeof *catalog);
    sh_new_strdup(catalog->listings);
    return catalog;
}

void debug_catalog_free(struct debug_catalog *catalog)
{
    if (!catalog)
        return;
    for (ptrdiff_t i = 0; i < shlen(catalog->listings); i++)
        free(catalog->listings[i].path);
    shfree(catalog->listings);
    free(catalog);
}

static void add_file(struct debug_catalog *catalog, const char *path)
{
    AUTO_CLOSE int fd = target_file_open(-1, path);
    struct elf_file *file = elf_file_open(fd);
    if (file && elf_file_build_id(file)) {
        struct listing fresh = {(char *)elf_file_build_id(file), NULL, elf_file_worth(file)};
        struct listing *known = shgetp_null(catalog->listings, fresh.key);
        if (!known) {
            fresh.path = xstrdup(path);
            shputs(catalog->listings, fresh);
        } else if (fresh.worth > known->worth) {
            free(known->path);
            known->path = xstrdup(path);
            known->worth = fresh.worth;
        }
    }
    elf_file_free(file);
}

bool debug_catalog_add(struct debug_catalog *catalog, const char *path, struct error *error)
{
    /* Links to files are followed, as a .build-id tree needs, but not links to directories. */
    char *roots[] = {(char *)path, NULL};
    FTS *walk = access(path, R_OK) == 0
                    ? fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL)
                    : NULL;
    if (!walk)
        return FAIL(error, "cannot look for debug files in %s: %s", path, strerror(errno));
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            add_file(catalog, entry->fts_path);
    fts_close(walk);
    return true;
}

const char *debug_catalog_find(struct debug_catalog *catalog, const char *build_id)
{
    const struct listing *listing = shgetp_null(catalog->listings, build_id);
    return listing ? listing->path : NULL;
}

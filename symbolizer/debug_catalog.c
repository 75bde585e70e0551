#include "symbolizer/debug_catalog.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/lines.h"
#include "symbolizer/elf_file.h"
#include "symbolizer/target_file.h"

struct listing {
    char *path;
    char *build_id; /* or NULL, as in a .dwo file */
};

/* Both are stb_ds arrays. */
struct debug_catalog {
    char **directories;
    struct listing *listings;
};

struct debug_catalog *debug_catalog_new(void)
{
    return xcalloc(1, sizeof(struct debug_catalog));
}

void debug_catalog_free(struct debug_catalog *catalog)
{
    if (!catalog)
        return;
    FOR_EACH (listing, catalog->listings) {
        free(listing->path);
        free(listing->build_id);
    }
    arrfree(catalog->listings);
    lines_free(catalog->directories);
    free(catalog);
}

static void add_file(struct debug_catalog *catalog, const char *path)
{
    AUTO_CLOSE int fd = target_file_open(-1, path);
    struct elf_file *file = elf_file_open(fd);
    if (!file)
        return;
    const char *build_id = elf_file_build_id(file);
    arrput(catalog->listings,
           ((struct listing){xstrdup(path), build_id ? xstrdup(build_id) : NULL}));
    elf_file_free(file);
}

bool debug_catalog_add(struct debug_catalog *catalog, const char *path, struct error *error)
{
    /* Links to files are followed, as a .build-id tree needs, but not links to directories. */
    AUTO_FREE char *real = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
    FTS *walk = real ? fts_open((char *[]){real, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    if (!walk)
        return FAIL(error, "cannot look for debug files in %s: %s", path, strerror(errno));
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            add_file(catalog, entry->fts_path);
    fts_close(walk);
    arrput(catalog->directories, xstrdup(real));
    return true;
}

char *debug_catalog_build_id_path(const char *directory, const char *build_id)
{
    return xformat("%s/.build-id/%.2s/%s.debug", directory, build_id, build_id + 2);
}

char **debug_catalog_by_build_id(const struct debug_catalog *catalog, const char *build_id)
{
    char **paths = NULL;
    if (!catalog)
        return NULL;
    FOR_EACH (listing, catalog->listings)
        if (listing->build_id && strcmp(listing->build_id, build_id) == 0)
            arrput(paths, xstrdup(listing->path));
    FOR_EACH (directory, catalog->directories)
        arrput(paths, debug_catalog_build_id_path(*directory, build_id));
    return paths;
}

char **debug_catalog_by_name(const struct debug_catalog *catalog, const char *base_name)
{
    char **paths = NULL;
    if (!catalog)
        return NULL;
    FOR_EACH (listing, catalog->listings)
        if (strcmp(basename(listing->path), base_name) == 0)
            arrput(paths, xstrdup(listing->path));
    return paths;
}

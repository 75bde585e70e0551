#include "symbolizer/debug_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "common/containers.h"
#include "symbolizer/debug_catalog.h"
#include "symbolizer/debug_server.h"
#include "symbolizer/target_file.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

struct search {
    const struct debuginfo_source *source;
    const char *build_id; /* if NULL, `checksum` decides */
    uint32_t checksum;
    bool shared; /* a file from dwz may hold nothing but strings */
    /* The best file so far. */
    int fd, worth;
    char *path;
};

static uint32_t checksum_of(int fd)
{
    unsigned char buffer[64 * 1024];
    uLong sum = crc32(0, NULL, 0);
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, buffer, sizeof buffer, at)) > 0; at += size)
        sum = crc32(sum, buffer, (uInt)size);
    return (uint32_t)sum;
}

static bool belongs(const struct search *search, struct elf_file *file, int fd)
{
    const char *build_id = elf_file_build_id(file);
    return search->build_id ? build_id && strcmp(build_id, search->build_id) == 0
                            : checksum_of(fd) == search->checksum;
}

static bool is_done(const struct search *search)
{
    return search->worth >= WORTH_DWARF;
}

/* Takes over `fd`, which may be negative. */
static void consider(struct search *search, int fd, const char *path)
{
    struct elf_file *file = fd >= 0 ? elf_file_open(fd) : NULL;
    int worth = !file ? 0 : search->shared ? WORTH_DWARF : elf_file_worth(file);
    if (worth > search->worth && belongs(search, file, fd)) {
        memory_close_at(&search->fd);
        free(search->path);
        search->fd = fd;
        search->worth = worth;
        search->path = path ? xstrdup(path) : NULL;
    } else {
        memory_close_at(&fd);
    }
    elf_file_free(file);
}

static void try_under(struct search *search, int root_fd, const char *path)
{
    if (!is_done(search))
        consider(search, target_file_open(root_fd, path), path);
}

/* Takes over `path`. */
static void try_both_roots(struct search *search, char *path)
{
    if (search->source->root_fd >= 0)
        try_under(search, search->source->root_fd, path);
    try_under(search, -1, path);
    free(path);
}

static char *build_id_path(const char *directory, const char *build_id)
{
    return xformat("%s/.build-id/%.2s/%s.debug", directory, build_id, build_id + 2);
}

/* It may come from a trace, and becomes part of a path and a URL. */
static bool is_build_id(const char *text)
{
    return text && strlen(text) >= 4 && !text[strspn(text, "0123456789abcdef")];
}

static void try_build_id(struct search *search)
{
    const struct debuginfo_source *source = search->source;
    if (!is_build_id(search->build_id))
        return;
    const char *listed =
        source->catalog ? debug_catalog_find(source->catalog, search->build_id) : NULL;
    if (listed)
        try_under(search, -1, listed);
    for (const char *const *directory = source->debug_dirs; directory && *directory; directory++) {
        AUTO_FREE char *path = build_id_path(*directory, search->build_id);
        try_under(search, -1, path);
    }
    try_both_roots(search, build_id_path(SYSTEM_DIRECTORY, search->build_id));
}

static void try_servers(struct search *search)
{
    if (!search->source->debuginfod || is_done(search) || !is_build_id(search->build_id))
        return;
    int fd = debug_server_fetch(search->build_id);
    if (fd < 0 && search->source->server_errno)
        *search->source->server_errno = -fd;
    consider(search, fd, NULL);
}

static char *directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? xformat("%.*s", (int)(slash - path), path) : xstrdup(".");
}

static void try_link(struct search *search, const char *link)
{
    AUTO_FREE char *directory = directory_of(search->source->path);
    try_both_roots(search, xformat("%s/%s", directory, link));
    try_both_roots(search, xformat("%s/.debug/%s", directory, link));
    try_both_roots(search, xformat(SYSTEM_DIRECTORY "%s/%s", directory, link));
}

int debug_file_find(const struct debuginfo_source *source, struct elf_file *program, char **path)
{
    struct search search = {.source = source, .build_id = source->build_id, .fd = -1};
    if (!search.build_id && program)
        search.build_id = elf_file_build_id(program);
    try_build_id(&search);

    const char *link =
        program ? dwelf_elf_gnu_debuglink(elf_file_handle(program), &search.checksum) : NULL;
    if (link && source->path)
        try_link(&search, link);
    try_servers(&search);
    *path = search.path;
    return search.fd;
}

int debug_file_find_shared(const struct debuginfo_source *source, Dwarf *dwarf, const char *path)
{
    const char *link = NULL;
    const void *id = NULL;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);
    AUTO_FREE char *build_id = elf_file_format_build_id(id, id_size);
    if (!build_id)
        return -1;

    struct search search = {.source = source, .build_id = build_id, .shared = true, .fd = -1};
    try_build_id(&search);
    if (link[0] == '/') {
        try_both_roots(&search, xstrdup(link));
    } else if (path) {
        /* The link is relative to the file itself, and a .build-id entry may be a symbolic link. */
        AUTO_FREE char *real = realpath(path, NULL);
        AUTO_FREE char *directory = directory_of(real ? real : path);
        try_both_roots(&search, xformat("%s/%s", directory, link));
    }
    try_servers(&search);
    free(search.path);
    return search.fd;
}

#include "symbolizer/debug_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/containers.h"
#include "common/lines.h"
#include "symbolizer/debug_catalog.h"
#include "symbolizer/debug_server.h"
#include "symbolizer/elf_sections.h"

enum { WORTH_PACKED_SYMBOLS = 1, WORTH_SYMBOLS = 2, WORTH_DWARF = 4 };

struct search {
    const struct debuginfo_source *source;
    const char *build_id; /* if NULL, `checksum` decides */
    uint32_t checksum;
    bool shared; /* a file from dwz may hold nothing but strings */
    struct debug_file best;
    int worth; /* of the best */
};

void debug_file_destroy(struct debug_file *file)
{
    memory_close_at(&file->fd);
    free(file->path);
    free(file->complaint);
}

static int worth_of(struct elf_file *file)
{
    bool packed = elf_sections_next(elf_file_handle(file), NULL, ".gnu_debugdata");
    return (elf_file_has_dwarf(file) ? WORTH_DWARF : 0) +
           (elf_file_has_symtab(file) ? WORTH_SYMBOLS : 0) + (packed ? WORTH_PACKED_SYMBOLS : 0);
}

bool debug_file_has_names(struct elf_file *file)
{
    return worth_of(file) > 0;
}

static uint32_t checksum_of(int fd)
{
    unsigned char buffer[64 * 1024];
    uLong sum = crc32(0, NULL, 0);
    off_t budget = (off_t)target_file_budget(fd);
    ssize_t size;
    for (off_t at = 0; at < budget && (size = pread(fd, buffer, sizeof buffer, at)) > 0; at += size)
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

static void complain(struct search *search, const char *path, const char *cause)
{
    if (!search->best.complaint)
        search->best.complaint = xformat("%s %s", path ? path : "the file from debuginfod", cause);
}

/* Takes over `fd`, which may be negative. */
static void consider(struct search *search, int fd, const char *path)
{
    if (fd < 0)
        return;
    struct elf_file *file = elf_file_open(fd);
    int worth = !file ? 0 : search->shared ? WORTH_DWARF : worth_of(file);
    if (!file || elf_file_flaw(file))
        complain(search, path, "is damaged");
    if (worth <= search->worth) {
        close(fd);
    } else if (!belongs(search, file, fd)) {
        complain(search, path, "is of another build");
        close(fd);
    } else {
        memory_close_at(&search->best.fd);
        free(search->best.path);
        search->best.fd = fd;
        search->best.path = path ? xstrdup(path) : NULL;
        search->worth = worth;
    }
    elf_file_free(file);
}

/* For paths that our own user has named. Takes over `paths`, an stb_ds array. */
static void try_ours(struct search *search, char **paths)
{
    FOR_EACH (path, paths)
        if (!is_done(search))
            consider(search, target_file_open(-1, *path), *path);
    lines_free(paths);
}

static void try_as_target(struct search *search, int root_fd, const char *path)
{
    if (is_done(search))
        return;
    int fd = target_file_open_as(search->source->user, root_fd, path);
    struct stat status;
    /* A folder that cannot be entered gives EACCES whether or not it holds the file. */
    if (fd < 0 && errno == EACCES && lstat(path, &status) == 0)
        complain(search, path, "is not readable by the traced program's user");
    consider(search, fd, path);
}

/* For a path that the target has named. Takes over `path`. */
static void try_both_roots(struct search *search, char *path)
{
    if (search->source->root_fd >= 0)
        try_as_target(search, search->source->root_fd, path);
    try_as_target(search, -1, path);
    free(path);
}

/* It may come from a trace, and becomes part of a path and a URL. */
static bool is_build_id(const char *text)
{
    return text && strlen(text) >= 4 && !text[strspn(text, "0123456789abcdef")];
}

static void try_build_id(struct search *search)
{
    if (!is_build_id(search->build_id))
        return;
    try_ours(search, debug_catalog_by_build_id(search->source->catalog, search->build_id));
    try_both_roots(search, debug_catalog_build_id_path(DEBUG_FILE_DIRECTORY, search->build_id));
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

char *debug_file_directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? xformat("%.*s", (int)(slash - path), path) : xstrdup(".");
}

static void try_link(struct search *search, const char *link)
{
    AUTO_FREE char *directory = debug_file_directory_of(search->source->path);
    try_ours(search, debug_catalog_by_name(search->source->catalog, link));
    try_both_roots(search, xformat("%s/%s", directory, link));
    try_both_roots(search, xformat("%s/.debug/%s", directory, link));
    try_both_roots(search, xformat(DEBUG_FILE_DIRECTORY "%s/%s", directory, link));
}

struct debug_file debug_file_find(const struct debuginfo_source *source, struct elf_file *program)
{
    struct search search = {.source = source, .build_id = source->build_id, .best.fd = -1};
    if (!search.build_id && program)
        search.build_id = elf_file_build_id(program);
    try_build_id(&search);

    const char *link =
        program ? dwelf_elf_gnu_debuglink(elf_file_handle(program), &search.checksum) : NULL;
    if (link && source->path)
        try_link(&search, link);
    try_servers(&search);
    return search.best;
}

struct debug_file debug_file_find_shared(const struct debuginfo_source *source,
                                         const struct shared_link *link, const char *path)
{
    AUTO_FREE char *build_id = elf_file_format_build_id(link->id, (ssize_t)link->id_size);
    struct search search = {
        .source = source, .build_id = build_id ? build_id : "", .shared = true, .best.fd = -1};
    try_build_id(&search);
    if (link->path[0] == '/') {
        try_both_roots(&search, xstrdup(link->path));
    } else if (path) {
        /* The link is relative to the file itself, and a .build-id entry may be a symbolic link. */
        AUTO_FREE char *real = realpath(path, NULL);
        AUTO_FREE char *directory = debug_file_directory_of(real ? real : path);
        try_both_roots(&search, xformat("%s/%s", directory, link->path));
    }
    try_servers(&search);
    return search.best;
}

/* Both are stb_ds arrays. */
struct file_set {
    struct elf_file **files;
    struct stat *identities;
};

/* Takes over `fd`, which may be negative. */
static void add_to_set(struct file_set *set, int fd)
{
    AUTO_CLOSE int owned = fd;
    struct stat identity;
    if (owned < 0 || fstat(owned, &identity) != 0)
        return;
    FOR_EACH (known, set->identities)
        if (known->st_dev == identity.st_dev && known->st_ino == identity.st_ino)
            return;
    arrput(set->identities, identity);
    struct elf_file *file = elf_file_open(owned);
    if (file)
        arrput(set->files, file);
}

struct elf_file **debug_file_open_all(const struct debuginfo_source *source, char **paths)
{
    struct file_set set = {0};
    FOR_EACH (path, paths) {
        add_to_set(&set, target_file_open_as(source->user, source->root_fd, *path));
        add_to_set(&set, target_file_open_as(source->user, -1, *path));
        char **listed = debug_catalog_by_name(source->catalog, basename(*path));
        FOR_EACH (other, listed)
            add_to_set(&set, target_file_open(-1, *other));
        lines_free(listed);
    }
    arrfree(set.identities);
    return set.files;
}

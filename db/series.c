#include "db/series.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/containers.h"

#define NAME_PATTERN                                                                               \
    "^watch\\.[0-9]{8}T[0-9]{6}\\.[0-9]{3}Z\\.([^.]{0,15})\\.([0-9]{1,9})\\.db(\\.draft)?$"
enum { WHOLE_NAME, PROGRAM, PID, DRAFT, NAME_PARTS };

enum { APPLICATION_ID_OFFSET = 68 }; /* in SQLite's header */

/* The trace itself comes last, so that no side file is ever left without it. */
static const char *const suffixes[] = {"-wal", "-shm", "-journal", ""};

char *series_path(const char *folder, const char *program, pid_t pid, int64_t milliseconds)
{
    AUTO_FREE char *plain = xformat("%.15s", program);
    for (char *c = plain; *c; c++)
        if (!isascii(*c) || !(isalnum((unsigned char)*c) || strchr("-+", *c)))
            *c = '_';
    char time[32];
    strftime(time, sizeof time, "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){milliseconds / 1000}, &(struct tm){0}));
    return xformat("%s/watch.%s.%03dZ.%s.%d.db", folder, time, (int)(milliseconds % 1000), plain,
                   pid);
}

int64_t series_bytes(const char *path)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *name = xformat("%s%s", path, suffixes[i]);
        struct stat status;
        if (lstat(name, &status) == 0)
            bytes += status.st_size;
    }
    return bytes;
}

static int open_plainly(const char *path)
{
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* A file that cannot be opened passes, so that a reader can say why it cannot. */
static bool may_be_ours(const char *path, bool is_draft)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = is_draft ? -1 : open_plainly(path);
    uint32_t id;
    return fd < 0 || (pread(fd, &id, sizeof id, APPLICATION_ID_OFFSET) == sizeof id &&
                      ntohl(id) == SCHEMA_APPLICATION_ID);
}

/* `name` matches NAME_PATTERN. */
static int64_t time_in_name(const char *name)
{
    struct tm time = {0};
    const char *fraction = strptime(name, "watch.%Y%m%dT%H%M%S.", &time);
    return fraction ? (int64_t)timegm(&time) * 1000 + strtol(fraction, NULL, 10) : 0;
}

static void add_file(struct series_file **files, const char *folder, const char *name,
                     const regmatch_t parts[NAME_PARTS])
{
    struct series_file file = {.path = xformat("%s/%s", folder, name),
                               .pid = (pid_t)strtol(name + parts[PID].rm_so, NULL, 10),
                               .milliseconds = time_in_name(name),
                               .is_draft = parts[DRAFT].rm_so >= 0};
    if (!may_be_ours(file.path, file.is_draft)) {
        free(file.path);
        return;
    }
    memcpy(file.program, name + parts[PROGRAM].rm_so,
           (size_t)(parts[PROGRAM].rm_eo - parts[PROGRAM].rm_so));
    file.bytes = series_bytes(file.path);
    arrput(*files, file);
}

static void mark_last_files(struct series_file *files)
{
    struct {
        char *key;
        bool value;
    } *seen = NULL;
    sh_new_arena(seen);
    for (ptrdiff_t i = arrlen(files) - 1; i >= 0; i--) {
        if (files[i].is_draft)
            continue;
        AUTO_FREE char *process = xformat("%s.%d", files[i].program, files[i].pid);
        files[i].is_last = shgeti(seen, process) < 0;
        shput(seen, process, true);
    }
    shfree(seen);
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

bool series_list(const char *folder, struct series_file **files, struct error *error)
{
    *files = NULL;
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, compare_names);
    if (count < 0)
        return FAIL(error, "cannot list %s: %s", folder, strerror(errno));
    regex_t pattern;
    bool compiled = regcomp(&pattern, NAME_PATTERN, REG_EXTENDED) == 0;
    for (int i = 0; i < count; i++) {
        regmatch_t parts[NAME_PARTS];
        if (compiled && regexec(&pattern, entries[i]->d_name, NAME_PARTS, parts, 0) == 0)
            add_file(files, folder, entries[i]->d_name, parts);
        free(entries[i]);
    }
    free(entries);
    if (!compiled)
        return FAIL(error, "cannot list %s: out of memory", folder);
    regfree(&pattern);
    mark_last_files(*files);
    return true;
}

void series_free(struct series_file *files)
{
    FOR_EACH (file, files)
        free(file->path);
    arrfree(files);
}

bool series_delete(const char *path)
{
    AUTO_CLOSE int fd = open_plainly(path);
    if (fd < 0 || schema_is_recording(fd))
        return false;
    bool deleted = false;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *name = xformat("%s%s", path, suffixes[i]);
        deleted = unlink(name) == 0;
    }
    return deleted;
}

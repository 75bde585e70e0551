#include "db/read/trace_file.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "db/schema.h"

/* The start of every SQLite file. Numbers are big-endian. */
struct header {
    char magic[16];
    uint16_t page_size;
    uint8_t write_version, read_version;
    uint32_t unused[2];
    uint32_t page_count;
    uint32_t more_unused[9];
    uint32_t application_id;
};

enum { WAL_VERSION = 2 };

static const char magic[] = "SQLite format 3";

/* Returns how much of it there is, or 0 if the file is something else. */
static size_t read_header(int fd, struct header *header)
{
    *header = (struct header){0};
    ssize_t length = pread(fd, header, sizeof *header, 0);
    return length > 0 && memcmp(header->magic, magic, sizeof magic) == 0 ? (size_t)length : 0;
}

static bool stat_log(const char *path, struct stat *status)
{
    /* SQLite keeps the log beside the file itself, not beside a link to it. */
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *log = xformat("%s-wal", real ? real : path);
    return stat(log, status) == 0;
}

int trace_file_open(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, "cannot read %s: it is %s; name a trace file", path,
                  S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
        return -1;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        error_set(error, "cannot open %s: %s%s", path, strerror(errno),
                  errno == EACCES ? "; a trace is private to the user who recorded it" : "");
    return fd;
}

bool trace_file_is_database(const char *path)
{
    struct error ignored;
    struct header header;
    AUTO_CLOSE int fd = trace_file_open(path, &ignored);
    return fd >= 0 && read_header(fd, &header);
}

bool trace_file_check(int fd, const char *path, enum trace_journal *journal, struct error *error)
{
    struct stat status, named, log;
    if (fstat(fd, &status) != 0 || stat(path, &named) != 0 || named.st_ino != status.st_ino)
        return FAIL(error, "%s was moved, replaced or deleted; open it again", path);
    if (status.st_size == 0)
        return FAIL(error, "%s is not an alloctrace trace: it is empty", path);
    struct header header;
    size_t length = read_header(fd, &header);
    if (length == 0)
        return FAIL(error, "%s is not an alloctrace trace: it is no SQLite database", path);

    *journal = header.read_version != WAL_VERSION ? JOURNAL_ROLLBACK
               : stat_log(path, &log)             ? JOURNAL_WITH_LOG
                                                  : JOURNAL_WITHOUT_LOG;
    int64_t page_size = be16toh(header.page_size) == 1 ? 65536 : be16toh(header.page_size);
    bool may_lag = *journal == JOURNAL_WITH_LOG || schema_is_recording(fd);
    if (length < sizeof header ||
        (!may_lag && status.st_size < page_size * be32toh(header.page_count)))
        return FAIL(error, "%s is truncated: it ends after %lld bytes; copy it again", path,
                    (long long)status.st_size);
    return true;
}

static int64_t modified(const struct stat *status)
{
    return status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
}

/* When the trace of this name was last written to, or -1 if it is no trace. */
static int64_t last_written(const char *name)
{
    struct error ignored;
    struct header header;
    struct stat status, log;
    AUTO_CLOSE int fd = trace_file_open(name, &ignored);
    if (fd < 0 || !read_header(fd, &header) || fstat(fd, &status) != 0 ||
        (be32toh(header.application_id) != SCHEMA_APPLICATION_ID && !schema_is_recording(fd)))
        return -1;
    bool log_is_newer = stat_log(name, &log) && log.st_size && modified(&log) > modified(&status);
    return modified(log_is_newer ? &log : &status);
}

char *trace_file_newest(struct error *error)
{
    char *newest = NULL;
    int64_t newest_time = -1;
    DIR *directory = opendir(".");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        int64_t time = last_written(entry->d_name);
        if (time > newest_time) {
            free(newest);
            newest = xstrdup(entry->d_name);
            newest_time = time;
        }
    }
    if (directory)
        closedir(directory);
    if (!newest)
        error_set(error, "no readable trace in this directory; name one, or record one with "
                         "'alloctrace -p PID' or 'alloctrace -- COMMAND'");
    return newest;
}

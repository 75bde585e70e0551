#include "db/read/trace.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "db/read/batch.h"
#include "db/read/migration.h"
#include "db/read/trace_file.h"
#include "db/read/trace_private.h"
#include "db/schema.h"

enum { BUSY_WAIT_MS = 5000, STEPS_BETWEEN_CHECKS = 10000 };

bool trace_damaged(const struct trace *trace, struct error *error, const char *format, ...)
{
    char how[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(how, sizeof how, format, arguments);
    va_end(arguments);
    return FAIL(error, "%s is damaged: %s; %s", trace->path, how,
                trace->lacks_log ? "if it was copied without its -wal file, copy both"
                                 : "copy or record it again");
}

bool trace_failed(struct trace *trace, struct error *error)
{
    const char *cause = sqlite3_errmsg(trace->db);
    switch (sqlite3_errcode(trace->db)) {
    case SQLITE_INTERRUPT:
        return FAIL(error, "cancelled");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:
        return trace_damaged(trace, error, "%s", cause);
    case SQLITE_BUSY:
        return FAIL(error, "cannot read %s: another program has locked it; try again", trace->path);
    default:
        return FAIL(error, "cannot read %s: %s", trace->path, cause);
    }
}

static int report_progress(void *context)
{
    struct trace *trace = context;
    int64_t now = clock_now();
    if (trace->progress.keep_going && now - trace->reported_at > 10 * MILLISECOND) {
        trace->reported_at = now;
        trace->cancelled |= !trace->progress.keep_going(trace->progress.context, trace->done);
    }
    return trace->cancelled;
}

/* Escaped, so that no part of a file's name is taken for a parameter. */
static char *uri_of(const char *path, const char *parameters)
{
    AUTO_FREE char *escaped = xcalloc(strlen(path) * 3 + 1, 1);
    char *next = escaped;
    for (const unsigned char *byte = (const unsigned char *)path; *byte; byte++)
        next += sprintf(next, *byte < 0x80 && isalnum(*byte) ? "%c" : "%%%02x", *byte);
    return xformat("file:%s%s?%s", path[0] == '/' ? "" : "./", escaped, parameters);
}

static void disconnect(struct trace *trace)
{
    sqlite3_close(trace->db);
    trace->db = NULL;
}

/* BEGIN alone takes no lock, so a read follows it. */
static bool begin(struct trace *trace)
{
    return sqlite3_exec(trace->db, "BEGIN; SELECT 1 FROM sqlite_master LIMIT 1", NULL, NULL,
                        NULL) == SQLITE_OK;
}

static bool connect_with(struct trace *trace, const char *parameters, const char *setup)
{
    AUTO_FREE char *uri = uri_of(trace->path, parameters);
    disconnect(trace);
    if (sqlite3_open_v2(uri, &trace->db,
                        SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return false;
    sqlite3_busy_timeout(trace->db, BUSY_WAIT_MS);
    sqlite3_db_config(trace->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(trace->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_progress_handler(trace->db, STEPS_BETWEEN_CHECKS, report_progress, trace);
    return batch_register(trace->db) == SQLITE_OK &&
           sqlite3_exec(trace->db, setup, NULL, NULL, NULL) == SQLITE_OK &&
           migration_apply(trace->db) == SQLITE_OK && begin(trace);
}

static bool connect(struct trace *trace, enum trace_journal journal)
{
    /* An ordinary reader would make a -wal and a -shm file, and could not remove them. */
    if (journal == JOURNAL_WITHOUT_LOG && !trace->recording)
        return connect_with(trace, "immutable=1", "");
    if (connect_with(trace, "", ""))
        return true;
    /* Where no -shm file can be made, SQLite reads a log only if it need not share its index. */
    int code = sqlite3_errcode(trace->db);
    return journal == JOURNAL_WITH_LOG && !trace->recording &&
           (code == SQLITE_CANTOPEN || code == SQLITE_READONLY) &&
           connect_with(trace, "vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE");
}

bool trace_acquire(struct trace *trace, struct error *error)
{
    trace->cancelled = false;
    trace->done = -1;
    if (trace->db && !sqlite3_get_autocommit(trace->db))
        return true;
    /* Asked before the snapshot, so that a recording that ends meanwhile is not seen as cut off. */
    trace->recording = schema_is_recording(trace->fd);
    enum trace_journal journal;
    if (!trace->db && !trace_file_check(trace->fd, trace->path, &journal, error))
        return false;
    if (!trace->db)
        trace->lacks_log = journal == JOURNAL_WITHOUT_LOG && !trace->recording;
    if (trace->db ? begin(trace) : connect(trace, journal))
        return true;
    trace_failed(trace, error);
    disconnect(trace);
    return false;
}

void trace_release(struct trace *trace)
{
    if (trace->recording)
        disconnect(trace);
    else if (trace->db)
        sqlite3_exec(trace->db, "ROLLBACK", NULL, NULL, NULL);
}

static int store_integer(void *integer, int count, char **values, char **names)
{
    (void)count, (void)names;
    *(long *)integer = strtol(values[0], NULL, 10);
    return 0;
}

static bool check_format(struct trace *trace, struct error *error)
{
    long application = 0, version = 0;
    if (sqlite3_exec(trace->db, "PRAGMA application_id", store_integer, &application, NULL) ||
        sqlite3_exec(trace->db, "PRAGMA user_version", store_integer, &version, NULL))
        return trace_failed(trace, error);
    if (!application && trace->lacks_log)
        return FAIL(
            error,
            "%s is not an alloctrace trace, or was copied without its -wal file; if so, copy both",
            trace->path);
    if (application != SCHEMA_APPLICATION_ID)
        return FAIL(error, "%s is not an alloctrace trace: it is another program's SQLite database",
                    trace->path);
    if (version > SCHEMA_VERSION)
        return FAIL(error,
                    "%s has format version %ld, newer than this alloctrace reads (%d); "
                    "upgrade alloctrace",
                    trace->path, version, SCHEMA_VERSION);
    return version >= 1 || trace_damaged(trace, error, "it has no format version");
}

static void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    disconnect(trace);
    memory_close_at(&trace->fd);
    free(trace->path);
    free(trace);
}

struct trace *trace_open(const char *path, struct error *error)
{
    struct trace *trace = xcalloc(1, sizeof *trace);
    trace->path = path ? xstrdup(path) : trace_file_newest(error);
    trace->fd = trace->path ? trace_file_open(trace->path, error) : -1;
    if (trace->fd >= 0 && trace_acquire(trace, error) && check_format(trace, error))
        return trace;
    trace_close(trace);
    return NULL;
}

void trace_close_at(struct trace **trace)
{
    trace_close(*trace);
}

const char *trace_path(const struct trace *trace)
{
    return trace->path;
}

bool trace_is_recording(const struct trace *trace)
{
    return trace->recording;
}

void trace_set_progress(struct trace *trace, struct progress progress)
{
    trace->progress = progress;
}

/* The inside of a trace, for the files of db/read that run statements. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "common/error.h"
#include "common/progress.h"

struct trace {
    char *path;
    int fd;      /* to see the recorder's lock; outlives the connection */
    sqlite3 *db; /* NULL between snapshots of a live trace */
    bool recording;
    bool lacks_log; /* its recorder never finished it, and yet no -wal file lies beside it */
    struct progress progress;
    double done;
    int64_t reported_at;
    bool cancelled;
};

/* Begins a snapshot, unless there is one. */
bool trace_acquire(struct trace *trace, struct error *error);

/* Describes the connection's last failure, and returns false. */
bool trace_failed(struct trace *trace, struct error *error);

/* Says that the trace is damaged, and how, and returns false. */
__attribute__((format(printf, 3, 4))) bool
trace_damaged(const struct trace *trace, struct error *error, const char *format, ...);

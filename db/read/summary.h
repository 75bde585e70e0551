/* What was recorded, the totals, and how complete the trace is. Arrays are stb_ds arrays. */
#pragma once

#include "db/read/caveat.h"
#include "db/read/figures.h"
#include "db/read/trace.h"
#include "db/schema.h"

enum trace_state { TRACE_FINISHED, TRACE_RECORDING, TRACE_CUT_OFF };

struct summary_process {
    int64_t id, pid, parent_id, start_ns;
    int64_t end_ns, exit_status; /* -1 if unknown */
    char *command;
    struct summary_rss {
        int64_t first, last; /* -1 if unknown */
        int64_t own_growth;  /* without files and shared memory, if the trace tells those apart */
        bool tells_files_apart;
        int64_t static_bytes; /* the size of its writable globals */
    } rss;
};

struct summary_thread {
    int64_t id, process_id, tid;
    char *name;
};

struct summary_total {
    int64_t id;
    const struct summary_process *process;
    enum kind kind;
    struct figures figures;
    int64_t peak_ns, peak_epoch, unmatched_frees;
};

struct summary_hook {
    int64_t process_id, calls;
    char *function, *module;
};

/* No string is NULL; one that the trace lacks is empty. */
struct summary {
    char *command, *engine, *mode, *started, *ended;
    enum trace_state state;
    bool lacks_log; /* it was cut off, and has no -wal file */
    int64_t duration_ns, sample_bytes, min_lifetime_ns, lost_events, depth, stopped_ns,
        recorder_pid;
    int64_t from_ns; /* in a file of `watch`: blocks that were freed before this have no rows */
    int64_t stacks, cut_by_depth, cut_by_unwind, unmatched_frees;
    struct summary_process *processes;
    struct summary_thread *threads;
    struct summary_total *totals;
    struct summary_hook *hooks; /* the most called first */
    struct caveat *caveats;     /* the gravest first */
};

/* Returns NULL on failure. */
struct summary *summary_load(struct trace *trace, struct error *error);
void summary_free(struct summary *summary);

/* Frees an stb_ds array of caveats, with their texts. */
void summary_free_caveats(struct caveat *caveats);

/* NULL if there is none with this id. */
const struct summary_process *summary_find_process(const struct summary *summary, int64_t id);

/* The kind with this value in a `kind` column, or KIND_COUNT if there is none. */
enum kind summary_kind_named(const char *name);

/* Whether the trace is of `alloctrace scan`, and so has no events. */
bool summary_is_only_scan(const struct summary *summary);

/* Whether the figures of this kind come from sampling. */
bool summary_is_estimate(const struct summary *summary, enum kind kind);

/* When a process ended; or the trace did, so far, if the process outlived it or is NULL. */
int64_t summary_process_end(const struct summary *summary, const struct summary_process *process);

/* Sorts an stb_ds array of copies by kind, and then with the highest peak first. */
void summary_sort_totals(struct summary_total *totals);

/* The name of the program in a command line, without its folder. The caller frees it. */
char *summary_program(const char *command);

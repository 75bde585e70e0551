/* The threads of one process that have sent events, and their rows in `threads`. */
#pragma once

#include "tracer/recorder/recorder.h"

struct thread {
    struct ledger_thread ledger;
    pid_t tid;
    /* The pool that it has made the default of the allocator in `pool_chooser`; or 0. */
    uint64_t chosen_pool;
    const struct binary *pool_chooser;
    char name[17];
    bool active;             /* it has sent an event since the last commit */
    uint32_t active_commits; /* how many commits found it active */
};

enum { RECENT_THREADS = 256 };

/* Starts zeroed, but for the first three. */
struct thread_table {
    struct recorder *recorder;
    uint32_t process;
    pid_t pid;
    struct hash_table by_tid;
    int64_t count;                         /* of all that it has ever had */
    struct thread *recent[RECENT_THREADS]; /* those that were asked for last, by tid; or NULL */
};

struct thread *thread_table_look_up(struct thread_table *threads, pid_t tid);

/* The thread with this id, which is added if it is new. */
static inline struct thread *thread_table_get(struct thread_table *threads, pid_t tid)
{
    struct thread *recent = threads->recent[(uint32_t)tid % RECENT_THREADS];
    return recent && recent->tid == tid ? recent : thread_table_look_up(threads, tid);
}

void thread_table_set_name(struct thread_table *threads, struct thread *thread,
                           const char name[16]);

/* Frees the thread. */
void thread_table_remove(struct thread_table *threads, struct thread *thread);

/* Reads names from /proc: those of all threads, or of the ones whose turn it is at this commit. */
void thread_table_refresh_names(struct thread_table *threads, bool all);

/* Writes the row of each thread again, for a new file. */
void thread_table_write_all(struct thread_table *threads);

void thread_table_destroy(struct thread_table *threads);

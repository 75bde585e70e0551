/* What all the processes of one recording share. */
#pragma once

#include "tracer/protocol/engines.h"
#include "tracer/recorder/ledger/ledger.h"
#include "tracer/recorder/stacks/stacks.h"

/* Events carry the CPU's ticks, which are turned into nanoseconds since the recording began. */
struct tick_clock {
    int64_t origin; /* on the monotonic clock */
    uint64_t first_ticks, ticks;
    int64_t first_ns, now; /* `now` goes with `ticks` */
    double ns_per_tick;
};

struct recorder {
    const struct trace_options *options;
    const struct engine_traits *engine;
    struct writer *writer;
    struct ledger_shared ledgers;
    struct binaries binaries;
    struct stacks stacks;
    struct tick_clock clock;
    int wake_fd; /* an eventfd, for the channels' doorbells */
    bool begun;  /* every hook has been in place, and the file exists */
    bool told_of_descriptors;
    bool discards; /* the file is full, and events are no longer counted */
    int64_t events, lost_events, last_time;
    uint32_t thread_count, hook_count;
    const char *apis[HOOK_LIMIT]; /* each from malloc */
    uint16_t api_count;
    bool has_python;    /* some process has had a CPython */
    bool *custom_found; /* for each --hook */
    char **warnings;    /* an stb_ds array, for the user */
};

struct recorder *recorder_new(const struct trace_options *options);

/* Brings the clock up to date, and returns the time. */
int64_t recorder_now(struct recorder *recorder);

static inline int64_t recorder_time_of(const struct recorder *recorder, uint64_t ticks)
{
    const struct tick_clock *clock = &recorder->clock;
    int64_t since = (int64_t)(ticks - clock->ticks);
    /* An event is from minutes ago or seconds ahead at most, unless the target scribbled on it. */
    if (since < -(INT64_C(1) << 40) || since > INT64_C(1) << 33)
        since = 0;
    return clock->now + (int64_t)((double)since * clock->ns_per_tick);
}

/* The index of a name in `apis`. */
uint16_t recorder_api(struct recorder *recorder, const char *name);

/* Tells both the trace's readers and the user what is missing. `process` may be 0. */
__attribute__((format(printf, 3, 4))) void recorder_note(struct recorder *recorder,
                                                         uint32_t process, const char *format, ...);

/* As recorder_note, for something that may have left blocks out, or wrongly live. */
__attribute__((format(printf, 3, 4))) void recorder_gap(struct recorder *recorder, uint32_t process,
                                                        const char *format, ...);

void recorder_set_text(struct recorder *recorder, const char *key, const char *value);
void recorder_set_number(struct recorder *recorder, const char *key, int64_t value);

/* Commits, once each process has flushed its own rows. */
void recorder_commit(struct recorder *recorder);

/*
 * Every process must have ended. `reason` is NULL for a trace that is not whole. Frees it, and adds
 * its last warnings to the stb_ds array `*warnings`.
 */
bool recorder_finish(struct recorder *recorder, const char *reason, char ***warnings,
                     struct error *error);

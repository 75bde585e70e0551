/* --sample auto: chooses the finest interval at which samples cost the target about 1%. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define AUTO_LEAST_INTERVAL INT64_C(512)
#define AUTO_FIRST_INTERVAL INT64_C(2048)
#define AUTO_MOST_INTERVAL (INT64_C(16) << 20)

/* What a process has done since the attach, and what it holds now. */
struct auto_reading {
    int64_t time;
    int64_t cpu_ns;     /* of all its threads */
    int64_t samples;    /* how many blocks were recorded */
    int64_t probe_ns;   /* spent on them, in the target */
    int64_t live_bytes; /* that the live ones stand for */
};

/* Starts zeroed, but for `interval`. */
struct auto_interval {
    int64_t interval;
    struct auto_reading last; /* at the last choice */
};

/* Whether enough time has passed, or enough samples have come, to choose again. */
bool auto_interval_is_due(const struct auto_interval *choice, int64_t time, int64_t samples);

/* Updates `interval`, which is always a power of two. */
void auto_interval_choose(struct auto_interval *choice, const struct auto_reading *reading);

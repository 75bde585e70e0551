/* --scan-at: says when a process's memory has come near enough to its limit for a scan. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One of the two is 0, or both are if there is no trigger. */
struct trigger_level {
    int64_t bytes, percent;
};

/* Starts zeroed, but for `level`. */
struct trigger {
    struct trigger_level level;
    int64_t limit;    /* of the cgroup or the machine, as last read */
    int64_t others;   /* what the rest of its cgroup used then */
    int64_t read_rss; /* the RSS then */
    int64_t read_at;
    int64_t next_mark; /* after a scan: the use at which the next is due; or 0 */
    int64_t fired_at;
};

/* Whether trigger_note_limit should be called first. An idle process never needs it. */
bool trigger_wants_limit(const struct trigger *trigger, int64_t rss, int64_t now);

/* `used` is all that counts against the limit, or 0 if that is the machine's. */
void trigger_note_limit(struct trigger *trigger, int64_t limit, int64_t used, int64_t rss,
                        int64_t now);

/* Whether to scan now. */
bool trigger_fires(struct trigger *trigger, int64_t rss, int64_t now);

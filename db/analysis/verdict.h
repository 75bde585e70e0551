/* Tells a leak from a cache and from start-up, by the history of a site's live bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A history alone gives the first and the last two; the others take what else the trace knows. */
enum verdict {
    VERDICT_GROWING,
    VERDICT_TOO_SOON,
    VERDICT_FEW_SAMPLES,
    VERDICT_REPLACING,
    VERDICT_LEVELLED,
    VERDICT_ONCE,
    VERDICTS,
};

enum { HISTORY_STEPS = 32 };

/* Starts from history_new. The time from `start_ns` to `end_ns` is cut into equal steps. */
struct history {
    int64_t start_ns, end_ns;
    int64_t first_ns, last_ns, allocations;
    double changes[HISTORY_STEPS];               /* of live bytes */
    double largest_early;                        /* block, before the last quarter */
    uint32_t kept[HISTORY_STEPS];                /* how many of each step's blocks are still live */
    int64_t oldest_live_ns, longest_lifetime_ns; /* the latter of freed blocks */
    int64_t late_blocks; /* how many more are live at the end than at half time */
};

struct history history_new(int64_t start_ns, int64_t end_ns);

/* The same, but it ends at the program's last allocation, if that is in the second half. */
struct history history_until_idle(int64_t start_ns, int64_t end_ns, int64_t last_ns);

/* Blocks may come in any order. `free_ns` is INT64_MAX for a live one. */
void history_add(struct history *history, int64_t alloc_ns, int64_t free_ns, double bytes);

enum verdict history_verdict(const struct history *history);

/* Whether this moment is in the second half. */
bool history_is_late(const struct history *history, int64_t ns);

/* Whether blocks are freed when they are old, and none has stayed much longer than that. */
bool history_turns_over(const struct history *history);

/* The change in live bytes a second, over the second half or since the first allocation. */
double history_growth(const struct history *history);

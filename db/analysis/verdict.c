#include "db/analysis/verdict.h"

#include <math.h>
#include <sys/param.h>

#include "common/clock.h"

enum { HALF = HISTORY_STEPS / 2, LAST_QUARTER = HISTORY_STEPS * 3 / 4 };

struct history history_new(int64_t start_ns, int64_t end_ns)
{
    return (struct history){.start_ns = start_ns,
                            .end_ns = end_ns,
                            .first_ns = INT64_MAX,
                            .last_ns = INT64_MIN,
                            .oldest_live_ns = INT64_MAX};
}

/* A leak that stops because the whole program has gone idle has not levelled off. */
struct history history_until_idle(int64_t start_ns, int64_t end_ns, int64_t last_ns)
{
    bool goes_idle = last_ns < end_ns && last_ns > start_ns / 2 + end_ns / 2;
    return history_new(start_ns, goes_idle ? last_ns : end_ns);
}

static double length_of(const struct history *history)
{
    return fmax((double)history->end_ns - (double)history->start_ns, 1);
}

static int step_of(const struct history *history, int64_t ns)
{
    double step = ((double)ns - (double)history->start_ns) / length_of(history) * HISTORY_STEPS;
    return step < 0 ? 0 : step < HISTORY_STEPS ? (int)step : HISTORY_STEPS - 1;
}

void history_add(struct history *history, int64_t alloc_ns, int64_t free_ns, double bytes)
{
    int step = step_of(history, alloc_ns);
    history->changes[step] += bytes;
    history->late_blocks += step >= HALF;
    if (free_ns == INT64_MAX) {
        history->kept[step]++;
        history->oldest_live_ns = MIN(history->oldest_live_ns, alloc_ns);
    } else {
        int freed = step_of(history, free_ns);
        history->changes[freed] -= bytes;
        history->late_blocks -= freed >= HALF;
        history->longest_lifetime_ns = MAX(history->longest_lifetime_ns, free_ns - alloc_ns);
    }
    if (step < LAST_QUARTER && bytes > history->largest_early)
        history->largest_early = bytes;
    history->allocations++;
    history->first_ns = alloc_ns < history->first_ns ? alloc_ns : history->first_ns;
    history->last_ns = alloc_ns > history->last_ns ? alloc_ns : history->last_ns;
}

/* A cache can fill early too, but it fills at the pace of the work and not in a tight loop. */
static bool is_one_burst(const struct history *history)
{
    double span = (double)history->last_ns - (double)history->first_ns;
    bool paced = history->allocations >= 8 && span > length_of(history) / 200 &&
                 span / (double)history->allocations > 500 * (double)MICROSECOND;
    return span <= length_of(history) / 10 && !paced;
}

struct extent {
    double low, high;
};

static struct extent extent_of(const double *levels, int from, int to)
{
    struct extent extent = {INFINITY, 0};
    for (int step = from; step < to; step++)
        extent = (struct extent){fmin(extent.low, levels[step]), fmax(extent.high, levels[step])};
    return extent;
}

/* A full cache rises and falls by chance, and a rise no greater than a fall means nothing. */
static double greatest_fall(const double *levels)
{
    double high = 0, fall = 0;
    for (int step = 0; step < LAST_QUARTER; step++) {
        high = fmax(high, levels[step]);
        fall = fmax(fall, high - levels[step]);
    }
    return fall;
}

/* A block that is in use for a moment may be gone by the end of its step, and so in no level. */
static bool ends_higher(const struct history *history, const double *levels)
{
    double before = fmax(extent_of(levels, 0, LAST_QUARTER).high, history->largest_early);
    return levels[HISTORY_STEPS - 1] > before + fmax(before * 0.05, greatest_fall(levels));
}

/* A slow leak on top of much that was there: each quarter lies above the one before. */
static bool creeps(const double *levels)
{
    struct extent second = extent_of(levels, HALF / 2, HALF);
    struct extent third = extent_of(levels, HALF, LAST_QUARTER);
    struct extent last = extent_of(levels, LAST_QUARTER, HISTORY_STEPS);
    double earlier_rise = third.high - second.high;
    return third.low >= second.high && last.low >= third.high && earlier_rise > 0 &&
           last.high - third.high >= earlier_rise * 0.6;
}

/* An array that doubles waits twice as long each time, so it may be still for half of the run. */
static bool next_leap_is_not_due(const double *levels)
{
    int leaps = 0, last = 0, wait = 0;
    double high = 0;
    for (int step = 0; step < HISTORY_STEPS; step++) {
        if (levels[step] > high * 1.4) {
            leaps++;
            wait = step - last;
            last = step;
        }
        high = fmax(high, levels[step]);
    }
    return leaps >= 3 && HISTORY_STEPS - 1 - last <= 2 * wait && levels[HISTORY_STEPS - 1] >= high;
}

static double kept_between(const struct history *history, int from, int to)
{
    double kept = 0;
    for (int step = from; step < to; step++)
        kept += history->kept[step];
    return kept;
}

/*
 * A slow leak may be lost among the bytes that come and go at its site. But all along it leaves
 * blocks behind that are far older than any that the site has freed.
 */
static bool strands_blocks(const struct history *history)
{
    enum { EIGHTH = HISTORY_STEPS / 8, LEAST_BLOCKS = 3 };
    double early = kept_between(history, 2 * EIGHTH, HALF);
    double late = kept_between(history, LAST_QUARTER - EIGHTH, LAST_QUARTER + EIGHTH);
    return history->longest_lifetime_ns > 0 &&
           (double)history->longest_lifetime_ns < length_of(history) / 16 &&
           early >= LEAST_BLOCKS && late >= fmax(LEAST_BLOCKS, early / 2) &&
           kept_between(history, LAST_QUARTER, LAST_QUARTER + EIGHTH) > 0;
}

bool history_is_late(const struct history *history, int64_t ns)
{
    return step_of(history, ns) >= HALF;
}

bool history_turns_over(const struct history *history)
{
    double longest = (double)history->longest_lifetime_ns;
    return longest > length_of(history) / 4 &&
           (double)history->end_ns - (double)history->oldest_live_ns < longest * 1.1;
}

enum verdict history_verdict(const struct history *history)
{
    if (is_one_burst(history))
        return VERDICT_ONCE;
    double levels[HISTORY_STEPS], level = 0;
    for (int step = 0; step < HISTORY_STEPS; step++)
        levels[step] = level += history->changes[step];
    return ends_higher(history, levels) || creeps(levels) || next_leap_is_not_due(levels) ||
                   strands_blocks(history)
               ? VERDICT_GROWING
               : VERDICT_LEVELLED;
}

double history_growth(const struct history *history)
{
    if (is_one_burst(history))
        return 0;
    double change = 0;
    for (int step = HALF; step < HISTORY_STEPS; step++)
        change += history->changes[step];
    double since_first = (double)history->end_ns - (double)history->first_ns;
    return change * (double)SECOND /
           fmax(fmin(length_of(history) / 2, since_first), length_of(history) / HISTORY_STEPS);
}

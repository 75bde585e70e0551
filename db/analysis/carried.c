#include "db/analysis/carried.h"

#include <math.h>

#include "common/clock.h"
#include "common/containers.h"

#define LEAST_WINDOW (3600 * SECOND)
enum { LEAST_ROWS = 8, ROWS_IN_WINDOW = 4 * HISTORY_STEPS };

/* The last sixteenth of a site's life has the blocks that are merely in use. */
static const double settled_share = 15.0 / 16;

static double until_end(const struct carried *carried, int64_t ns)
{
    return fmax((double)carried->wide.end_ns - (double)ns, 1);
}

struct carried carried_new(const struct profile *profile, const struct summary_process *process,
                           const struct figures *figures, int64_t last_ns)
{
    const struct summary *summary = profile->summary;
    /* Figures that are added up from rows cannot tell what came before those. */
    struct carried carried = {
        .from_ns = summary->from_ns,
        .process_start_ns = process->start_ns,
        .first_ns = profile->from_blocks ? process->start_ns : figures->first_ns,
        .missing_bytes = profile->from_blocks ? INFINITY : (double)figures->bytes,
        .is_sampled = profile->estimated,
    };
    double rows = (double)figures->live_count;
    if (profile->estimated)
        rows = fmin(rows, (double)figures->live_bytes / (double)summary->sample_bytes);

    /* A slow site gets a longer window, so that each step has some of its blocks. */
    int64_t end_ns = summary_process_end(summary, process), start_ns = process->start_ns;
    double age = (double)end_ns - (double)carried.first_ns;
    double window = fmax((double)LEAST_WINDOW, age * ROWS_IN_WINDOW / fmax(rows, 1));
    double start = fmin((double)end_ns - window, (double)summary->from_ns);
    if (start > (double)start_ns)
        start_ns = llround(start);
    /* Before the file began, the program may have been busy with blocks that have no rows. */
    carried.wide =
        history_until_idle(start_ns, end_ns, last_ns < carried.from_ns ? end_ns : last_ns);
    return carried;
}

void carried_add(struct carried *carried, const struct block *block)
{
    double bytes = (double)block->size * block->weight;
    history_add(&carried->wide, block->alloc_ns, block->free_ns, bytes);
    carried->missing_bytes -= bytes;
    carried->new_rows += block->alloc_ns >= carried->from_ns;
    if (block->free_ns != BLOCK_LIVE) {
        carried->freed_rows++;
        return;
    }
    carried->live_rows++;
    carried->live_bytes += bytes;
    double place = ((double)block->alloc_ns - (double)carried->first_ns) /
                   (until_end(carried, carried->first_ns) * settled_share);
    if (place >= 0 && place < 1) {
        carried->kept_blocks[(int)(place * 4)] += block->weight;
        carried->kept_bytes += bytes;
        carried->kept_rows++;
    }
}

/* A cache has evicted more of its old blocks than of its new ones, and a steady leak has not. */
static bool keeps_blocks_evenly(const struct carried *carried)
{
    if (carried->kept_rows < LEAST_ROWS)
        return false;
    const double *kept = carried->kept_blocks;
    double all = kept[0] + kept[1] + kept[2] + kept[3];
    double half_a_row = all / (double)carried->kept_rows / 2;
    for (size_t i = 0; i < COUNT_OF(carried->kept_blocks); i++)
        if (fabs(kept[i] - all / 4) > all / 12 + half_a_row)
            return false;
    return true;
}

/* A few blocks may be an array that doubles, which can be still for half of the time. */
static bool has_long_been_still(const struct carried *carried)
{
    return until_end(carried, carried->wide.last_ns) >
           until_end(carried, carried->wide.start_ns) / (carried->live_rows < LEAST_ROWS ? 2 : 4);
}

/* Whether the file has seen it free blocks of about the age of its oldest. */
static bool evicts(const struct carried *carried)
{
    return carried->freed_rows >= LEAST_ROWS &&
           (double)carried->wide.longest_lifetime_ns >
               until_end(carried, carried->wide.oldest_live_ns) / 2;
}

static enum verdict verdict_in_short_file(const struct carried *carried, enum verdict own)
{
    if (has_long_been_still(carried)) {
        struct history whole = carried->wide;
        whole.first_ns = carried->first_ns;
        return history_verdict(&whole) == VERDICT_ONCE ? VERDICT_ONCE : VERDICT_LEVELLED;
    }
    double length = until_end(carried, carried->from_ns);
    bool is_busy = length >= (double)SECOND && carried->new_rows >= HISTORY_STEPS;
    if (is_busy && own == VERDICT_GROWING)
        return VERDICT_GROWING;
    /* What it would have gained in this file, had its blocks been piling up all along. */
    double due = (double)carried->live_rows * length / until_end(carried, carried->first_ns);
    double gain = (double)(carried->new_rows - carried->freed_rows);
    /* The samples of a full cache come and go by chance: allow two standard deviations. */
    double noise =
        carried->is_sampled ? 2 * sqrt((double)(carried->new_rows + carried->freed_rows)) : 0;
    bool gains_too_little = gain <= fmax(due / 4, 1) && gain + noise <= fmax(due, 1);
    return evicts(carried) && gains_too_little && (is_busy || due >= LEAST_ROWS) ? VERDICT_LEVELLED
                                                                                 : VERDICT_TOO_SOON;
}

enum verdict carried_verdict(const struct carried *carried, const struct history *own,
                             double *growth)
{
    if (carried->missing_bytes <= carried->live_bytes / 20) {
        *growth = history_growth(&carried->wide);
        return history_verdict(&carried->wide);
    }
    if (keeps_blocks_evenly(carried)) {
        *growth = carried->kept_bytes * (double)SECOND /
                  (until_end(carried, carried->first_ns) * settled_share);
        return VERDICT_GROWING;
    }
    *growth = history_growth(own);
    double enough = fmin(until_end(carried, carried->process_start_ns), (double)LEAST_WINDOW) / 4;
    return until_end(carried, carried->from_ns) >= fmax(enough, (double)SECOND)
               ? history_verdict(own)
               : verdict_in_short_file(carried, history_verdict(own));
}

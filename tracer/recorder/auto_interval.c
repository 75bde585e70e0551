#include "tracer/recorder/auto_interval.h"

#include <math.h>

#include "common/clock.h"

#define WINDOW (250 * MILLISECOND)
#define BUDGET 0.01 /* of each core that the target keeps busy, and of one if it keeps none */

/*
 * What the probe measures is kept within these. Below, it leaves out the target's cache misses and
 * the recorder's work. Above, the thread was descheduled, or waited once for a new stack.
 */
#define LEAST_SAMPLE_NS 5000.0
#define MOST_SAMPLE_NS 50000.0

enum {
    BURST_SAMPLES = 2000,
    /* The interval grows with the heap, so a leak adds this many live samples as it doubles. */
    LIVE_SAMPLES = 32768,
};

bool auto_interval_is_due(const struct auto_interval *choice, int64_t time, int64_t samples)
{
    return time - choice->last.time >= WINDOW || samples - choice->last.samples >= BURST_SAMPLES;
}

/*
 * The interval at which the window would have cost just the budget. It goes by the samples and not
 * by their bytes, since a block that is far larger than the interval is still only one sample.
 */
static double affordable_interval(const struct auto_interval *choice,
                                  const struct auto_reading *now)
{
    const struct auto_reading *last = &choice->last;
    double samples = (double)(now->samples - last->samples);
    if (samples <= 0)
        return 0;
    double sample_ns = (double)(now->probe_ns - last->probe_ns) / samples;
    sample_ns = fmin(fmax(sample_ns, LEAST_SAMPLE_NS), MOST_SAMPLE_NS);
    double budget_ns =
        BUDGET * fmax((double)(now->time - last->time), (double)(now->cpu_ns - last->cpu_ns));
    return (double)choice->interval * samples * sample_ns / fmax(budget_ns, 1);
}

void auto_interval_choose(struct auto_interval *choice, const struct auto_reading *reading)
{
    double wanted =
        fmax(affordable_interval(choice, reading), (double)reading->live_bytes / LIVE_SAMPLES);
    choice->last = *reading;
    /* Finer by one step at a time, since a pause between two bursts says little. */
    if (wanted < (double)choice->interval / 2 && choice->interval > AUTO_LEAST_INTERVAL)
        choice->interval /= 2;
    while (wanted > (double)choice->interval && choice->interval < AUTO_MOST_INTERVAL)
        choice->interval *= 2;
}

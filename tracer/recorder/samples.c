#include "tracer/recorder/samples.h"

#include <math.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/protocol/map.h"
#include "tracer/protocol/sampled_set.h"

static bool is_sampled(const struct samples *samples, int kind)
{
    return samples->kinds[kind].receiver;
}

/* The probe takes out the blocks that are freed, but not those that end with their arena. */
static void forget_block(void *context, uint64_t address)
{
    const struct sampled_kind *sampled = context;
    sampled_forget(&sampled->receiver->view, sampled->kind, address,
                   receive_last_position(sampled->receiver));
}

void samples_init(struct samples *samples, struct receiver *receiver, struct accounts *accounts)
{
    *samples = (struct samples){.receiver = receiver, .accounts = accounts};
    for (int kind = 0; kind < accounts->kind_count; kind++) {
        struct live_blocks *blocks = &accounts->ledgers[kind].blocks;
        if (!kind_is_sampled(blocks->shared->sample_bytes, (enum kind)kind))
            continue;
        samples->kinds[kind] = (struct sampled_kind){receiver, (enum kind)kind};
        blocks->on_gone = forget_block;
        blocks->context = &samples->kinds[kind];
    }
    samples_tick(samples);
}

int64_t samples_set_interval(struct samples *samples, int64_t bytes)
{
    double wanted = fmin(fmax((double)bytes, SAMPLES_LEAST_INTERVAL), SAMPLES_MOST_INTERVAL);
    uint32_t scale = (uint32_t)lround(log2(wanted)) - SAMPLE_SCALE_SHIFT;
    SHARED_STORE(samples->receiver->view.shared->sample_scale, scale);
    return (int64_t)sample_interval(0, scale);
}

uint64_t samples_ticks_spent(const struct samples *samples)
{
    return SHARED_LOAD(samples->receiver->view.shared->sampling_ticks);
}

static int64_t cpu_time_of(pid_t pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

void samples_tune(struct samples *samples, pid_t pid, int64_t now, double ns_per_tick)
{
    struct auto_reading reading = {.time = now};
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (is_sampled(samples, kind)) {
            reading.samples += samples->accounts->ledgers[kind].blocks.begun;
            reading.live_bytes += ledger_live_bytes(&samples->accounts->ledgers[kind]);
        }
    }
    struct auto_interval *automatic = &samples->automatic;
    if (automatic->interval && !auto_interval_is_due(automatic, now, reading.samples))
        return;
    reading.cpu_ns = reading.samples == automatic->last.samples && automatic->interval
                         ? automatic->last.cpu_ns
                         : cpu_time_of(pid);
    /* The mask keeps this in range if the target has scribbled on the count. */
    reading.probe_ns =
        (int64_t)((double)(samples_ticks_spent(samples) & (UINT64_MAX >> 8)) * ns_per_tick);
    if (automatic->interval)
        auto_interval_choose(automatic, &reading);
    else
        *automatic = (struct auto_interval){AUTO_FIRST_INTERVAL, reading};
    samples_set_interval(samples, automatic->interval);
    if (automatic->interval > samples->coarsest)
        samples->coarsest = automatic->interval;
}

int64_t samples_typical_interval(const struct samples *samples)
{
    const struct ledger *heap = &samples->accounts->ledgers[KIND_HEAP];
    int64_t count = (int64_t)hash_count(&heap->blocks.table);
    int64_t typical = samples->automatic.interval;
    while (count && typical < samples->coarsest && typical * 2 <= ledger_live_bytes(heap) / count)
        typical *= 2;
    return typical;
}

void samples_tick(struct samples *samples)
{
    uint64_t count = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (is_sampled(samples, kind))
            count += hash_count(&samples->accounts->ledgers[kind].blocks.table);
    /* A tier hardly spills before it has two blocks to a bucket. */
    const struct channel_view *view = &samples->receiver->view;
    for (int tier = samples->charged_tiers; view->sampled.filter && tier < SAMPLED_TIERS; tier++) {
        if (tier > 0 && count / 2 <= view->sampled.masks[tier - 1])
            break;
        channel_charge(view, view->sampled.tiers[tier],
                       (view->sampled.masks[tier] + 1) * sizeof(struct sampled_bucket));
        samples->charged_tiers++;
    }
}

void samples_end_freed(struct samples *samples, const struct ledger_call *call)
{
    const struct sampled_set *set = &samples->receiver->view.sampled;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (!is_sampled(samples, kind))
            continue;
        struct ledger *ledger = &samples->accounts->ledgers[kind];
        uint64_t cursor = 0, *freed = NULL;
        for (struct block *block;
             (block = hash_next(&ledger->blocks.table, sizeof *block, &cursor));)
            if (!sampled_may_have(set, (enum kind)kind, block->address))
                arrput(freed, block->address);
        FOR_EACH (address, freed)
            ledger_free(ledger, call, *address, 0);
        arrfree(freed);
    }
}

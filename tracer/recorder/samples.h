/* The recorder's part in sampling one process. */
#pragma once

#include <sys/types.h>

#include "tracer/protocol/receive.h"
#include "tracer/recorder/auto_interval.h"
#include "tracer/recorder/ledger/accounts.h"

#define SAMPLES_LEAST_INTERVAL (INT64_C(1) << (SAMPLE_SCALE_SHIFT + 1))
#define SAMPLES_MOST_INTERVAL (INT64_C(1) << (SAMPLE_SCALE_SHIFT + SAMPLE_MOST_SCALE))

struct samples {
    struct receiver *receiver;
    struct accounts *accounts;
    int charged_tiers; /* see channel_charge */
    struct auto_interval automatic;
    int64_t coarsest; /* of the intervals that it has chosen */
    struct sampled_kind {
        struct receiver *receiver;
        enum kind kind;
    } kinds[KIND_COUNT];
};

/* All three must stay where they are. Without sampling, this and the rest do nothing. */
void samples_init(struct samples *samples, struct receiver *receiver, struct accounts *accounts);

/*
 * Changes the mean number of bytes between samples, and returns what it has become: the nearest
 * power of two within the limits above. Each thread first uses up the gap that it has drawn. Every
 * sample is weighted by the interval that it was drawn with, so estimates stay unbiased.
 */
int64_t samples_set_interval(struct samples *samples, int64_t bytes);

/* The CPU ticks that the target has spent in the probe on sampled kinds, so far. */
uint64_t samples_ticks_spent(const struct samples *samples);

/* For --sample auto: chooses the interval again, if that is due. */
void samples_tune(struct samples *samples, pid_t pid, int64_t now, double ns_per_tick);

/* For --sample auto: the interval now, or that of the live samples if theirs was coarser. */
int64_t samples_typical_interval(const struct samples *samples);

/* To be called now and then. */
void samples_tick(struct samples *samples);

/* After events were lost: ends the blocks that the probe knows to be freed, as if by `call`. */
void samples_end_freed(struct samples *samples, const struct ledger_call *call);

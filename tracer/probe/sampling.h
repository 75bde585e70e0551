/* Poisson sampling by bytes. The stubs take the same steps as sample_step when they pass a call. */
#pragma once

#include "tracer/capture/capture.h"
#include "tracer/protocol/probe.h"

HOT struct probe_lane *sample_lane(const struct probe_site *site, uint64_t sp)
{
    uint32_t spread = (uint32_t)(sp >> PROBE_LANE_SHIFT) * PROBE_LANE_FACTOR;
    return &site->lanes[spread / sizeof *site->lanes % PROBE_LANES];
}

enum { SAMPLE_LANE_BYTES = 1 << PROBE_LANE_SHIFT };

/* Changes whenever a thread allocates within SAMPLE_LANE_BYTES of `sp`. */
HOT uint64_t sample_gaps_near(const struct probe_site *site, uint64_t sp)
{
    return sample_lane(site, sp - SAMPLE_LANE_BYTES)->gap + sample_lane(site, sp)->gap +
           sample_lane(site, sp + SAMPLE_LANE_BYTES)->gap;
}

/* An exponential variate of this mean, with no floating point: -ln(u) = -log2(u) ln 2. */
SELDOM uint64_t sample_draw(struct probe_lane *lane, uint64_t mean)
{
    enum { FRACTION_BITS = 24, LN_2 = 11629080 /* in such fractions */ };
    lane->random = channel_mix(channel_mix(lane->random, cpu_ticks()), (uintptr_t)lane);
    int zeros = __builtin_clzll(lane->random | 1);
    uint64_t mantissa = (lane->random | 1) << zeros >> 32, log = 0;
    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa *= mantissa;
        uint64_t carry = mantissa >> 63;
        mantissa >>= 31 + carry;
        log = log << 1 | carry;
    }
    uint64_t minus_log = ((uint64_t)(zeros + 1) << FRACTION_BITS) - log;
    return (uint64_t)((__uint128_t)mean * (minus_log * LN_2) >> 2 * FRACTION_BITS);
}

/* Whether `outer` could pass its work on to this call, as operator new does to malloc. */
HOT bool sample_could_forward(const struct probe_lane *lane, const struct capture *capture)
{
    struct hook outer = lane->last_hook, inner = capture->hook;
    if (outer.id == inner.id || (inner.free_arg && !outer.free_arg))
        return false;
    /* A bare jump can neither clear a block nor free the old one. */
    bool jumped = lane->last_call.sp == capture->cpu->reg[CPU_SP];
    if (jumped && inner.kind == KIND_HEAP &&
        (outer.free_arg ? lane->last_old_block != capture_old_block(capture)
                        : !outer.count_arg != !inner.count_arg))
        return false;
    bool aligns = inner.size_arg > 1 && !inner.count_arg && !inner.free_arg;
    return inner.kind == KIND_CUSTOM ||
           capture->size - lane->last_size <= (aligns ? CPU_PAGE : !lane->last_size);
}

/*
 * Whether this call is made by one that a stub has passed, and so has had its chance already. That
 * one's return was not seen, and after a tail call the stack alone would mislead.
 */
HOT bool sample_follows(const struct probe_lane *lane, const struct capture *capture)
{
    return lane->last_call.return_address && sample_could_forward(lane, capture) &&
           capture_is_inside(capture, lane->last_call);
}

/* The caller's frame may begin in the next lane. */
HOT bool sample_is_nested(const struct probe_site *site, const struct capture *capture)
{
    uint64_t sp = capture->cpu->reg[CPU_SP];
    const struct probe_lane *above = sample_lane(site, sp + SAMPLE_LANE_BYTES);
    return sample_follows(sample_lane(site, sp), capture) ||
           (above->last_call.sp - sp < CPU_PAGE && sample_follows(above, capture));
}

/*
 * Where the recorder chooses the interval, a burst may come faster than it can. So the interval
 * also doubles with each sixteenth of the ring that is unread: a burst, or a recorder that is held
 * up, then costs precision for a while, and neither events nor the target's time.
 */
static inline uint8_t sample_next_scale(const struct channel_view *view)
{
    enum { STEPS = 16 };
    uint64_t scale = SHARED_LOAD(view->shared->sample_scale) & SAMPLE_MOST_SCALE;
    uint64_t tail = SHARED_LOAD(view->shared->tail);
    uint64_t steps = (SHARED_LOAD(view->shared->head) - tail) * STEPS / channel_slot_count(view);
    if (!scale || !steps)
        return (uint8_t)scale;
    send_ring_doorbell(view->shared);
    scale += steps < STEPS ? steps : STEPS;
    return (uint8_t)(scale < SAMPLE_MOST_SCALE ? scale : SAMPLE_MOST_SCALE);
}

SELDOM void sample_begin_gap(struct probe_lane *lane, const struct probe_settings *settings)
{
    lane->scale = sample_next_scale(&settings->view);
    lane->gap = sample_draw(lane, sample_interval(settings->sample_bytes, lane->scale));
    lane->primed = true;
}

/* Returns whether the call's block is to be recorded, and sets `scale` to that of its interval. */
HOT bool sample_step(const struct probe_site *site, const struct capture *capture,
                     struct outer_call call, uint8_t *scale)
{
    struct probe_lane *lane = sample_lane(site, call.sp);
    if (!lane->primed)
        sample_begin_gap(lane, &site->state->settings);
    /* Read once, since another thread may share the lane. */
    uint64_t size = capture->size, gap = SHARED_LOAD(lane->gap);
    *scale = lane->scale;
    if (gap <= size)
        sample_begin_gap(lane, &site->state->settings);
    else
        lane->gap = gap - size - 1;
    if (lane->last_call.return_address != call.return_address)
        lane->last_hook = capture->hook;
    lane->last_call = capture->hook.flags & HOOK_LEAF ? (struct outer_call){0} : call;
    lane->last_size = size;
    lane->last_old_block = capture_old_block(capture);
    return gap <= size;
}

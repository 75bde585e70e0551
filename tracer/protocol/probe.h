/*
 * What the fast engine puts into a target, as both the probe and the holder see it. Freestanding.
 *
 * One region, the core, holds the channel, which begins with a probe_header, then the probe's code,
 * and then a probe_state. Each hook has a stub, in a region near its function, that begins with a
 * probe_site. arch/stub.h draws a stub and its frame.
 */
#pragma once

#include "common/kind.h"
#include "tracer/arch/code.h"
#include "tracer/protocol/channel.h"
#include "tracer/protocol/hook.h"

enum {
    PROBE_MOST_THREADS = 1 << 14,
    PROBE_LEAST_THREADS = 1 << 10,
    PROBE_THREAD_TRIES = 64,
    PROBE_THREAD_GONE = 1,  /* as a key */
    PROBE_FIRST_THREAD = 0, /* as an index: stands for any that is not found */
    PROBE_FRAMES = 1 << 13,
    PROBE_FRAME_TRIES = 16,
    PROBE_LOG_SIZE = 1 << 18,
    PROBE_STACK_ARGUMENTS = 14,
};

/* The sampling state of one stack. */
struct probe_lane {
    uint64_t gap; /* bytes until the next sample */
    struct outer_call last_call;
    struct hook last_hook; /* the first at that call, which may have jumped on to others */
    uint64_t last_size, last_old_block;
    bool primed;   /* `gap` has been drawn */
    uint8_t scale; /* of the interval that it was drawn with */
    uint64_t random;
} __attribute__((aligned(64)));

struct probe_thread {
    uint64_t key; /* its thread pointer */
    uint32_t tid;
    /* Its stack is known to be readable from low to top, and not to reach down to floor. */
    uint64_t low, top, floor;
    struct outer_call open[KIND_COUNT];
    struct last_free last_free[KIND_COUNT];
    struct probe_mark {
        uint64_t sp;   /* 0 if it has had no sample */
        uint64_t gaps; /* see sample_gaps_near */
    } last_sample[KIND_COUNT];
} __attribute__((aligned(64)));

#define PROBE_PAGE __attribute__((aligned(CPU_PAGE)))

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): see `enabled` */
struct probe_state {
    uint8_t enabled; /* alone on a page that a fork wipes */
    PROBE_PAGE struct probe_settings {
        struct channel_view view;
        uint64_t sample_bytes;
        uint32_t thread_mask;
        bool has_thread_pointer_instruction;
    } settings;
    struct probe_lane lanes[2][PROBE_LANES]; /* heap and custom */
    /* The frames whose calls are under way, which a detach has to find. */
    struct probe_frames {
        uint64_t of_thread[1 + PROBE_MOST_THREADS + PROBE_THREAD_TRIES];
        uint64_t shared[PROBE_FRAMES + PROBE_FRAME_TRIES]; /* for a second frame of a thread */
    } frames;
    struct last_walks walks;
    uint8_t log[PROBE_LOG_SIZE]; /* the holder's journal, for its successors */
    struct probe_thread threads[];
};

/* How many entries `threads` has. */
static inline size_t probe_thread_count(uint32_t thread_mask)
{
    return 1 + (thread_mask + 1) + PROBE_THREAD_TRIES;
}

static inline size_t probe_thread_home(uint64_t key, uint32_t thread_mask)
{
    return 1 + (channel_mix(0, key) & thread_mask);
}

/* Put together in a register: from fields, gcc would store parts and stall on loading the whole. */
static inline struct hook probe_with_id(struct hook shape, uint16_t id)
{
    _Static_assert(offsetof(struct hook, id) == 0, "it is the low end of the word");
    union {
        struct hook hook;
        uint64_t word;
    } both = {shape};
    both.word |= id;
    return both.hook;
}

/* `argument` is 1, or 2 for Python's functions, which take a context first. */
static inline struct hook probe_like_malloc(uint16_t id, uint8_t argument)
{
    return probe_with_id((struct hook){.result = RESULT_POINTER, .size_arg = argument & 7}, id);
}

static inline struct hook probe_like_free(uint16_t id, uint8_t argument)
{
    return probe_with_id((struct hook){.free_arg = argument & 7}, id);
}

/* The usual hooks, for which the probe has code of their own. A sampled one is SHAPE_ANY. */
enum probe_shape { SHAPE_ANY, SHAPE_MALLOC, SHAPE_FREE, SHAPE_PYTHON_MALLOC, SHAPE_PYTHON_FREE };

struct probe_site {
    struct probe_state *state;
    uint64_t enter, original; /* the probe's way in; the moved start of the function */
    struct probe_lane *lanes;
    uint8_t *filter;
    struct hook hook;
    struct landing landing;
    enum probe_shape shape;
    bool sampled;
};

/* The bottom of the frame that a stub opens. The landing's saved registers are at its top. */
struct probe_frame {
    uint64_t stack_arguments[PROBE_STACK_ARGUMENTS];
    uint64_t original, leave; /* what the landing calls, and where it goes then */
    struct cpu_state cpu;
    uint64_t size; /* of the frame, less the return address */
    const struct probe_site *site;
    struct probe_thread *thread;
    struct outer_call outer;
    uint64_t asked_size, stack, *claim;
    bool resizes, wanted;
    uint8_t scale; /* of the interval that picked this call */
};

#define ASSERT_OFFSET(type, field, offset)                                                         \
    _Static_assert(offsetof(struct type, field) == (offset), "see the CPU's layout.h")

ASSERT_OFFSET(probe_frame, original, PROBE_FRAME_ORIGINAL);
ASSERT_OFFSET(probe_frame, cpu, PROBE_FRAME_CPU);
ASSERT_OFFSET(probe_frame, size, PROBE_FRAME_SIZE);
ASSERT_OFFSET(probe_site, state, PROBE_SITE_STATE);
ASSERT_OFFSET(probe_site, enter, PROBE_SITE_ENTER);
ASSERT_OFFSET(probe_site, original, PROBE_SITE_ORIGINAL);
ASSERT_OFFSET(probe_site, lanes, PROBE_SITE_LANES);
ASSERT_OFFSET(probe_site, filter, PROBE_SITE_FILTER);
ASSERT_OFFSET(probe_site, hook, PROBE_SITE_HOOK);
ASSERT_OFFSET(probe_site, landing.address, PROBE_SITE_LANDING);
ASSERT_OFFSET(probe_lane, gap, PROBE_LANE_GAP);
ASSERT_OFFSET(probe_lane, last_call.sp, PROBE_LANE_SP);
ASSERT_OFFSET(probe_lane, last_call.return_address, PROBE_LANE_RETURN_ADDRESS);
ASSERT_OFFSET(probe_lane, last_hook, PROBE_LANE_HOOK);
ASSERT_OFFSET(probe_lane, last_size, PROBE_LANE_ASKED_SIZE);
ASSERT_OFFSET(probe_lane, last_old_block, PROBE_LANE_OLD_BLOCK);
_Static_assert(sizeof(struct probe_site) == PROBE_SITE_SIZE, "see the CPU's layout.h");
_Static_assert(sizeof(struct probe_lane) == PROBE_LANE_SIZE, "see the CPU's layout.h");
_Static_assert(offsetof(struct probe_frame, site) == PROBE_FRAME_SIZE + 8, "see PROBE_VERSION");

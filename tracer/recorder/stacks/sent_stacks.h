/*
 * What the stack hashes in one process's events stand for.
 *
 * A writer walks its stack and hashes it. If the hash is not in the channel's cache of known
 * stacks, it first sends the return addresses that differ from those of the last stack that it sent
 * from the same walk, in OP_FRAMES events and an OP_STACK; see capture/last_walk.h.
 */
#pragma once

#include "tracer/recorder/stacks/unwinder.h"

struct sent_stack {
    uint64_t hash;
    uint32_t id;
    uint32_t heap_site; /* for the ledger to fill in */
};

struct sent_stacks {
    const struct channel_view *view;
    struct hash_table lists; /* those that are still being sent, by name */
    struct hash_table current, older;
    struct call_path paths[LAST_WALKS_MOST]; /* the last stack from each walk */
    uint64_t seed;                           /* the channel's, at the last new stack */
    uint32_t count, known_mask;
};

void sent_stacks_init(struct sent_stacks *stacks, const struct channel_view *view);
void sent_stacks_destroy(struct sent_stacks *stacks);

/* Makes writers send every stack again, into `current`. What that has now moves to `older`. */
void sent_stacks_change_hashes(struct sent_stacks *stacks);

/* For an OP_PART. */
void sent_stacks_add_part(struct sent_stacks *stacks, const struct event *event);

/* The words of a list, as an stb_ds array that the caller frees. */
uint64_t *sent_stacks_take_list(struct sent_stacks *stacks, uint64_t name);

/* Adds a hash whose stack the caller then fills in. NULL if it is known already. */
struct sent_stack *sent_stacks_begin(struct sent_stacks *stacks, uint64_t hash);

/* For an OP_FRAMES. */
void sent_stacks_add_frames(struct sent_stacks *stacks, const struct event *event);

/* A hash for events to use, for a stack that the recorder has unwound itself. */
uint64_t sent_stacks_name(struct sent_stacks *stacks, uint32_t id);

/* For an OP_STACK. */
void sent_stacks_add(struct sent_stacks *stacks, struct unwinder *unwinder,
                     const struct event *event);

/* Valid until the next stack is added; or NULL. */
static inline struct sent_stack *sent_stacks_find(struct sent_stacks *stacks, uint64_t hash)
{
    struct sent_stack *stack = hash_find(&stacks->current, sizeof *stack, hash);
    return __builtin_expect(stack != NULL, 1) ? stack
                                              : hash_find(&stacks->older, sizeof *stack, hash);
}

static inline void sent_stacks_prefetch(struct sent_stacks *stacks, uint64_t hash)
{
    hash_prefetch(&stacks->current, sizeof(struct sent_stack), hash);
}

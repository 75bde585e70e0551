/*
 * Lets go of stacks, for a recording of days whose target keeps making new ones. It takes two
 * steps, since the target's threads name each stack by a hash that they believe the recorder to
 * know:
 *
 *   shedding_announce     the hashes change, so each stack that is still in use is sent again
 *   shedding_choose       a moment later, as a file ends: keeps those, and those of live blocks
 *   shedding_apply        as the next file begins: forgets the others
 *
 * The figures of a forgotten site move to the site of its innermost frames, so that totals by
 * function and by line stay exact.
 */
#pragma once

#include "tracer/recorder/process.h"
#include "tracer/recorder/stacks/node_list.h"

/* Starts zeroed. */
struct shedding {
    size_t nodes_kept;        /* by the last one */
    struct node_list nodes;   /* from shedding_choose to shedding_apply */
    struct site_row *retired; /* an stb_ds array, until shedding_settle */
    bool has_told;
};

/* Whether there are more than `most_nodes`, and enough new ones to be worth the work. */
bool shedding_is_due(const struct shedding *shedding, const struct recorder *recorder,
                     size_t most_nodes);

void shedding_announce(struct process **processes);

/* Every event must have been read. Returns the ids of the nodes that stay, as an stb_ds array. */
uint32_t *shedding_choose(struct shedding *shedding, struct recorder *recorder,
                          struct process **processes);

void shedding_apply(struct shedding *shedding, struct recorder *recorder,
                    struct process **processes);

/* Once the rotation is over. If the old file goes on, its retired sites must not count twice. */
void shedding_settle(struct shedding *shedding, struct recorder *recorder, bool has_rotated);

/* The nodes of a recording's stacks by their ids, to choose those that stay and forget the rest. */
#pragma once

#include "tracer/recorder/stacks/stacks.h"

struct node_list {
    struct hash_table by_id;
};

/* At first none is kept. */
void node_list_init(struct node_list *list, const struct stacks *stacks);
void node_list_destroy(struct node_list *list);

/* Keeps a node and its callers. An id that is no node's is ignored. */
void node_list_keep(struct node_list *list, uint32_t id);
bool node_list_is_kept(struct node_list *list, uint32_t id);

/* An stb_ds array, in order, that the caller frees. */
uint32_t *node_list_kept_ids(const struct node_list *list);

/* A stack that comes again after this gets a new id. */
void node_list_forget_others(struct node_list *list, struct stacks *stacks);

/* Adds to `stacks` the innermost frames of stack `id`, kept or not, and returns the id of those. */
uint32_t node_list_add_innermost(struct node_list *list, struct stacks *stacks, uint32_t id,
                                 size_t most_frames);

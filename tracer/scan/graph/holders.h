/*
 * The tree that reachable blocks are sorted into. A holder stands for all blocks that are reached
 * in the same way: from the blocks of its parent, through one field. Links between like blocks
 * lead back to the same holder, so that a list or a tree of any size is one node.
 */
#pragma once

#include <stdbool.h>

#include "tracer/scan/graph/key_table.h"

enum { HOLDER_DEPTHS = 26 };

/* A field is an offset in a block, a global or a frame, or one of these. */
enum {
    FIELD_REGISTER = 1 << 20, /* plus its DWARF number */
    FIELD_ELEMENT = 1 << 21,  /* any place in an array */
    FIELD_NONE,
};

struct holder {
    uint32_t parent; /* 0 for a root */
    uint32_t field;
    uint32_t type; /* the class of its blocks, or 0 */
    uint8_t depth;
    uint32_t linked; /* its blocks that were first reached from another of them */
    uint32_t forks;  /* its blocks from which several others were */
    bool has_arrays;
    uint64_t first_size;
    char *root_name; /* owned by `roots` */
};

struct holders {
    struct holder *list; /* an stb_ds array by id; the first is unused */
    struct key_table steps;
    struct {
        char *key;
        uint32_t value;
    } * roots;
};

/* A pointer through which a block is first reached. */
struct step {
    uint32_t from; /* the holder of the pointer */
    uint32_t field;
    uint32_t type; /* the class of the block, or 0 */
    bool alike;    /* the block has the size and class of the one with the pointer */
};

/* What is known about that block, the first time that a step is taken. */
struct step_target {
    uint64_t size;
    bool same_field_links; /* its own field at that offset is a pointer or NULL */
    bool links_to_alike;   /* it points to another block of its size and class */
};

void holders_init(struct holders *holders);
void holders_destroy(struct holders *holders);

/* The root of this name, which is copied. */
uint32_t holders_root(struct holders *holders, const char *name);

static inline uint64_t holders_step_key(struct step step)
{
    return (uint64_t)step.field << 32 | (uint64_t)step.type << 1 | step.alike;
}

/* The holder that the step leads to, or 0 if it has not been taken before. */
static inline uint32_t holders_follow(const struct holders *holders, struct step step)
{
    return (uint32_t)key_table_get(&holders->steps, step.from, holders_step_key(step));
}

/* Decides where a new step leads: to a child of `step.from`, to that holder, or to an ancestor. */
uint32_t holders_add_step(struct holders *holders, struct step step, struct step_target target);

/* A bit for each depth at which the two have the same ancestor, or are the same. */
uint32_t holders_shared_depths(const struct holders *holders, uint32_t a, uint32_t b);

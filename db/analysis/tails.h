/*
 * Groups stacks by their innermost frames. One frame alone would lump together all that goes
 * through a program's own allocator, and whole stacks would scatter a leak in a recursive parser.
 */
#pragma once

#include "db/read/profile.h"

enum { TAILS_USUAL_FRAMES = 5, TAILS_MOST_FRAMES = 64 };

/* Starts as {.profile = ..., .frames = ...}. */
struct tails {
    const struct profile *profile;
    int64_t frames;
    struct tail_step *steps; /* private */
};

/* A number, the same for two links if their innermost frames have the same names and lines. */
uint32_t tails_number(struct tails *tails, uint32_t link);

void tails_free(struct tails *tails);

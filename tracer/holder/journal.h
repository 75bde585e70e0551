/* The patches and mappings that we make in a target, kept so that they can be undone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PATCH_MOST = 8 };

enum change_type {
    CHANGE_NONE,
    CHANGE_PATCH,
    CHANGE_STALE_PATCH, /* its library is gone, but a child that is being forked may have it */
    CHANGE_LANDING,     /* a patch that threads may be due to return to */
    CHANGE_REGION,
    CHANGE_CORE, /* the region of a probe */
};

struct change {
    uint64_t type, address, size;
    uint64_t way_out; /* of a landing */
    uint64_t owner;   /* the same for all that one set of probes is made of; 0 for breakpoints */
    uint8_t old[PATCH_MOST], new[PATCH_MOST];
};

struct journal {
    struct change *changes; /* an stb_ds array */
    /* Unless 0, a copy is kept here in the target, for a later holder if this one is killed. */
    uint64_t log;
    size_t logged, log_room;
};

void journal_add(struct journal *journal, int memory, struct change change);

/* Fills in `change.old`, notes the change, and then writes `change.new`. */
bool journal_patch(struct journal *journal, int memory, struct change change);

/* Reads code as it was before any patch. Returns how many bytes there are. */
size_t journal_read(const struct journal *journal, int memory, uint64_t address, uint8_t *bytes,
                    size_t size);

/* Puts the old bytes back wherever a change of this type is still in place, and forgets those. */
void journal_restore(struct journal *journal, int memory, enum change_type type);

void journal_unload(struct journal *journal, uint64_t start, uint64_t end);

/* Whether the address is in one of our regions or landings. */
bool journal_owns(const struct journal *journal, uint64_t address);

/* Adds what another holder logged at `log`. */
void journal_adopt(struct journal *journal, int memory, uint64_t log, size_t size);

/* Adds changes that were perhaps never made to this memory, unless it has them already. */
void journal_add_doubtful(struct journal *journal, const struct journal *other);

struct journal journal_copy(const struct journal *journal);
void journal_clear(struct journal *journal);

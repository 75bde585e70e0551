/* The patches and mappings that we make in a target, kept so that they can be undone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PATCH_MOST = 8 };

/* No release makes a larger one. */
enum { JOURNAL_MOST_REGION_SIZE = 256 << 10, JOURNAL_MOST_CORE_SIZE = 256 << 20 };

enum change_type {
    CHANGE_NONE,
    CHANGE_PATCH,
    CHANGE_STALE_PATCH, /* its library is gone, but a child that is being forked may have it */
    CHANGE_LANDING,     /* a patch that threads may be due to return to */
    CHANGE_REGION,
    CHANGE_CORE,  /* the region of a probe */
    CHANGE_GUARD, /* the region of a guard, and its place as the handler of SIGTRAP */
};

struct change {
    uint64_t type, address, size;
    uint64_t way_out; /* of a landing */
    uint64_t owner;   /* the same for all that one attach has made */
    uint8_t old[PATCH_MOST], new[PATCH_MOST];
};

struct journal {
    struct change *changes; /* an stb_ds array */
    /* Unless 0, a copy is kept here in the target, for a later holder if this one is killed. */
    uint64_t log;
    size_t log_room;
    struct change *logged;  /* an stb_ds array of that copy's entries, with the stale ones marked */
    bool logs_only_regions; /* a guard has a list of its own for the breakpoints */
};

/* Returns false if a later holder would not learn of the change. A patch must then not be made. */
bool journal_add(struct journal *journal, int memory, struct change change);

/* Fills in `change.old`, notes the change, and then writes `change.new`. */
bool journal_patch(struct journal *journal, int memory, struct change change);

/* Reads code as it was before any patch. Returns how many bytes there are. */
size_t journal_read(const struct journal *journal, int memory, uint64_t address, uint8_t *bytes,
                    size_t size);

/* Whether a patch is there. Its library may have been unloaded, or a child forked before it. */
bool journal_is_in_place(const struct change *change, int memory);

/* Marks the patches in this range as stale. */
void journal_unload(struct journal *journal, uint64_t start, uint64_t end);

/* Whether the address is in one of our regions or landings. */
bool journal_owns(const struct journal *journal, uint64_t address);

/* Adds what another holder logged at `log`, but for entries that no holder can have written. */
void journal_adopt(struct journal *journal, int memory, uint64_t log, size_t size);

/* Adds changes that were perhaps never made to this memory, unless it has them already. */
void journal_add_doubtful(struct journal *journal, const struct journal *other);

struct journal journal_copy(const struct journal *journal);
void journal_clear(struct journal *journal);

/* The reason to give when a patch fails. */
#define JOURNAL_UNWRITABLE                                                                         \
    "its code cannot be written, as under Linux's proc_mem.force_override=never; 'alloctrace "     \
    "scan' needs no such write"

/*
 * What a scan found, as the analysis makes it, the write side stores it and the read side loads it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum scan_part {
    SCAN_PART_BLOCKS,
    SCAN_PART_FRAGMENTS,  /* free space and headers in pages that are in use */
    SCAN_PART_RELEASABLE, /* whole free pages */
    SCAN_PART_STACKS,
    SCAN_PART_FILES,
    SCAN_PART_SHARED,
    SCAN_PART_ALLOCTRACE,
    SCAN_PART_OTHER,
    SCAN_PARTS,
};

enum scan_state { SCAN_REACHABLE, SCAN_LOST, SCAN_INDIRECT };

/* Holders and groups are referred to by id: the index in their array plus 1, and 0 for none. */

/*
 * A node of the shortest-path tree of the reachable blocks. A root is named like `sessions`,
 * `libfoo.so+0x4010` or `thread worker: serve`, and has no blocks of its own. Below it, a name says
 * how the parent points to the blocks and what they are, like `+0x18 Session (list)` or `[] text`.
 * Siblings have distinct names.
 */
struct scan_holder {
    uint32_t parent; /* always lower than its own id */
    char *name;
    uint64_t count, bytes;   /* with its subtree */
    uint64_t retained_bytes; /* those of `bytes` that no path reaches but through this holder */
};

enum { SCAN_SAMPLES = 3, SCAN_CONTENT_BYTES = 64 };

struct scan_sample {
    uint64_t address, size;
    uint8_t content_size; /* 0 unless the request asks for contents */
    uint8_t content[SCAN_CONTENT_BYTES];
};

/* Blocks that are alike. Each block in use is in exactly one group. */
struct scan_group {
    enum scan_state state;
    uint32_t holder;  /* 0 unless SCAN_REACHABLE */
    uint32_t leak;    /* for SCAN_INDIRECT: the SCAN_LOST group that these blocks hang from */
    bool cycle;       /* for SCAN_LOST: each block stands for a cycle */
    const char *type; /* a class, "text" or NULL; one of the result's `types` */
    uint32_t stack;   /* that of known blocks, or 0 */
    bool inferred;    /* the stack is that of known blocks of the same size, type and holder */
    uint64_t count, bytes;
    uint64_t indirect_count, indirect_bytes; /* for SCAN_LOST: all that hangs from it */
    uint64_t pinned_bytes; /* its share of the fragments, in pages that are over half empty */
    uint8_t sample_count;
    struct scan_sample samples[SCAN_SAMPLES];
};

/* What one walker found. */
struct scan_allocator {
    const char *name; /* glibc, jemalloc, tcmalloc, mimalloc, ...; "recorded" for known blocks */
    uint64_t count, bytes;               /* in use, by the sizes that the allocator gave */
    uint64_t cached_count, cached_bytes; /* freed, and kept in its caches for reuse */
    uint64_t releasable_bytes;
    const char *release_hint; /* how a program makes it give free pages back, or NULL */
};

/* The arrays are stb_ds arrays. */
struct scan_result {
    struct scan_allocator *allocators; /* the largest first; empty if none was recognised */
    bool complete;                     /* an allocator was found, and every check held */
    char **doubts;                     /* why not, as clauses without a full stop */
    uint64_t unknown_bytes;            /* resident heap that could not be parsed; in `other` */

    uint64_t rss_bytes; /* the image's resident pages */
    uint64_t memory[SCAN_PARTS];
    bool fragmented; /* fragments are much of RSS: show the groups with most `pinned_bytes` */
    char *advice;    /* a sentence on the trim or purge that would help, or NULL */

    struct scan_holder *holders; /* parents first, and siblings by falling size */
    struct scan_group *groups;   /* by falling size; a lost group counts what hangs from it */
    char **types; /* owns the groups' types; once loaded, the allocators' names too */
};

/* One row of `scans`, with all that refers to it. */
struct scan {
    int64_t id, process_id;
    int64_t time_ns, pause_ns;
    char method[16]; /* stop, fork, precopy or core */
    struct scan_result result;
};

/* Frees all that the result points to, and clears it. */
void scan_result_destroy(struct scan_result *result);

/* The values of the columns `part` and `state`. */
const char *scan_part_name(enum scan_part part);
const char *scan_state_name(enum scan_state state);

/*
 * The name without the words that follow from the blocks of the moment, such as `array` and
 * `(list)`. It is what holders of two scans are matched by. The caller frees it.
 */
char *scan_holder_stable_name(const struct scan_holder *holder);

/* The allocator that has the most, or NULL if none was recognised. */
const char *scan_allocator_name(const struct scan_result *result);

struct scan_amount {
    uint64_t count, bytes;
};

/* All the blocks in one state, and all the blocks in use. */
struct scan_amount scan_amount_of(const struct scan_result *result, enum scan_state state);
struct scan_amount scan_amount_in_use(const struct scan_result *result);

/* The functions to hook in one binary, from its symbol tables and --hook. */
#pragma once

#include "tracer/recorder/hooks/binary.h"

struct entry_point {
    uint64_t address; /* the file's own */
    struct hook hook;
    unsigned rank;
    char *name;      /* for people */
    const char *api; /* lasts as long as the binary */
    int custom;      /* its index among the --hook options, or -1 */
    bool alias;      /* its calls are counted by another, at this address or where it jumps */
    bool entered;    /* a branch lands in the bytes that the fast engine would replace */
    /* The file's addresses from which the allocator itself frees blocks a second time. */
    uint64_t own_callers_start, own_callers_end;
};

struct entry_points {
    struct entry_point *all; /* an stb_ds array, by address */
    bool is_libc, is_go;
    struct elf_file *debug_file; /* where the symbols of a stripped file were found; or NULL */
};

/* Kept with `binary`, until entry_points_free_all. */
const struct entry_points *entry_points_of(struct binary *binary,
                                           const struct trace_options *options);
void entry_points_free_all(struct binaries *binaries);

struct near_name {
    const char *name;
    size_t distance;
};

enum { NEAR_NAMES = 4 };

/* Keeps in `nearest`, which starts zeroed, the functions of `binary` that are most like `name`. */
void entry_points_suggest(struct binary *binary, const char *name,
                          struct near_name nearest[NEAR_NAMES]);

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
    bool may_wrap;   /* it is of no known allocator, and may add a header to another's blocks */
    /* The file's addresses from which the allocator itself frees blocks a second time. */
    uint64_t own_callers_start, own_callers_end;
};

struct entry_points {
    struct entry_point *all; /* an stb_ds array, by address */
    bool is_libc, is_go;
    bool is_glibc_malloc;        /* its malloc is glibc's own */
    char *inlined;               /* a clause on calls of its allocator that no hook sees; or NULL */
    struct elf_file *debug_file; /* where the symbols of a stripped file were found; or NULL */
};

/* Owned by `binary`. */
const struct entry_points *entry_points_of(struct binary *binary,
                                           const struct trace_options *options);

/* The file that has the binary's symbols: itself, or its debug file. */
struct elf_file *entry_points_symbols(const struct binary *binary);

/* Whether Go's compiler made the code at this address. When in doubt, it did. */
bool entry_points_is_go_code(struct binary *binary, uint64_t address);

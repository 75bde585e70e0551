/* The hooks of one process, by the id that their events carry, and their rows in `hooks`. */
#pragma once

#include "tracer/recorder/hooks/entry_points.h"
#include "tracer/recorder/hooks/modules.h"
#include "tracer/recorder/recorder.h"

struct process_hook {
    enum kind kind;
    uint16_t api;
    bool may_wrap;
    uint16_t most_header; /* as in a ledger_call */
    int64_t calls, calls_written;
    const struct entry_point *point;
    struct binary *binary; /* held */
    uint64_t address;      /* 0 while its library is not loaded */
    uint32_t row;          /* 0 if it is no allocator */
};

/* Starts zeroed, but for the first three. */
struct hook_table {
    struct recorder *recorder;
    uint32_t process;
    bool sees_every_block;    /* from the exec on, and with no sampling */
    struct process_hook *all; /* an stb_ds array; an index is a hook's id */
};

/* Whether a call that returns to this address was made by the allocator, for its own purposes. */
static inline bool hook_is_own_call(const struct process_hook *hook, uint64_t return_address)
{
    uint64_t in_file = return_address - (hook->address - hook->point->address);
    return in_file >= hook->point->own_callers_start && in_file < hook->point->own_callers_end;
}

/*
 * Finds or adds the hook. A library that is loaded again gets its old ones. NULL past HOOK_LIMIT.
 */
struct process_hook *hook_table_get(struct hook_table *table, const struct module *module,
                                    const struct entry_point *point);

/* The module's hooks have gone with its code. */
void hook_table_unload(struct hook_table *table, const struct module *module);

/* Writes the counts that have changed. */
void hook_table_flush(struct hook_table *table);
void hook_table_destroy(struct hook_table *table);

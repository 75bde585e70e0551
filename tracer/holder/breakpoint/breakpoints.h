/*
 * The breakpoints of one address space. None is ever lifted: a thread goes on through a copy of the
 * instruction that the int3 has replaced.
 */
#pragma once

#include "tracer/holder/remote.h"
#include "tracer/linux/proc.h"

struct breakpoint {
    uint64_t address, copy;
    struct moved_code moved;
    size_t index; /* in the guard's list */
    bool planted, is_entry;
    struct hook hook; /* if it is an entry */
};

/* What the breakpoint engine keeps for a space. */
struct breakpoints {
    struct {
        uint64_t key;
        struct breakpoint *value;
    } * by_address, *by_copy;
    struct mapping *maps; /* as last read */
    uint64_t guard;       /* its address */

    /* For sigtrap_check. */
    int64_t checked_at;
    bool trapped; /* since then */
    int filters;  /* grows with each seccomp filter */
    bool filters_changed;
};

struct breakpoints *breakpoints_new(uint64_t guard);
void breakpoints_free(struct breakpoints *breakpoints);

/* Each of these takes a space whose `engine` is its breakpoints, or NULL. */
struct breakpoint *breakpoints_find(const struct space *space, uint64_t address);
void breakpoints_unload(struct space *space, uint64_t start, uint64_t end);

/* Makes all that a breakpoint needs, but for its int3. */
struct breakpoint *breakpoints_prepare(struct space *space, struct remote *remote, uint64_t address,
                                       struct error *error);

/* Plants each that has been prepared and made an entry. */
bool breakpoints_plant_entries(struct space *space, struct error *error);

/* Plants one if the address is in a file's code. A JIT compiler's may be moved or freed. */
bool breakpoints_plant_return(struct task *task, uint64_t address);

/*
 * Moves a thread that is in a copy to the same place in the original. Returns the breakpoint if
 * that is its start, so that the thread will trap there again.
 */
const struct breakpoint *breakpoints_vacate(const struct space *space, struct registers *registers);

/*
 * The breakpoints of one address space. None is ever lifted: a thread goes on through a copy of the
 * instruction that the int3 has replaced.
 */
#pragma once

#include "tracer/holder/remote.h"

struct site {
    uint64_t address, copy;
    struct moved_code moved;
    bool planted, is_entry;
    struct hook hook; /* if it is an entry */
};

struct sites *sites_new(void);
void sites_free(struct sites *sites);

/* Each of these takes a space whose `engine` is its sites, or NULL. */
struct site *sites_find(const struct space *space, uint64_t address);
struct site *sites_plant(struct space *space, struct remote *remote, uint64_t address,
                         struct error *error);
void sites_unload(struct space *space, uint64_t start, uint64_t end);

/* Plants one if the address is in a file's code. A JIT compiler's may be moved or freed. */
bool sites_plant_return(struct task *task, uint64_t address);

/*
 * Moves a thread that is in a copy to the same place in the original. Returns the site if that is
 * its start, so that the thread will trap there again.
 */
const struct site *sites_vacate(const struct space *space, struct registers *registers);

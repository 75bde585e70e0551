/* The probe's table of threads, which the holder keeps up, since a probe can have no TLS. */
#pragma once

#include "tracer/holder/fast/core.h"

struct thread_table {
    uint64_t state;     /* the address of the probe's */
    uint64_t stack_end; /* of the first thread */
    uint32_t mask;
    uint64_t *keys; /* as they are in the target */
};

/* `task` is held. */
void threads_init(struct thread_table *table, const struct core *core, const struct task *task);
void threads_destroy(struct thread_table *table);

/* Enters a stopped task, anew if its thread pointer has changed. */
void threads_enter(struct thread_table *table, struct task *task);
void threads_remove(struct thread_table *table, struct task *task);

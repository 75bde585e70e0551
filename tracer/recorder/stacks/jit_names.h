/* The names of one process's JIT code, from the perf map that it writes in its own /tmp. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The process must be alive. From then on, the result is for one thread at a time. */
struct jit_names *jit_names_new(pid_t pid);
void jit_names_free(struct jit_names *names);

/* Reads what is new in the map, or finds it if it has only now appeared. Returns whether any is. */
bool jit_names_refresh(struct jit_names *names);

/* Valid until the next call; or NULL. */
const char *jit_names_lookup(struct jit_names *names, uint64_t address);

/* The addresses whose names have changed since they were looked up, as an stb_ds array. */
uint64_t *jit_names_take_replaced(struct jit_names *names);

/* If any of those has been looked up again, a note that says so, for the caller to free. */
char *jit_names_doubt(const struct jit_names *names);

/* Why the map was not read, or not all of it, as a note for the caller to free; or NULL. */
char *jit_names_problem(const struct jit_names *names);

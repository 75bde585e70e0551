/* --fail-over, which turns `leaks` and `diff` into a check that a script can rely on. */
#pragma once

#include "cli/command.h"
#include "db/read/profile.h"

/* Starts as GATE_OPEN. */
struct gate {
    const char *given; /* the value of --fail-over, or NULL */
    bool allow_incomplete;
    enum metric_unit unit;
    int64_t limit; /* negative if there is none */
};

#define GATE_OPEN ((struct gate){.limit = -1})

/* --fail-over and --allow-incomplete. */
extern const struct command_option gate_options[];

/* Reads the limit as a size or as a count, once the options are parsed. Exits on wrong usage. */
void gate_settle(struct gate *gate, const struct command *command, enum metric_unit unit);

/* How many bytes a gap would have to hide to matter, when `found` was found. */
int64_t gate_room(const struct gate *gate, int64_t found);

/* Returns the exit status, and says why unless it is EXIT_OK. `what` follows the amount found. */
int gate_judge(const struct gate *gate, const struct profile *profile, int64_t found,
               const char *what);

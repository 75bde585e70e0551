/* The pointers in one process that are replaced by aliases; aliases.h says why. */
#pragma once

#include "tracer/protocol/channel.h"
#include "tracer/protocol/control.h"
#include "tracer/recorder/hooks/modules.h"

/* Where a process has its interpreter. */
struct interpreter_place {
    const struct module *module;
    const struct module *runtime_module; /* the one that has _PyRuntime */
    uint64_t code_type;
};

/* Adds to the stb_ds array `*redirections` those that the interpreter needs. */
bool redirections_find(struct redirection **redirections, int memory,
                       const struct interpreter_place *place, struct error *error);

/* Tells the engines which pointers to keep an eye on. */
void redirections_watch(const struct redirection *redirections, struct python_channel *shared);

/*
 * Makes again those that have been undone. The loader fills the tables in after it has announced a
 * library, and Python sets them anew for PYTHONMALLOC. The holder's journal has them already.
 */
void redirections_renew(const struct redirection *redirections, int memory,
                        struct python_channel *shared);

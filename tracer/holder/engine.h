/* What differs between the two ways of hooking. An operation that an engine lacks is NULL. */
#pragma once

#include "tracer/arch/registers.h"
#include "tracer/holder/state.h"
#include "tracer/protocol/engines.h"
#include "tracer/protocol/map.h"

struct remote;

struct engine {
    bool stops_often;   /* at every event, so stops are polled for */
    bool runs_untraced; /* its hooks are harmless to a task that we do not trace */

    /* With every task held: maps the space's channel, whose descriptor the caller closes. */
    bool (*open)(struct space *space, struct remote *remote, struct channel_memory *memory,
                 struct error *error);
    /* Frees the engine's own memory. The journal undoes what is in the target. */
    void (*close)(struct space *space);

    /* Each takes one change of a plan. `commit` follows, when `remote` has ended. */
    bool (*hook)(struct space *space, struct remote *remote, const struct hooked_function *function,
                 struct error *error);
    bool (*land)(struct space *space, const struct landing *landing, struct error *error);
    void (*unload)(struct space *space, uint64_t start, uint64_t end);
    bool (*commit)(struct space *space, struct error *error);

    /* `parent` made `task`, or called exec and so became it. */
    void (*inherit)(struct task *task, struct task *parent, bool executed);
    /* At the first stop of a task in a space that is open. */
    void (*begin_task)(struct task *task);
    /* For every task, and before it leaves its space. */
    void (*end_task)(struct task *task);

    /* At a signal's delivery. Returns the signal to deliver, or 0. Keeps `registers` up to date. */
    int (*on_signal)(struct task *task, int signal, struct registers *registers);
    /* From time to time, while the tasks run. */
    void (*check)(struct space *space, int64_t now);
    /* With every task held. Returns false if it has let one go, which must first be held again. */
    bool (*settle)(struct space *space);
    /* Once the hooks are gone: moves a held task out of the engine's code, where that can be done.
     */
    void (*vacate)(struct task *task);
};

extern const struct engine breakpoint_engine, fast_engine;

/*
 * Decides what the holder is to hook in a process, or why that cannot be done.
 *
 * A plan is sent when a process is first seen, and again when its libraries change. With probes,
 * a dlopen goes like this:
 *
 *   target                  recorder                      holder
 *   OP_LOADER, and waits -> plan_note_loader
 *                           nothing to hook: it goes on
 *                           or MESSAGE_RESCAN ----------> holds the process
 *                           plan_send <------------------ MESSAGE_SCAN
 *                           MESSAGE_HOOK... ------------> installs, and lets the target go on
 *
 * With breakpoints the holder sees the loader's hook first, and begins at MESSAGE_SCAN.
 */
#pragma once

#include "tracer/recorder/hooks/hook_table.h"
#include "tracer/recorder/python/python.h"

/* Starts zeroed, but for the first five. */
struct plan {
    struct modules *modules;
    struct hook_table *hooks;
    struct python *python;
    const char *command;
    bool starting; /* the process has called exec, and its allocators are not hooked yet */
    bool has_landing;
    bool wants_rescan; /* a thread waits for new hooks, and the holder has yet to be told */
    unsigned loader_events;
};

/* Reads the files of a process ahead of the attach, so that it is not held meanwhile. */
void plan_prepare(struct recorder *recorder, pid_t pid);

/* Looks at the process's libraries. `at_loader` says that a thread is at the loader's hook. */
void plan_look(struct plan *plan, bool at_loader);

/* A probe is at the loader's hook. Returns whether it must wait for the hooks to change. */
bool plan_note_loader(struct plan *plan);

/* Answers a MESSAGE_PROCESS or MESSAGE_SCAN, from the last look at the libraries. */
void plan_send(struct plan *plan, int control);

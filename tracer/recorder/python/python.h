/* Finds the CPython in one process, sets the engines up to read it, and answers their events. */
#pragma once

#include "tracer/protocol/control.h"
#include "tracer/recorder/python/merge.h"
#include "tracer/recorder/recorder.h"

struct python {
    struct recorder *recorder;
    uint32_t process; /* its id in the trace */
    struct modules *modules;
    struct channel *shared;

    const struct binary *judged; /* the interpreter that was last accepted, refused or hinted at */
    struct redirection *redirections; /* an stb_ds array */
    struct merger merger;
};

void python_init(struct python *python, struct recorder *recorder, uint32_t process,
                 struct modules *modules, struct channel *shared);
void python_destroy(struct python *python);

/*
 * Adds to a plan what the process's interpreter needs, if that has been loaded or unloaded since
 * the last one. Without --python it gives the hint. Fails if the recording must not begin.
 */
bool python_plan(struct python *python, int control, struct error *error);

/* For a PYTHON_EVENT_CODE whose sender is still waiting. */
void python_publish_code(struct python *python, uint64_t address);

/* Says so if --python was given and no process had an interpreter. */
void python_end_recording(struct recorder *recorder);

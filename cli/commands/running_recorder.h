/* Reaching the recorder that is writing a trace, for `stop FILE` and `scan FILE`. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

struct running_recorder {
    pid_t pid;
    int fd; /* of the trace, for schema_is_recording; the caller closes it, also after a failure */
};

/* Fails unless the file is being recorded, by a process that we can see to have it open. */
bool running_recorder_find(const char *path, struct running_recorder *recorder,
                           struct error *error);

/* Queues a signal with a value, and continues the recorder if it has been suspended. */
bool running_recorder_signal(const struct running_recorder *recorder, const char *path, int number,
                             uint64_t value, struct error *error);

/* Decides what the holder is to hook in a process, or why that cannot be done. */
#pragma once

#include "tracer/recorder/process.h"

/* Reads the files of a process ahead of the attach, so that it is not held meanwhile. */
void plan_prepare(struct recorder *recorder, pid_t pid);

/* Looks at the process's libraries, and says whether the hooks have to change. */
bool plan_is_needed(struct process *process);

/* Answers a MESSAGE_PROCESS or MESSAGE_SCAN, from the last look at the libraries. */
void plan_send(struct process *process, int control);

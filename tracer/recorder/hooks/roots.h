/* The root directories of traced processes, each kept open once however many files are under it. */
#pragma once

#include <sys/types.h>

/* Starts zeroed. */
struct roots {
    struct root *all; /* an stb_ds array */
};

/* A descriptor for the thread's root, to be given back with roots_release; or -1. */
int roots_open(struct roots *roots, pid_t tid);
void roots_release(struct roots *roots, int fd);

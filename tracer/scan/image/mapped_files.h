/* The programs and libraries of a live process, kept open so that they outlast the process. */
#pragma once

#include "tracer/linux/proc.h"

/* Starts zeroed. */
struct mapped_files {
    struct mapped_file {
        char *key; /* the path, as in the maps */
        int value; /* a descriptor, or -1 */
    } * by_path;
};

/* Opens the file of one of thread `tid`'s mappings, even if deleted or in another namespace. */
void mapped_files_add(struct mapped_files *files, pid_t tid, const struct mapping *mapping);

/* A new descriptor for the file that was added with this path, or -1. */
int mapped_files_open(const struct mapped_files *files, const char *path);

void mapped_files_destroy(struct mapped_files *files);

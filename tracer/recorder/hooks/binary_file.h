/* Gets at the bytes of a file that a process has mapped, even if it is deleted or out of reach. */
#pragma once

#include "symbolizer/elf_file.h"
#include "symbolizer/source.h"
#include "tracer/linux/proc.h"

/* `mapping` is one of the `maps` of thread `tid`, and `memory` its /proc/PID/mem. */
struct mapped_file {
    pid_t tid;
    int memory;
    const struct mapping *maps, *mapping;
};

/* Its path without the kernel's mark for a deleted file. The caller frees it. */
char *binary_file_path(const struct mapping *mapping);

/* A descriptor, or -1. `source` must have its path and root. */
int binary_file_open(const struct mapped_file *file, const struct debuginfo_source *source);

/* Reads its segments from the process, and notes that image in `source`. NULL if it is no ELF. */
struct elf_file *binary_file_rebuild(const struct mapped_file *file,
                                     struct debuginfo_source *source);

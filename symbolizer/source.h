/* What the symbolizer is given, and what it gives back. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbolizer/target_file.h"

/* Where an ELF file's bytes are, and where to look for its separate debug file. */
struct debuginfo_source {
    int fd;             /* the ELF file, or -1; debuginfo_new makes its own copy */
    bool fd_stays_open; /* for as long as the debuginfo, which then needs no copy */
    const void *image;  /* if fd is -1: the file rebuilt from memory, or NULL; copied too */
    size_t image_size;
    uint64_t image_bias;     /* as for elf_file_from_image */
    const char *path;        /* the file's name where it ran, for its debug link */
    const char *build_id;    /* in hex, or NULL; a debug file with another is not used */
    int root_fd;             /* the root directory that `path` is under, or -1 for ours */
    struct target_user user; /* whose rights open the paths that the file itself names */
    const struct debug_catalog *catalog; /* the files of --debug-dir, or NULL */
    bool debuginfod;                     /* also ask the servers in DEBUGINFOD_URLS */
    int *server_errno;                   /* set if they were asked in vain; may be NULL */
};

struct source_frame {
    const char *function; /* demangled; NULL if unknown, never a neighbour's name */
    const char *file;     /* NULL if unknown */
    int line;             /* 0 if unknown */
    bool inlined;         /* into the next frame */
};

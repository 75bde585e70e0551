/* What the analysis of an image is told beforehand. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbolizer/source.h"

/* A block that a recording knew to be live when the image was taken. */
struct scan_known_block {
    uint64_t address;
    uint64_t size;  /* as asked for */
    uint32_t stack; /* the caller's id for it, or 0 */
};

struct scan_request {
    const struct scan_known_block *known; /* in any order; heap blocks only, not mappings */
    size_t known_count;
    bool known_are_all; /* an exact recording of a launch: no walker is needed */
    bool contents;      /* keep the first bytes of each group's samples */
    /* Where to look for separate debug files: only `root_fd`, `user` and `catalog`. May be NULL. */
    const struct debuginfo_source *debug_files;
    uint64_t room; /* the memory that the analysis may take, or 0 for no limit */
};

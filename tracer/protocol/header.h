/*
 * The first bytes of the memory that a probe has in a target. A holder that is killed leaves that
 * memory behind, and any later release must be able to clear it. So fields are only ever added at
 * the end, and what they point to changes its form only together with the version. Freestanding.
 */
#pragma once

#include <stdint.h>

/* The name of the memfd, by which /proc/PID/maps shows the memory. */
#define PROBE_FILE_NAME "alloctrace-probe"

#define PROBE_MAGIC_HEADER UINT64_C(0x626f7270746c6174) /* "taltprob" */
/* The first word of each mapping that holds code of ours. */
#define PROBE_MAGIC_CODE UINT64_C(0x316e72746c61cccc)

/*
 * Version 1, of release 1.0, had no header; holder/core_header.c makes one up for it. Both versions
 * have the same struct change, head of a stub, and place of `site` in a struct probe_frame.
 */
enum { PROBE_VERSION = 2 };
#define PROBE_MAGIC_VERSION_1 UINT64_C(0x316372746c61cccc)

/* Addresses are the target's. */
struct probe_header {
    uint64_t magic, version;
    uint64_t start, size;         /* of the whole region, which begins with this header */
    uint64_t enabled;             /* a byte; 0 makes the stubs pass every call */
    uint64_t log, log_size;       /* the journal: struct changes, up to one of CHANGE_NONE */
    uint64_t frames, frame_count; /* words: each the address of an open probe_frame, or 0 */
};

/* What the user asked to record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "tracer/protocol/hook.h"

/* One --hook. */
struct custom_hook {
    char *name;   /* as typed */
    char *module; /* with offset, for MODULE+0xOFFSET; otherwise NULL */
    uint64_t offset;
    struct hook hook;
};

enum scan_method { SCAN_BY_ANY, SCAN_BY_STOP, SCAN_BY_FORK, SCAN_BY_PRECOPY };

#define SCAN_USUAL_MAX_PAUSE INT64_C(250000000)

struct scan_options {
    bool only;    /* nothing is hooked or recorded */
    bool at_ends; /* --scan */
    bool contents;
    enum scan_method method;
    int64_t max_pause; /* 0 for the usual one */
};

struct trace_options {
    pid_t pid;      /* to attach to, or 0 */
    char **command; /* to launch, or NULL */
    bool follow, fast, ignore_seccomp;
    bool python;
    bool sample_auto; /* `sample_bytes` is then only the first interval */
    /* For `watch`: a stall or a full disk costs events, and never time or the recording. */
    bool unattended;
    bool without_terminal; /* the command must leave the terminal to the browser */
    int64_t sample_bytes, min_lifetime, duration, max_size; /* 0 for none */
    uint32_t depth;
    struct custom_hook *hooks; /* an stb_ds array */
    struct scan_options scan;

    const char *output; /* NULL for the default name */
    bool force;
    struct debug_catalog *debug_files; /* those of --debug-dir, or NULL */
    bool debuginfod;
};

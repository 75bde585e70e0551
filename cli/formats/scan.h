/* A scan, as text and as JSON, on standard output. */
#pragma once

#include "common/json.h"
#include "db/read/profile.h"
#include "db/scan.h"

struct scan_report {
    const struct scan *scan; /* with its details */
    int64_t pid;
    const char *command;
    const struct profile *profile; /* of the trace that has it, for the stacks; or NULL */
};

void scan_write_text(FILE *out, const struct scan_report *report);

/* Adds the scan's members to an object that the caller has begun. */
void scan_write_members(struct json *json, const struct scan_report *report);

/* An object of its own, which also names the trace that has the scan; `path` may be NULL. */
void scan_write_json(const char *path, const struct scan_report *report);

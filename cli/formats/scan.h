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

/* For a scan of the trace that the profile is of. */
struct scan_report scan_report_of(const struct scan *scan, const struct profile *profile);

void scan_write_text(FILE *out, const struct scan_report *report);

/* Adds the scan's members to an object that the caller has begun. */
void scan_write_members(struct json *json, const struct scan_report *report);

/* "samples": a few of the group's blocks. */
void scan_write_samples(struct json *json, const struct scan_group *group);

/* An object of its own, which also names the trace that has the scan; `path` may be NULL. */
void scan_write_json(const char *path, const struct scan_report *report);

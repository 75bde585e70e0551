/*
 * What scans say about the live blocks of a recording. The latest tells which are lost and who
 * holds the rest. With an earlier one, it also tells a full cache from a leak: both gain recorded
 * blocks, but only the leak's holder grows by as much.
 */
#pragma once

#include "db/scan.h"

struct scan_evidence {
    const struct scan *scan; /* the latest; NULL if it has none of these blocks */
    uint64_t bytes;          /* of the recorded blocks that it found */
    struct scan_amount lost; /* those of them that are lost, directly or not */
    uint32_t holder;         /* that has the most of the others, or 0 */
    bool is_compared;        /* there is an earlier scan, so the rest is known */
    int64_t holder_growth;   /* of that holder's own bytes, between the scans */
    double growth_share;     /* how much of the bytes gained is growth of their holders */
};

/* The live blocks of one site, or of several that are judged as one. */
struct scan_subject {
    double gained_bytes; /* those that were allocated after the earlier scan */
    struct scan_evidence evidence;
};

/* A process's latest scan and its first, if that is another, each with its details. */
struct scan_pair {
    const struct scan *earlier, *later;
};

/* Returns the subject that a site's blocks in the scanned process belong to, or NULL. */
typedef struct scan_subject *scan_subject_finder(void *context, const struct scan_group *group);

/* Fills the evidence of each subject that the later scan has recorded blocks of. */
void scan_evidence_gather(struct scan_pair pair, scan_subject_finder *find, void *context);

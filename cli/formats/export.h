/* The formats of `alloctrace export`, each in a file of its own. */
#pragma once

#include <stdio.h>

#include "db/read/profile.h"

struct export_job {
    struct trace *trace;
    const struct profile *profile;
    enum metric metric; /* never METRIC_FIRST */
    char **notes;       /* an stb_ds array: what the figures are of, and what they lack */
    FILE *out;          /* the caller checks it for errors afterwards */
    FILE *second_out;   /* the same, for a format that is a folder */
    struct progress progress;
};

struct export_format {
    const char *name;
    const char *file_names[5]; /* patterns for an output file that needs no --format */
    bool by_live;              /* unless --by says otherwise */
    bool takes_holders;        /* it can show the holder tree of a scan */
    bool binary;
    bool one_process; /* it cannot describe several */
    bool is_sequence; /* it has each allocation and free, and not the figures of sites */
    bool is_compressed_by_name;
    const char *folder_files[2]; /* if it is a folder: the names of `out` and `second_out` there */
    /* Fails only if the trace cannot be read, and then before it writes anything. */
    bool (*write)(const struct export_job *job, struct error *error);
};

extern const struct export_format callgrind_format, ctf_format, heaptrack_format, folded_format,
    massif_format, pprof_format, svg_format;

/* Reports that `done` of `all` steps are written. Returns false once the output has failed. */
bool export_keep_going(const struct export_job *job, size_t done, size_t all);

/* When the recording began, in nanoseconds since 1970; or 0. */
int64_t export_start_time(const struct summary *summary);

/* As text_printable, with each byte of `reserved` as \xNN too. The caller frees it. */
char *export_escape(const char *text, const char *reserved);

/* Writes `prefix`, the text escaped as above, and a line end. */
void export_line(const struct export_job *job, const char *prefix, const char *text,
                 const char *reserved);

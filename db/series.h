/*
 * The files that `watch` leaves in a folder. Each process has a series of them, and their names
 * sort by the time at which they begin: watch.20260131T235959.123Z.NAME.PID.db
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "db/schema.h"

/* While a file is being filled with what carries over, its name ends with this. */
#define SERIES_DRAFT_SUFFIX ".draft"

/* The value of `ended` in a file that has a successor. */
#define SERIES_ROTATED "it went on in the next file"

struct series_file {
    char *path;
    char program[16]; /* as the file's name has it */
    pid_t pid;
    int64_t milliseconds; /* after 1970, at which it begins */
    int64_t bytes;        /* with those of SQLite's side files */
    bool is_draft;
    bool is_last; /* the newest of its process */
};

/* The path, which the caller frees, for a file that begins this long after 1970. */
char *series_path(const char *folder, const char *program, pid_t pid, int64_t milliseconds);

/*
 * Sets `files` to an stb_ds array, the oldest first. It has only regular files with such a name
 * that are traces or drafts.
 */
bool series_list(const char *folder, struct series_file **files, struct error *error);
void series_free(struct series_file *files);

/* The bytes of a trace and its side files. */
int64_t series_bytes(const char *path);

/* Deletes a trace and its side files, unless it is being recorded. Returns whether it did. */
bool series_delete(const char *path);

/* The notes of a core file: its threads, its command and its mapped files. */
#pragma once

#include "symbolizer/ranges.h"
#include "tracer/scan/image/image.h"

struct core_file {
    uint64_t offset;
    char *path;
};

/* Begin with `image`, which gets the threads. The arrays are stb_ds arrays. */
struct core_notes {
    struct image *image;
    char name[16], command[81];
    uint64_t stack_address; /* one in the main thread's stack, or 0 */
    struct range *files;    /* the values index `file_names` */
    struct core_file *file_names;
};

/* Adds the notes of one segment. Returns false if they are damaged. */
bool core_notes_parse(struct core_notes *notes, const uint8_t *bytes, size_t size);

/* After the last segment: sorts the files, names the threads and puts the main one first. */
void core_notes_finish(struct core_notes *notes);

void core_notes_destroy(struct core_notes *notes);

/* A core does not say which mappings were shared, but shared memory goes by these names. */
bool core_notes_is_shared_memory(const char *path);

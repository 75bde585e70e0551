/*
 * An image of a live process in the making. Each method takes the same steps, and differs in when:
 *
 *     draft_read_maps  ->  draft_survey, for an area  ->  draft_copy  ->  draft_finish
 *
 * The steps may be repeated, and a page that is known to be unchanged is not copied again.
 */
#pragma once

#include "tracer/protocol/pause.h"
#include "tracer/scan/image/image.h"
#include "tracer/scan/image/mapped_files.h"
#include "tracer/scan/image/mirror.h"
#include "tracer/scan/image/pages.h"

/* The reason to give when the target's memory is no longer there. */
#define DRAFT_TARGET_GONE "it ended or called exec meanwhile"

/* The files through which a process's memory is read. */
struct memory_files {
    int memory, pagemap;
};

bool memory_files_open(struct memory_files *files, pid_t tid, struct error *error);
void memory_files_close(struct memory_files *files);

/* A mapping, and what is known of its pages. */
struct area {
    struct mapping mapping;
    bool ours;     /* alloctrace has mapped it */
    bool wanted;   /* it may have pointers, or data that is in no file */
    bool surveyed; /* `runs` has been filled in */
    bool lost;     /* pages that it has could not be read */
    struct page_run *runs;
};

/* Starts zeroed, but for `pid` and the mirror. The arrays are stb_ds arrays. */
struct image_draft {
    pid_t pid;
    struct mirror mirror;
    struct mapped_files files;
    struct area *areas;
    struct pause_thread *threads;
    struct pause_region *own_regions;
};

/* Replaces the areas with those that the process has now, as its thread `tid` shows them. */
bool draft_read_maps(struct image_draft *draft, pid_t tid, struct error *error);

/* Makes room in the mirror for every area that is wanted. Needed before the calls below. */
bool draft_cover(struct image_draft *draft, struct error *error);

/* Lists the pages in a part of an area, in place of any listed before. */
void draft_survey(struct area *area, const struct memory_files *files, uint64_t start,
                  uint64_t end);

/* How much of the surveyed pages belongs in the image, and how much draft_copy would now read. */
uint64_t draft_needed_bytes(const struct area *area);
uint64_t draft_stale_bytes(const struct image_draft *draft, const struct area *area);

/* Fails if the process is gone, or the disk is full. */
bool draft_copy(struct image_draft *draft, struct area *area, const struct memory_files *files,
                struct error *error);

/* Moves the mirror, the areas and the threads into an image, for image_destroy. */
void draft_finish(struct image_draft *draft, struct image *image);

void draft_destroy(struct image_draft *draft);

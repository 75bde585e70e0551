/* One image being taken of a live process: the steps that all methods share. */
#pragma once

#include "tracer/scan/image/budget.h"
#include "tracer/scan/image/target.h"

/* If one method fails, the next carries on with it. */
struct take {
    struct scan_target *target;
    struct memory_files files;
    struct image_draft draft;
    struct budget budget;
    int64_t max_pause;

    int64_t time;          /* of the pause that the image shows, on the monotonic clock */
    int64_t longest_pause; /* so far */
    int64_t refused_pause; /* the shortest that was predicted to be too long, or 0 */
};

/* Fails if a pause of this length is over the limit. */
bool take_allows_pause(struct take *take, int64_t predicted, struct error *error);

bool take_pause(struct take *take, struct pause *pause, struct error *error);

/* Ends a pause. `ok` says whether all in it went well; if not, its error is kept. */
bool take_resume(struct take *take, struct pause *pause, bool ok, bool is_last,
                 struct error *error);

/* In the pause that the image is to show: reads the threads and the maps. */
bool take_begin_moment(struct take *take, const struct pause *pause, struct error *error);

/* Whether an area is copied while the process stands still. Large shared memory is not. */
bool take_is_urgent(const struct area *area);

/* Pauses the process, and copies every page that has no current copy. */
bool take_copy_in_pause(struct take *take, struct error *error);

/* Surveys and copies the areas that the pause has left out. */
bool take_copy_rest(struct take *take, struct error *error);

/* Whether the process has a userfaultfd with all of these features. */
bool take_finds_userfaultfd(const struct take *take, unsigned features);

/* Opens the files of code that are not open yet. */
void take_open_code(struct take *take, pid_t tid);

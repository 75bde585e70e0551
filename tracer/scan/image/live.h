/* Takes an image of a live process, by the method that suits it. */
#pragma once

#include "tracer/protocol/options.h"
#include "tracer/scan/image/image.h"
#include "tracer/scan/image/target.h"

struct live_outcome {
    enum scan_method method;
    int64_t time; /* of the pause that the image shows, on the monotonic clock */
    int64_t longest_pause;
    uint64_t room; /* the memory that is left for the analysis */
};

/* "stop", "fork" or "precopy". */
const char *live_method_name(enum scan_method method);

/*
 * Refuses, before it stops the process, if the pause or the memory is predicted to be too much. The
 * error is a clause about the process. On success the caller ends the image with image_destroy.
 */
bool live_take_image(struct scan_target *target, const struct scan_options *options,
                     struct image *image, struct live_outcome *outcome, struct error *error);

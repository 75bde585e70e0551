/* One scan of a live process, from the prediction to the result. */
#pragma once

#include "tracer/protocol/options.h"
#include "tracer/scan/analysis.h"
#include "tracer/scan/image/target.h"

/* A thread that is caught inside its allocator can spoil an image, so a scan may take this many. */
enum { SCANNER_MOST_TAKES = 3 };

struct scanner {
    const struct trace_options *options;
    struct scan_target target;
    /* If set, called after the image is taken, to add the blocks that were known in its pause. */
    void (*add_known_blocks)(void *context, struct scan_request *request);

    struct scan scan;    /* its time is on the monotonic clock, and it has no ids yet */
    bool worth_retaking; /* it is not complete, perhaps only because of where a thread was */
};

/* Replaces `scanner->scan`, but keeps the longer pause. The error is a clause about the process. */
bool scanner_run(struct scanner *scanner, struct error *error);

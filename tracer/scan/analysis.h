/* From an image to the answers: where RSS is, who holds the heap, and what is lost. */
#pragma once

#include "common/error.h"
#include "db/scan.h"
#include "tracer/scan/image/image.h"
#include "tracer/scan/request.h"

/* Besides the image, the analysis needs at most this much for each block. */
enum { SCAN_BYTES_PER_BLOCK = 70 };

/*
 * A damaged heap is no failure: it gives a result that is not `complete`. The result does not refer
 * to the image or the request. On success the caller ends it with scan_result_destroy.
 */
bool scan_analyse(const struct image *image, const struct scan_request *request,
                  struct scan_result *result, struct error *error);

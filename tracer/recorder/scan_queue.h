/*
 * The scans of one recording. They run one at a time, but for those of exiting processes, for which
 * the holder is waiting. A scan that fails is told of, and the recording goes on.
 */
#pragma once

#include "tracer/recorder/scan_job.h"
#include "tracer/recorder/scan_order.h"

/* Starts zeroed. */
struct scan_queue {
    struct queued_scan *scans; /* an stb_ds array, in the order of their asking */
    int64_t last_id;
};

enum scan_occasion { SCAN_ON_ORDER, SCAN_AT_START, SCAN_AT_END };

/* Asks for a scan of each process in an stb_ds array. */
void scan_queue_add(struct scan_queue *queue, struct recorder *recorder, struct process **processes,
                    enum scan_occasion occasion, union scan_order order);

/* For a MESSAGE_EXITING. Takes over the socket. */
void scan_queue_add_exit(struct scan_queue *queue, const struct process *process, int socket);

/* Starts, serves and stores scans. Returns whether it wrote rows, which the caller then commits. */
bool scan_queue_advance(struct scan_queue *queue, struct recorder *recorder,
                        struct process **processes, int control);

/* Whether a scan for this occasion still needs its process. */
bool scan_queue_awaits_image(const struct scan_queue *queue, enum scan_occasion occasion);

size_t scan_queue_length(const struct scan_queue *queue);

/* Waits for every scan, once nothing is traced any more. */
void scan_queue_finish(struct scan_queue *queue, struct recorder *recorder, int control);

/*
 * One scan of a recorded process, in a thread of its own, so that events are read meanwhile.
 *
 *   the job's thread                       the recorder's thread, in scan_job_serve
 *   pauses the process, and waits  ---->   reads all events so far
 *   copies, and ends the pause     <----   lets it go on; lists the ledger's blocks
 *   analyses                       <----   hands those over
 *
 * So the ledger's blocks are exactly those of the moment that the image shows.
 */
#pragma once

#include "tracer/recorder/process.h"
#include "tracer/scan/scanner.h"

struct scan_job_order {
    struct scan_options options;
    uint32_t process;
    pid_t pid;
    int exit_socket; /* from a MESSAGE_EXITING, which the job takes over; or -1 */
    bool is_last;    /* the recording ends with it, so there is no second try */
    bool then_detach;
};

/* Never fails: a job that cannot start is done, with an error. */
struct scan_job *scan_job_start(const struct scan_job_order *order, struct recorder *recorder,
                                int control);

/* Does what the job is waiting for, if anything. `process` is NULL if it has ended. */
void scan_job_serve(struct scan_job *job, struct process *process);

/* Whether it has an image, or has given up; and whether it has nothing left to do. */
bool scan_job_has_image(struct scan_job *job);
bool scan_job_is_done(struct scan_job *job);

/*
 * Frees a job that is done. On success the caller destroys the scan's result, and gives it an id.
 */
bool scan_job_finish(struct scan_job *job, struct scan *scan, struct error *error);

#include "tracer/recorder/scan_queue.h"

#include "common/clock.h"
#include "common/containers.h"
#include "db/write/scans.h"

/* Each has an image in memory. Beyond these, an exiting process waits for its turn. */
enum { MOST_SCANS_AT_EXIT = 2 };

struct queued_scan {
    struct scan_job_order order;
    enum scan_occasion occasion;
    uint32_t token;
    struct scan_job *job; /* NULL until its turn */
};

static bool is_at_exit(const struct queued_scan *scan)
{
    return scan->order.exit_socket >= 0;
}

static void answer(struct recorder *recorder, uint32_t token, int64_t scan_id, const char *error,
                   bool is_last)
{
    WRITER_PUT(recorder->writer, scan_answer_row, .token = token, .scan_id = scan_id,
               .error = error, .is_last = is_last);
}

void scan_queue_add(struct scan_queue *queue, struct recorder *recorder, struct process **processes,
                    enum scan_occasion occasion, union scan_order order)
{
    struct scan_options options = recorder->options->scan;
    options.contents |= order.contents;
    if (order.method)
        options.method = (enum scan_method)order.method;
    if (order.max_pause_us)
        options.max_pause = (int64_t)order.max_pause_us * MICROSECOND;
    FOR_EACH (process, processes) {
        bool is_last = occasion == SCAN_AT_END;
        struct queued_scan scan = {
            .order = {.options = options,
                      .process = (*process)->id,
                      .pid = (*process)->pid,
                      .exit_socket = -1,
                      .is_last = is_last,
                      .then_detach = is_last && process == &arrlast(processes)},
            .occasion = occasion,
            .token = order.token};
        arrput(queue->scans, scan);
    }
    if (order.token && !arrlen(processes))
        answer(recorder, order.token, 0, "no process is being recorded just now", true);
}

void scan_queue_add_exit(struct scan_queue *queue, const struct process *process, int socket)
{
    struct queued_scan scan = {.order = {.options = process->recorder->options->scan,
                                         .process = process->id,
                                         .pid = process->pid,
                                         .exit_socket = socket,
                                         .is_last = true},
                               .occasion = SCAN_AT_END};
    arrput(queue->scans, scan);
}

static struct process *find_process(struct process **processes, uint32_t id)
{
    FOR_EACH (process, processes)
        if ((*process)->id == id)
            return *process;
    return NULL;
}

static bool may_start(const struct scan_queue *queue, const struct queued_scan *next)
{
    size_t running = 0;
    FOR_EACH (scan, queue->scans)
        running += scan->job && is_at_exit(scan) == is_at_exit(next);
    return running < (is_at_exit(next) ? MOST_SCANS_AT_EXIT : 1);
}

static bool has_token(const struct scan_queue *queue, uint32_t token)
{
    FOR_EACH (scan, queue->scans)
        if (scan->token == token)
            return true;
    return false;
}

/* `done` has left the queue. */
static void store(struct scan_queue *queue, struct recorder *recorder,
                  const struct queued_scan *done)
{
    struct scan scan;
    struct error error;
    bool ok = scan_job_finish(done->job, &scan, &error);
    if (ok) {
        scan.id = ++queue->last_id;
        scans_put(recorder->writer, &scan);
        scan_result_destroy(&scan.result);
    } else {
        error_set(&error, "cannot scan %d: %s", done->order.pid, error.message);
    }
    /* A process that exits before its turn has been scanned as it did so. */
    bool is_moot =
        !is_at_exit(done) && recorder->options->scan.at_ends && !proc_live_thread(done->order.pid);
    if (done->token)
        answer(recorder, done->token, ok ? scan.id : 0, ok ? NULL : error.message,
               !has_token(queue, done->token));
    else if (!ok && !is_moot)
        recorder_note(recorder, done->order.process, "%s", error.message);
}

bool scan_queue_advance(struct scan_queue *queue, struct recorder *recorder,
                        struct process **processes, int control)
{
    bool wrote = false;
    for (ptrdiff_t i = 0; i < arrlen(queue->scans); i++) {
        struct queued_scan scan = queue->scans[i];
        if (!scan.job)
            continue;
        scan_job_serve(scan.job, find_process(processes, scan.order.process));
        if (scan_job_is_done(scan.job)) {
            arrdel(queue->scans, (size_t)i);
            i--;
            store(queue, recorder, &scan);
            wrote = true;
        }
    }
    FOR_EACH (scan, queue->scans)
        if (!scan->job && may_start(queue, scan))
            scan->job = scan_job_start(&scan->order, recorder, control);
    return wrote;
}

bool scan_queue_awaits_image(const struct scan_queue *queue, enum scan_occasion occasion)
{
    FOR_EACH (scan, queue->scans)
        if (scan->occasion == occasion && (!scan->job || !scan_job_has_image(scan->job)))
            return true;
    return false;
}

size_t scan_queue_length(const struct scan_queue *queue)
{
    return arrlenu(queue->scans);
}

void scan_queue_finish(struct scan_queue *queue, struct recorder *recorder, int control)
{
    while (arrlen(queue->scans))
        if (!scan_queue_advance(queue, recorder, NULL, control))
            clock_sleep(MILLISECOND);
    arrfree(queue->scans);
}

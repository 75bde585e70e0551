#include "db/write/writer.h"

#include <pthread.h>
#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "db/write/store.h"

enum { BATCH_ROWS = 4096, MOST_QUEUED_ROWS = 1 << 18 };
#define RETRY_PAUSE (500 * MILLISECOND)

/* Something for the writer's thread to do. */
struct job {
    enum { JOB_STORE, JOB_COMMIT, JOB_ROTATE } type;
    struct batch batch; /* empty unless it is to be stored */
    char *path;         /* of the next file */
    struct rotation rotation;
};

struct writer {
    struct batch gathering[ROW_TYPE_COUNT];
    int64_t rows_added;
    bool is_open, retries;
    int64_t size_limit;
    pthread_t thread;
    struct store *store;     /* the thread's, as is the next */
    struct job *uncommitted; /* what a retry must store again */

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t changed;
    struct job *queue; /* the first stays here until it is done */
    size_t queued_rows;
    int queued_commits;
    int64_t rows_stored, rows_committed;
    struct store_size size;
    enum writer_rotation rotation;
    bool closing, failed, is_retrying;
    struct error error, rotation_error;
};

static void destroy_jobs(struct job **jobs)
{
    FOR_EACH (job, *jobs) {
        batch_destroy(&job->batch);
        free(job->path);
        arrfree(job->rotation.kept_nodes);
    }
    arrfree(*jobs);
}

/* Puts all since the last commit back at the front of the queue, and waits a while. */
static void prepare_retry(struct writer *writer)
{
    FOR_EACH (job, writer->uncommitted) {
        writer->queued_rows += job->batch.count;
        writer->rows_stored -= (int64_t)job->batch.count;
    }
    FOR_EACH (job, writer->queue)
        arrput(writer->uncommitted, *job);
    arrfree(writer->queue);
    writer->queue = writer->uncommitted;
    writer->uncommitted = NULL;
    writer->is_retrying = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    store_undo(writer->store);
    clock_sleep(RETRY_PAUSE);
    pthread_mutex_lock(&writer->lock);
}

static bool rotate(struct writer *writer, const struct job *job, struct store_size *size,
                   struct error *error)
{
    enum store_rotation result = store_rotate(&writer->store, job->path, &job->rotation, error);
    if (result == STORE_ROTATED)
        *size = store_measure(writer->store, 0);
    pthread_mutex_lock(&writer->lock);
    writer->rotation = result == STORE_ROTATED ? WRITER_ROTATED : WRITER_NOT_ROTATED;
    if (result != STORE_ROTATED)
        writer->rotation_error = *error;
    writer->size = *size;
    pthread_mutex_unlock(&writer->lock);
    return result != STORE_BROKEN;
}

static bool do_job(struct writer *writer, const struct job *job, struct store_size *size,
                   struct error *error)
{
    switch (job->type) {
    case JOB_STORE:
        return store_batch(writer->store, &job->batch, error);
    case JOB_COMMIT:
        if (!store_commit(writer->store, error))
            return false;
        *size = store_measure(writer->store, writer->size_limit);
        return true;
    default:
        return rotate(writer, job, size, error);
    }
}

/* Called with the lock held, which it lets go of meanwhile. */
static void do_first_job(struct writer *writer)
{
    struct job job = writer->queue[0];
    bool has_failed = writer->failed;
    bool may_retry = writer->retries && !writer->closing && job.type != JOB_ROTATE;
    struct store_size size = writer->size;
    struct error error;
    pthread_mutex_unlock(&writer->lock);
    bool is_gone = !has_failed && !store_still_exists(writer->store, &error);
    bool ok = has_failed || (!is_gone && do_job(writer, &job, &size, &error));
    /* If the file went during the job, that is the better explanation. */
    if (!ok && (is_gone || !store_still_exists(writer->store, &error)))
        may_retry = false;
    if (ok || !may_retry) {
        arrput(writer->uncommitted, job);
        if (!writer->retries || job.type != JOB_STORE)
            destroy_jobs(&writer->uncommitted);
    }
    pthread_mutex_lock(&writer->lock);
    if (!ok)
        writer->error = error;
    if (!ok && may_retry) {
        prepare_retry(writer);
        return;
    }
    writer->failed |= !ok;
    arrdel(writer->queue, 0);
    writer->queued_rows -= job.batch.count;
    writer->rows_stored += (int64_t)job.batch.count;
    if (job.type == JOB_COMMIT) {
        writer->queued_commits--;
        writer->rows_committed = writer->rows_stored;
        writer->size = size;
        writer->is_retrying = false;
    }
}

static void *do_jobs(void *argument)
{
    struct writer *writer = argument;
    pthread_mutex_lock(&writer->lock);
    while (arrlen(writer->queue) || !writer->closing) {
        if (arrlen(writer->queue)) {
            do_first_job(writer);
            pthread_cond_broadcast(&writer->changed);
        } else {
            pthread_cond_wait(&writer->changed, &writer->lock);
        }
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

struct writer *writer_new(void)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    for (int type = 0; type < ROW_TYPE_COUNT; type++)
        writer->gathering[type].type = (enum row_type)type;
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->changed, NULL);
    return writer;
}

bool writer_open(struct writer *writer, const char *path, bool force, bool many_rows,
                 struct error *error)
{
    writer->store = store_open(path, force, many_rows, error);
    if (!writer->store)
        return false;
    int cause = pthread_create(&writer->thread, NULL, do_jobs, writer);
    writer->is_open = cause == 0;
    if (writer->is_open)
        return true;
    store_close(writer->store);
    return FAIL(error, "cannot start the thread that writes %s: %s", path, strerror(cause));
}

/*
 * While this waits for room in the queue, no events are read. The target then waits too, and is let
 * go if that lasts. So each call waits only until twice its own rows have been stored, which works
 * a long queue off in small steps. A commit's sites are bounded in number, and do not wait at all.
 */
static void enqueue(struct writer *writer, struct job job)
{
    pthread_mutex_lock(&writer->lock);
    int64_t enough = writer->rows_stored + 2 * (int64_t)job.batch.count;
    while (writer->is_open && !writer->retries && job.batch.type != ROW_TYPE(site_row) &&
           writer->queued_rows > MOST_QUEUED_ROWS && writer->rows_stored < enough)
        pthread_cond_wait(&writer->changed, &writer->lock);
    arrput(writer->queue, job);
    writer->queued_rows += job.batch.count;
    writer->queued_commits += job.type == JOB_COMMIT;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

/* In the order of their types, so that a row is inserted before it is changed. */
static void hand_over_all(struct writer *writer)
{
    for (int type = 0; type < ROW_TYPE_COUNT; type++) {
        struct batch *batch = &writer->gathering[type];
        if (batch->count)
            enqueue(writer, (struct job){.type = JOB_STORE, .batch = *batch});
        *batch = (struct batch){.type = batch->type};
    }
}

void writer_put(struct writer *writer, enum row_type type, const void *row)
{
    batch_add(&writer->gathering[type], row);
    writer->rows_added++;
    if (writer->gathering[type].count == BATCH_ROWS)
        hand_over_all(writer);
}

void writer_put_blocks(struct writer *writer, struct block_row *rows, size_t count)
{
    writer->rows_added += (int64_t)count;
    struct batch batch = {.type = ROW_TYPE(block_row), .count = count, .rows = (char *)rows};
    enqueue(writer, (struct job){.type = JOB_STORE, .batch = batch});
}

void writer_commit(struct writer *writer)
{
    hand_over_all(writer);
    enqueue(writer, (struct job){.type = JOB_COMMIT});
}

void writer_wait(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->is_open && arrlen(writer->queue) && !writer->is_retrying)
        pthread_cond_wait(&writer->changed, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
}

void writer_limit_size(struct writer *writer, int64_t bytes)
{
    writer->size_limit = bytes;
}

void writer_keep_trying(struct writer *writer)
{
    writer->retries = true;
}

void writer_get_backlog(struct writer *writer, struct writer_backlog *backlog)
{
    pthread_mutex_lock(&writer->lock);
    backlog->rows = (int64_t)writer->queued_rows;
    backlog->commits = writer->queued_commits;
    backlog->is_retrying = writer->is_retrying;
    if (writer->is_retrying)
        backlog->cause = writer->error;
    pthread_mutex_unlock(&writer->lock);
}

void writer_rotate(struct writer *writer, const char *path, struct rotation rotation)
{
    writer_commit(writer);
    pthread_mutex_lock(&writer->lock);
    writer->rotation = WRITER_ROTATING;
    pthread_mutex_unlock(&writer->lock);
    enqueue(writer, (struct job){.type = JOB_ROTATE, .path = xstrdup(path), .rotation = rotation});
}

enum writer_rotation writer_last_rotation(struct writer *writer, struct error *error)
{
    pthread_mutex_lock(&writer->lock);
    enum writer_rotation rotation = writer->rotation;
    if (rotation == WRITER_NOT_ROTATED)
        *error = writer->rotation_error;
    pthread_mutex_unlock(&writer->lock);
    return rotation;
}

bool writer_has_failed(struct writer *writer, struct error *error)
{
    pthread_mutex_lock(&writer->lock);
    bool failed = writer->failed;
    if (failed)
        *error = writer->error;
    pthread_mutex_unlock(&writer->lock);
    return failed;
}

int64_t writer_rows_added(const struct writer *writer)
{
    return writer->rows_added;
}

int64_t writer_size(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    int64_t size = writer->size.database + writer->size.log;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

int64_t writer_log_size(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    int64_t size = writer->size.log;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

int64_t writer_expected_size(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    int64_t size = writer->size.database + writer->size.log +
                   (writer->rows_added - writer->rows_committed) * WRITER_USUAL_ROW_BYTES;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

bool writer_close(struct writer *writer, struct error *error)
{
    if (writer->is_open) {
        pthread_mutex_lock(&writer->lock);
        writer->closing = true;
        pthread_cond_broadcast(&writer->changed);
        pthread_mutex_unlock(&writer->lock);
        pthread_join(writer->thread, NULL);
        store_close(writer->store);
    }
    bool ok = !writer_has_failed(writer, error);
    for (int type = 0; type < ROW_TYPE_COUNT; type++)
        batch_destroy(&writer->gathering[type]);
    destroy_jobs(&writer->queue);
    destroy_jobs(&writer->uncommitted);
    free(writer);
    return ok;
}

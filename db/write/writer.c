#include "db/write/writer.h"

#include <pthread.h>
#include <string.h>

#include "common/containers.h"
#include "db/write/store.h"

enum { BATCH_ROWS = 4096, MOST_QUEUED_ROWS = 1 << 18 };

/* Something for the writer's thread to do. */
struct job {
    enum { JOB_STORE, JOB_COMMIT } type;
    struct batch batch; /* empty unless it is to be stored */
};

struct writer {
    struct batch gathering[ROW_TYPE_COUNT];
    int64_t rows_added;
    struct store *store;
    pthread_t thread;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t changed;
    struct job *queue; /* the first stays here until it is done */
    size_t queued_rows;
    int64_t rows_stored, rows_committed, size;
    bool closing, failed;
    struct error error;
};

/* Called with the lock held, which it lets go of meanwhile. */
static void do_first_job(struct writer *writer)
{
    struct batch batch = writer->queue[0].batch;
    bool commits = writer->queue[0].type == JOB_COMMIT, ok = !writer->failed;
    int64_t size = writer->size;
    struct error error;
    pthread_mutex_unlock(&writer->lock);
    if (ok)
        ok = commits ? store_commit(writer->store, &size, &error)
                     : store_batch(writer->store, &batch, &error);
    batch_destroy(&batch);
    pthread_mutex_lock(&writer->lock);
    if (!ok && !writer->failed) {
        writer->failed = true;
        writer->error = error;
    }
    arrdel(writer->queue, 0);
    writer->queued_rows -= batch.count;
    writer->rows_stored += (int64_t)batch.count;
    if (commits) {
        writer->rows_committed = writer->rows_stored;
        writer->size = size;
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
    if (cause == 0)
        return true;
    store_close(writer->store);
    writer->store = NULL;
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
    while (writer->store && job.batch.type != ROW_TYPE(site_row) &&
           writer->queued_rows > MOST_QUEUED_ROWS && writer->rows_stored < enough)
        pthread_cond_wait(&writer->changed, &writer->lock);
    arrput(writer->queue, job);
    writer->queued_rows += job.batch.count;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

/* In the order of their types, so that a row is inserted before it is changed. */
static void hand_over_all(struct writer *writer)
{
    for (int type = 0; type < ROW_TYPE_COUNT; type++) {
        struct batch *batch = &writer->gathering[type];
        if (batch->count)
            enqueue(writer, (struct job){JOB_STORE, *batch});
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
    enqueue(writer, (struct job){JOB_STORE, batch});
}

void writer_commit(struct writer *writer)
{
    hand_over_all(writer);
    enqueue(writer, (struct job){.type = JOB_COMMIT});
}

void writer_wait(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->store && arrlen(writer->queue))
        pthread_cond_wait(&writer->changed, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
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
    int64_t size = writer->size;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

int64_t writer_expected_size(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    int64_t size =
        writer->size + (writer->rows_added - writer->rows_committed) * WRITER_USUAL_ROW_BYTES;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

bool writer_close(struct writer *writer, struct error *error)
{
    if (writer->store) {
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
    FOR_EACH (job, writer->queue)
        batch_destroy(&job->batch);
    arrfree(writer->queue);
    free(writer);
    return ok;
}

#include "db/write/writer.h"

#include <pthread.h>
#include <string.h>

#include "common/containers.h"
#include "db/write/store.h"

enum {
    BATCH_ROWS = 4096,
    MOST_QUEUED_ROWS = 1 << 18,
    COMMIT = ROW_TYPES, /* the type of a batch that asks for one */
};

struct writer {
    struct gathering {
        struct batch batch;
        size_t room;
    } gathering[ROW_TYPES];
    int64_t rows_added;
    struct store *store;
    pthread_t thread;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t changed;
    struct batch *queue; /* the first stays here while it is being stored */
    size_t queued_rows;
    int64_t rows_stored, rows_committed, size;
    bool closing, failed;
    struct error error;
};

int64_t writer_text(const char *text)
{
    return text ? (int64_t)xstrdup(text) : CELL_NULL;
}

int64_t writer_real(double number)
{
    int64_t cell;
    memcpy(&cell, &number, sizeof cell);
    return cell;
}

/* Called with the lock held, which it lets go of meanwhile. */
static void store_first_batch(struct writer *writer)
{
    struct batch batch = writer->queue[0];
    bool commits = (int)batch.type == COMMIT, ok = !writer->failed;
    int64_t size = writer->size;
    struct error error;
    pthread_mutex_unlock(&writer->lock);
    if (ok)
        ok = commits ? store_commit(writer->store, &size, &error)
                     : store_batch(writer->store, &batch, &error);
    if (!commits)
        store_free_batch(&batch);
    pthread_mutex_lock(&writer->lock);
    if (!ok && !writer->failed) {
        writer->failed = true;
        writer->error = error;
    }
    arrdel(writer->queue, 0);
    writer->queued_rows -= batch.rows;
    writer->rows_stored += (int64_t)batch.rows;
    if (commits) {
        writer->rows_committed = writer->rows_stored;
        writer->size = size;
    }
}

static void *store_batches(void *argument)
{
    struct writer *writer = argument;
    pthread_mutex_lock(&writer->lock);
    while (arrlen(writer->queue) || !writer->closing) {
        if (arrlen(writer->queue)) {
            store_first_batch(writer);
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
    int cause = pthread_create(&writer->thread, NULL, store_batches, writer);
    if (cause == 0)
        return true;
    store_close(writer->store);
    writer->store = NULL;
    return FAIL(error, "cannot start the thread that writes %s: %s", path, strerror(cause));
}

static void enqueue(struct writer *writer, struct batch batch)
{
    pthread_mutex_lock(&writer->lock);
    /*
     * The target waits while we do, and is let go if that lasts. So a long queue is worked off a
     * little at each batch, and the sites of a commit, which are bounded, do not wait at all.
     */
    int64_t enough = writer->rows_stored + 2 * (int64_t)batch.rows;
    while (writer->store && batch.type != ROW_SITE && writer->queued_rows > MOST_QUEUED_ROWS &&
           writer->rows_stored < enough)
        pthread_cond_wait(&writer->changed, &writer->lock);
    arrput(writer->queue, batch);
    writer->queued_rows += batch.rows;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

static void hand_over(struct writer *writer, enum row_type type)
{
    struct gathering *gathering = &writer->gathering[type];
    if (gathering->batch.rows)
        enqueue(writer, gathering->batch);
    *gathering = (struct gathering){0};
}

/* In the order of their types, so that a row is inserted before it is changed. */
static void hand_over_all(struct writer *writer)
{
    for (int type = 0; type < ROW_TYPES; type++)
        hand_over(writer, (enum row_type)type);
}

void writer_add(struct writer *writer, enum row_type type, const int64_t *cells)
{
    struct gathering *gathering = &writer->gathering[type];
    struct batch *batch = &gathering->batch;
    size_t width = store_row_cells(type);
    if (batch->rows == gathering->room) {
        gathering->room = gathering->room ? gathering->room * 4 : 32;
        batch->type = type;
        batch->cells = xrealloc(batch->cells, gathering->room * width * sizeof *cells);
    }
    memcpy(batch->cells + batch->rows++ * width, cells, width * sizeof *cells);
    writer->rows_added++;
    if (batch->rows == BATCH_ROWS)
        hand_over_all(writer);
}

void writer_add_blocks(struct writer *writer, struct block_row *rows, size_t count)
{
    writer->rows_added += (int64_t)count;
    enqueue(writer, (struct batch){ROW_BLOCK, count, (int64_t *)rows});
}

void writer_commit(struct writer *writer)
{
    hand_over_all(writer);
    enqueue(writer, (struct batch){.type = (enum row_type)COMMIT});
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
    for (int type = 0; type < ROW_TYPES; type++)
        store_free_batch(&writer->gathering[type].batch);
    FOR_EACH (batch, writer->queue)
        if ((int)batch->type != COMMIT)
            store_free_batch(batch);
    arrfree(writer->queue);
    free(writer);
    return ok;
}

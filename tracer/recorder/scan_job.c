#include "tracer/recorder/scan_job.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/containers.h"
#include "tracer/recorder/events.h"

/* The ledger at one moment. */
struct known_blocks {
    struct scan_known_block *blocks; /* an stb_ds array */
    bool are_all;
    int64_t time;
};

struct scan_job {
    struct trace_options options;
    struct scanner scanner;
    int most_takes;
    int wake_fd;
    pthread_t thread;
    bool has_thread;

    atomic_bool awaits_ledger, has_image, is_done;
    sem_t events_read, blocks_listed;
    bool
        awaits_list; /* the recorder's thread is writing `known`; only the job's thread uses this */
    struct known_blocks known;

    bool ok;
    int64_t time; /* in the trace, of the image that has been analysed */
    struct error error;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) {
    }
}

static void await_list(struct scan_job *job)
{
    if (job->awaits_list)
        wait_for(&job->blocks_listed);
    job->awaits_list = false;
}

static void on_pause(void *context)
{
    struct scan_job *job = context;
    await_list(job);
    job->awaits_list = true;
    job->awaits_ledger = true;
    eventfd_write(job->wake_fd, 1);
    wait_for(&job->events_read);
}

static void add_known_blocks(void *context, struct scan_request *request)
{
    struct scan_job *job = context;
    job->has_image = true;
    eventfd_write(job->wake_fd, 1);
    await_list(job);
    request->known = job->known.blocks;
    request->known_count = arrlenu(job->known.blocks);
    request->known_are_all = job->known.are_all;
}

static void *run(void *context)
{
    struct scan_job *job = context;
    for (int takes = 0; takes < job->most_takes && scanner_run(&job->scanner, &job->error);
         takes++) {
        job->ok = true;
        job->time = job->known.time;
        if (!job->scanner.worth_retaking)
            break;
    }
    await_list(job);
    memory_close_at(&job->scanner.target.exit_socket);
    job->has_image = job->is_done = true;
    eventfd_write(job->wake_fd, 1);
    return NULL;
}

struct scan_job *scan_job_start(const struct scan_job_order *order, struct recorder *recorder,
                                int control)
{
    struct scan_job *job = xcalloc(1, sizeof *job);
    job->options = *recorder->options;
    job->options.scan = order->options;
    job->most_takes = order->is_last ? 1 : SCANNER_MOST_TAKES;
    job->wake_fd = recorder->wake_fd;
    job->scanner = (struct scanner){.options = &job->options,
                                    .target = {.pid = order->pid,
                                               .control = control,
                                               .process = order->process,
                                               .exit_socket = order->exit_socket,
                                               .then_detach = order->then_detach,
                                               .on_pause = on_pause,
                                               .context = job},
                                    .add_known_blocks = add_known_blocks};
    sem_init(&job->events_read, 0, 0);
    sem_init(&job->blocks_listed, 0, 0);
    int cause = pthread_create(&job->thread, NULL, run, job);
    job->has_thread = cause == 0;
    if (cause) {
        error_set(&job->error, "alloctrace cannot start a thread: %s", strerror(cause));
        memory_close_at(&order->exit_socket);
        job->has_image = job->is_done = true;
    }
    return job;
}

static bool has_heap_hook(const struct process *process)
{
    FOR_EACH (hook, process->hooks.all)
        if (hook->kind == KIND_HEAP && hook->row && hook->address)
            return true;
    return false;
}

/* A block in the midst of a realloc is at one of two addresses, and the ledger cannot say which. */
static bool knows_every_block(const struct process *process)
{
    const struct recorder *recorder = process->recorder;
    const struct ledger *heap = &process->accounts.ledgers[KIND_HEAP];
    return process->seen_from_exec && !recorder->options->sample_bytes && !recorder->discards &&
           !process->lost && !SHARED_LOAD(process->receiver.view.shared->lost) &&
           !arrlen(heap->resizes) && !heap->reused;
}

static void list_blocks(const struct process *process, struct known_blocks *known)
{
    const struct live_blocks *live = &process->accounts.ledgers[KIND_HEAP].blocks;
    arrsetcap(known->blocks, hash_count(&live->table));
    uint64_t cursor = 0;
    for (const struct block *block; (block = hash_next(&live->table, sizeof *block, &cursor));)
        arrput(known->blocks, ((struct scan_known_block){block->address, block->size,
                                                         live->tally.sites[block->site].stack}));
    /* An empty ledger means an empty heap only if some allocator is hooked. */
    known->are_all =
        (arrlen(known->blocks) || has_heap_hook(process)) && knows_every_block(process);
}

void scan_job_serve(struct scan_job *job, struct process *process)
{
    if (!atomic_exchange(&job->awaits_ledger, false))
        return;
    if (process)
        events_read(process, UINT64_MAX, false);
    sem_post(&job->events_read);
    arrfree(job->known.blocks);
    job->known = (struct known_blocks){0};
    if (process) {
        job->known.time = accounts_advance(&process->accounts, recorder_now(process->recorder));
        list_blocks(process, &job->known);
    }
    sem_post(&job->blocks_listed);
}

bool scan_job_has_image(struct scan_job *job)
{
    return job->has_image;
}

bool scan_job_is_done(struct scan_job *job)
{
    return job->is_done;
}

bool scan_job_finish(struct scan_job *job, struct scan *scan, struct error *error)
{
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    bool ok = job->ok;
    *scan = job->scanner.scan;
    scan->process_id = job->scanner.target.process;
    scan->time_ns = job->time;
    *error = job->error;
    arrfree(job->known.blocks);
    sem_destroy(&job->events_read);
    sem_destroy(&job->blocks_listed);
    free(job);
    return ok;
}

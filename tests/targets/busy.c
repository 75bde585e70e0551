/*
 * Usage: busy THREADS [children] [turnover]
 *
 * Threads that allocate without a pause and check their blocks. With `children` another one forks
 * and spawns, and with `turnover` another starts short threads. A step ends once every thread has
 * made progress. At the end it prints count|bytes for busy_block.
 */
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

enum { MAX_THREADS = 1024, HELD = 8 };

struct worker {
    pthread_t thread;
    void (*task)(struct worker *);
    atomic_long rounds;
    uint64_t random;
    unsigned char *held[HELD];
};

static struct worker workers[MAX_THREADS];
static int worker_count;
static atomic_bool ending;
static atomic_size_t count, bytes;
static pthread_barrier_t start;
static bool crowded;

static FRAME unsigned char *busy_block(unsigned char *old, unsigned char size)
{
    unsigned char *block = keep(old        ? realloc(old, size)
                                : size % 2 ? malloc(size)
                                           : calloc(1, size));
    memset(block, size, size);
    count++;
    bytes += size;
    return block;
}

static void allocate(struct worker *worker)
{
    uint32_t random = next_random(&worker->random);
    unsigned char **slot = &worker->held[random % HELD];
    CHECK(!*slot || (*slot)[**slot - 1] == **slot);
    if (random & 8) {
        free(*slot);
        *slot = NULL;
    }
    errno = EDOM;
    *slot = busy_block(*slot, 1 + (random >> 8) % 255);
    CHECK(errno == EDOM);
    if (random % 251 == 0) {
        void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(page != MAP_FAILED && munmap(page, 4096) == 0);
    }
    /* Left alone, hundreds of spinning threads would starve the test itself. */
    if (crowded)
        usleep(50000);
    else if (random % 64 == 0)
        sched_yield();
}

static void make_children(struct worker *worker)
{
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 20; i++)
            free(keep(malloc(4321)));
        _exit(0);
    }
    check_child_succeeds(child);
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    check_child_succeeds(child);
    allocate(worker);
}

static void *allocate_once(void *worker)
{
    allocate(worker);
    return NULL;
}

static void make_thread(struct worker *worker)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate_once, worker) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    pthread_barrier_wait(&start);
    for (; !ending; worker->rounds++)
        worker->task(worker);
    return NULL;
}

static void wait_for_progress(void)
{
    static long goals[MAX_THREADS];
    for (int i = 0; i < worker_count; i++)
        goals[i] = workers[i].rounds + (workers[i].task == allocate && !crowded ? 50 : 2);
    for (int i = 0; i < worker_count; i++)
        while (workers[i].rounds < goals[i])
            usleep(1000);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1 && atoi(argv[1]) + argc < MAX_THREADS);
    while (worker_count < atoi(argv[1]))
        workers[worker_count++].task = allocate;
    crowded = worker_count > 64;
    for (int i = 2; i < argc; i++)
        workers[worker_count++].task = strcmp(argv[i], "children") ? make_thread : make_children;

    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 * 1024);
    pthread_barrier_init(&start, NULL, worker_count);
    for (int i = 0; i < worker_count; i++) {
        workers[i].random = i;
        CHECK(pthread_create(&workers[i].thread, &small, work, &workers[i]) == 0);
    }
    do
        wait_for_progress();
    while (wait_for_test());

    ending = true;
    for (int i = 0; i < worker_count; i++)
        pthread_join(workers[i].thread, NULL);
    say("%zu|%zu", count, bytes);
    return 0;
}

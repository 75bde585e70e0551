// Usage: sampled_crowd THREADS FIBERS STACK-KIB. Threads, or with FIBERS so many on each thread,
// all allocate at once from stacks that lie side by side. Together they churn 256 MiB, and then
// leak 16 MiB by malloc and 16 MiB by new.
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/targets/target.h"

enum { CHURNED = 256 << 20, LEAKED = 16 << 20, BLOCK = 256, ROUNDS = 4 };

static size_t threads, fibers, stack_size, workers;
static char *stacks;
static pthread_barrier_t start;
static thread_local ucontext_t scheduler, *running;

extern "C" FRAME void churn_blocks(size_t count)
{
    while (count--)
        free(keep(malloc(BLOCK)));
}

extern "C" FRAME void leak_by_malloc(size_t count)
{
    while (count--)
        keep(malloc(BLOCK));
}

extern "C" FRAME void leak_by_new(size_t count)
{
    while (count--)
        keep(new char[BLOCK]);
}

static void take_turns(void (*work)(size_t), size_t bytes)
{
    for (int round = 0; round < ROUNDS; round++) {
        work(bytes / BLOCK / workers / ROUNDS);
        if (running)
            CHECK(swapcontext(running, &scheduler) == 0);
    }
}

static void work()
{
    take_turns(churn_blocks, CHURNED);
    take_turns(leak_by_malloc, LEAKED);
    take_turns(leak_by_new, LEAKED);
}

// Each thread's fibers have their stacks between those of the other threads' fibers.
static void run_fibers(size_t thread)
{
    auto *contexts = static_cast<ucontext_t *>(calloc(fibers, sizeof(ucontext_t)));
    for (size_t i = 0; i < fibers; i++) {
        CHECK(getcontext(&contexts[i]) == 0);
        contexts[i].uc_stack.ss_sp = stacks + (i * threads + thread) * stack_size;
        contexts[i].uc_stack.ss_size = stack_size;
        contexts[i].uc_link = &scheduler;
        makecontext(&contexts[i], work, 0);
    }
    for (size_t turn = 0; turn < (3 * ROUNDS + 1) * fibers; turn++)
        CHECK(swapcontext(&scheduler, running = &contexts[turn % fibers]) == 0);
}

static void *run_thread(void *number)
{
    pthread_barrier_wait(&start);
    if (fibers)
        run_fibers(reinterpret_cast<size_t>(number));
    else
        work();
    return nullptr;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    threads = size_t(atol(argv[1]));
    fibers = size_t(atol(argv[2]));
    stack_size = size_t(atol(argv[3])) << 10;
    workers = fibers ? threads * fibers : threads;
    stacks = static_cast<char *>(mmap(nullptr, workers * stack_size, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK(stacks != MAP_FAILED);
    pthread_barrier_init(&start, nullptr, unsigned(threads));
    auto *handles = new pthread_t[threads];
    for (size_t i = 0; i < threads; i++) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        if (!fibers)
            CHECK(pthread_attr_setstack(&attributes, stacks + i * stack_size, stack_size) == 0);
        CHECK(pthread_create(&handles[i], &attributes, run_thread, reinterpret_cast<void *>(i)) ==
              0);
    }
    for (size_t i = 0; i < threads; i++)
        pthread_join(handles[i], nullptr);
    return 0;
}

/* Heaps whose contents are known, for scans. It runs on any allocator. Usage: heaps SCENARIO */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

struct link {
    struct link *next, *other;
    long payload[4];
};

static void in_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static void wait_until_the_end(void)
{
    while (wait_for_test())
        continue;
}

/* Zeroed as far as the allocator's block goes, so that no stale pointer keeps anything. */
FRAME static void *new_block(size_t size)
{
    void *block = keep(malloc(size));
    return memset(block, 0, malloc_usable_size(block));
}

FRAME static struct link *new_list(int length)
{
    struct link *first = NULL;
    while (length-- > 0) {
        struct link *link = new_block(sizeof *link);
        link->next = first;
        first = link;
    }
    return first;
}

FRAME static struct link *new_tree(int height)
{
    if (!height)
        return NULL;
    struct link *node = new_block(sizeof *node);
    node->next = new_tree(height - 1);
    node->other = new_tree(height - 1);
    return node;
}

/* ---- leaks: 117 blocks are lost, and 79 hang from them. */

struct link *kept_list, *kept_tree;
char *kept_by_its_middle, *kept_names[50];
void **kept_in_mapping;
__thread void *kept_by_thread;

/* The thread ends, and takes its registers and frames with it. */
FRAME static void *lose_blocks(void *unused)
{
    for (int i = 0; i < 100; i++)
        strcpy(new_block(32), "a message that nobody freed");
    for (int i = 0; i < 10; i++)
        new_list(5);
    for (int i = 0; i < 3; i++) {
        struct link *ring = new_list(4);
        ring->next->next->next->next = ring;
    }
    new_tree(5);
    new_block(3 << 20);
    memset(keep(aligned_alloc(4096, 1 << 20)), 0, 1 << 20);
    /* Free memory must not keep what it points to. */
    struct link *freed = new_block(sizeof *freed);
    freed->payload[1] = (long)new_block(2000);
    free(keep(freed));
    return unused;
}

FRAME static void *keep_blocks(void *unused)
{
    kept_list = new_list(1000);
    kept_tree = new_tree(9);
    kept_by_its_middle = (char *)new_block(5000) + 2500;
    for (size_t i = 0; i < COUNT_OF(kept_names); i++)
        kept_names[i] = strcpy(new_block(24), "the name of something");
    kept_in_mapping = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *kept_in_mapping = new_list(7);
    return unused;
}

FRAME static void hold_in_frame(void)
{
    struct link *volatile local = new_list(300);
    wait_until_the_end();
    /* So that it is still reachable when memcheck counts, at the exit. */
    kept_list->other = local;
}

static void leaks(void)
{
    kept_by_thread = new_list(20);
    in_thread(keep_blocks, NULL);
    in_thread(lose_blocks, NULL);
    hold_in_frame();
}

/* ---- huge_leak: a lost block, never touched, that spans an address of every alignment to 1 GiB.
 */

FRAME static void lose_huge_block(void)
{
    keep(malloc((size_t)5 << 28));
}

static void huge_leak(void)
{
    lose_huge_block();
    wait_until_the_end();
}

/* ---- half_freed: tcmalloc's list as it is in the middle of the free of a node of a live list. */

static void half_freed(void)
{
    struct link *volatile first = new_list(1);
    kept_list = new_list(100);
    kept_list->other = new_block(5000);
    free(first);
    struct link *volatile rest = first->next; /* NOLINT: it is tcmalloc's link now */
    first->next = kept_list; /* NOLINT: the allocator has yet to overwrite this, as it were */
    wait_until_the_end();
    first->next = rest;
}

/* ---- cached: the first blocks of the main thread are all in its cache. */

static void cached(void)
{
    for (size_t i = 0; i < 5; i++)
        kept_names[i] = new_block(200);
    for (size_t i = 0; i < 5; i++)
        free(kept_names[i]);
    wait_until_the_end();
}

/* ---- wide: untouched blocks over 6 GiB, which lie across the borders of a page map's leaves. */

enum { WIDE_BLOCKS = 24000, WIDE_SIZE = 256 * 1024 };
void *wide_blocks[WIDE_BLOCKS];

static void wide(void)
{
    for (size_t i = 0; i < WIDE_BLOCKS; i++)
        wide_blocks[i] = keep(malloc(WIDE_SIZE));
    wait_until_the_end();
}

/* ---- census: each step changes the heap, and says what it and the allocator then count. */

enum { WORKERS = 3, SLOTS = 6000 };
void *slots[WORKERS + 1][SLOTS];
static pthread_barrier_t turn;
static int changes = SLOTS; /* by each thread in each round */

static size_t random_size(uint64_t *seed)
{
    uint32_t kind = next_random(seed) % 1000;
    return 1 + next_random(seed) % (kind < 800   ? 200
                                    : kind < 980 ? 3000
                                    : kind < 998 ? 70000
                                                 : 3000000);
}

static void replace(void **slot, uint64_t *seed)
{
    uint32_t kind = next_random(seed) % 16;
    size_t size = random_size(seed);
    if (kind == 0) {
        *slot = realloc(*slot, size);
        return;
    }
    free(*slot);
    *slot = kind < 5    ? NULL
            : kind == 5 ? memalign((size_t)32 << next_random(seed) % 8, size)
            : kind == 6 ? calloc(1, size)
                        : malloc(size);
}

/* In each round a thread takes another's row, and so frees blocks that it did not allocate. */
static void change_row(uintptr_t thread, uintptr_t round)
{
    uint64_t seed = thread * 1000 + round;
    for (int i = 0; i < changes; i++)
        replace(&slots[(thread + round) % (WORKERS + 1)][next_random(&seed) % SLOTS], &seed);
}

static void *work_in_rounds(void *thread)
{
    for (uintptr_t round = 0;; round++) {
        change_row((uintptr_t)thread, round);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

#ifdef __GLIBC__
/* So that a static link with jemalloc does not bring in glibc's malloc too. */
#pragma weak mallinfo

/* What glibc counts in its mapped chunks beyond a block and a word: a word, and any alignment. */
static size_t mapped_overhead(void)
{
    size_t bytes = 0;
    for (int row = 0; row <= WORKERS; row++)
        for (int i = 0; i < SLOTS; i++) {
            const size_t *block = slots[row][i];
            bytes += block && block[-1] & 2 ? 8 + block[-2] : 0;
        }
    return bytes;
}
#endif

/* The bytes in use as the allocator counts them, or 0 if it does not. */
static size_t own_count(void)
{
    int (*mallctl)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    int (*property)(const char *, size_t *) =
        dlsym(RTLD_DEFAULT, "MallocExtension_GetNumericProperty");
    size_t bytes = 0, size = sizeof bytes;
    uint64_t epoch = 1;
    if (mallctl) {
        mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
        mallctl("stats.allocated", &bytes, &size, NULL, 0);
    } else if (property) {
        property("generic.current_allocated_bytes", &bytes);
    } else {
#ifdef __GLIBC__
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        struct mallinfo info = mallinfo();
        /* A scan counts the fast bins among the caches, as glibc does only its threads' caches. */
        bytes = (size_t)(info.uordblks + info.fsmblks + info.hblkhd) - mapped_overhead();
#endif
    }
    return bytes;
}

static void census(void)
{
    pthread_t thread;
    own_count();
    pthread_barrier_init(&turn, NULL, WORKERS + 1);
    for (uintptr_t i = 1; i <= WORKERS; i++)
        CHECK(pthread_create(&thread, NULL, work_in_rounds, (void *)i) == 0);
    for (uintptr_t round = 0;; round++) {
        change_row(0, round);
        pthread_barrier_wait(&turn);
        size_t count = 0, bytes = 0;
        for (int row = 0; row <= WORKERS; row++)
            for (int i = 0; i < SLOTS; i++) {
                count += slots[row][i] != NULL;
                bytes += malloc_usable_size(slots[row][i]);
            }
        say("holds %zu %zu, allocator counts %zu", count, bytes, own_count());
        if (!wait_for_test())
            return;
        pthread_barrier_wait(&turn);
    }
}

static void small_census(void)
{
    changes = 200;
    census();
}

/* ---- churn: threads that do nothing but allocate and free, and never lose a block. */

static void *_Atomic shared_slots[256];

static void churn_for(uint64_t seed, uint64_t rounds)
{
    void *own[512] = {0};
    for (uint64_t round = 0; round < rounds; round++) {
        void **slot = &own[next_random(&seed) % COUNT_OF(own)];
        replace(slot, &seed);
        if (round % 4 == 0)
            *slot = __atomic_exchange_n(&shared_slots[next_random(&seed) % COUNT_OF(shared_slots)],
                                        *slot, __ATOMIC_SEQ_CST);
    }
    for (size_t i = 0; i < COUNT_OF(own); i++)
        free(own[i]);
}

static void *churn_briefly(void *seed)
{
    churn_for((uintptr_t)seed, 20000);
    return NULL;
}

static void *churn_forever(void *seed)
{
    churn_for((uintptr_t)seed, UINT64_MAX);
    return NULL;
}

static void *churn_in_new_threads(void *unused)
{
    for (uintptr_t seed = 100;; seed++)
        in_thread(churn_briefly, (void *)seed);
    return unused;
}

static void churn(void)
{
    pthread_t thread;
    CHECK(nice(19) != -1);
    for (uintptr_t i = 0; i < WORKERS; i++)
        CHECK(pthread_create(&thread, NULL, i ? churn_forever : churn_in_new_threads, (void *)i) ==
              0);
    wait_until_the_end();
}

/* ---- sparse and emptied: 40 MB were used, and now few blocks are, or none but the last. */

enum { CROWD = 160000, CROWD_SIZE = 248 };
void *survivors[CROWD];

static void thin_out(int one_in)
{
    for (int i = 0; i < CROWD; i++)
        survivors[i] = new_block(CROWD_SIZE);
    for (int i = 0; i < CROWD - 1; i++)
        if (i % one_in != one_in - 1) {
            free(survivors[i]);
            survivors[i] = NULL;
        }
    wait_until_the_end();
}

static void sparse(void)
{
    thin_out(12);
}

static void emptied(void)
{
    thin_out(CROWD);
}

/* ---- overrun: a write past a block has destroyed the header of the next. Nothing is lost. */

static void overrun(void)
{
    kept_list = new_list(500);
    char *culprit = kept_names[0] = new_block(24);
    kept_tree = new_tree(6);
    memset(keep(culprit), 'A', 32);
    wait_until_the_end();
    _exit(0);
}

/* ---- scattered: something is in the way of the break, so that the main heap goes on elsewhere. */

static void scattered(void)
{
    kept_names[0] = new_block(24);
    uintptr_t end = ((uintptr_t)sbrk(0) + 4095) & ~(uintptr_t)4095;
    CHECK(mmap((void *)(end + 4096), 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) != MAP_FAILED);
    kept_tree = new_tree(16);
    in_thread(lose_blocks, NULL);
    wait_until_the_end();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"leaks", leaks},           {"census", census},
        {"churn", churn},           {"sparse", sparse},
        {"emptied", emptied},       {"overrun", overrun},
        {"scattered", scattered},   {"small_census", small_census},
        {"huge_leak", huge_leak},   {"wide", wide},
        {"half_freed", half_freed}, {"cached", cached},
    };
    return RUN_SCENARIO(scenarios, argc > 1 ? argv[1] : NULL);
}

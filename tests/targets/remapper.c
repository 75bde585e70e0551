/* Usage: remapper SCENARIO. A thread keeps making calls that fail if a scan holds on to memory. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

enum { PIECE = 64 << 10, PIECES = 8, BALLAST = 32 << 20 };

static void *lock_and_map(void *unused)
{
    for (;;) {
        int store = open("store", O_RDWR | O_CREAT, 0600);
        CHECK(store >= 0 && ftruncate(store, PIECE) == 0);
        CHECK(flock(store, LOCK_EX | LOCK_NB) == 0);
        void *map = mmap(NULL, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED, store, 0);
        CHECK(map != MAP_FAILED);
        usleep(1000);
        CHECK(munmap(map, PIECE) == 0 && close(store) == 0);
    }
    return unused;
}

/* mremap needs the pieces to have joined into one mapping. */
static void *commit_and_move(void *unused)
{
    const size_t size = (size_t)PIECES * PIECE;
    for (;;) {
        char *reserved = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(reserved != MAP_FAILED);
        for (size_t at = 0; at < size; at += PIECE) {
            CHECK(mprotect(reserved + at, PIECE, PROT_READ | PROT_WRITE) == 0);
            reserved[at] = 1;
            usleep(500);
        }
        void *moved = mremap(reserved, size, 2 * size, MREMAP_MAYMOVE);
        CHECK(moved != MAP_FAILED && munmap(moved, 2 * size) == 0);
    }
    return unused;
}

static void run_beside_ballast(void *(*run)(void *))
{
    pthread_t thread;
    memset(keep(malloc(BALLAST)), 1, BALLAST);
    CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
    while (wait_for_test())
        ;
}

static void locks(void)
{
    run_beside_ballast(lock_and_map);
}

static void commits(void)
{
    run_beside_ballast(commit_and_move);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"locks", locks}, {"commits", commits}};
    return RUN_SCENARIO(scenarios, argc > 1 ? argv[1] : NULL);
}

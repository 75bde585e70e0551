/* Runs on jemalloc, and waits in the middle of a purge of free extents. Nothing is lost. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

enum { BLOCKS = 40, SIZE = 100000 };

void *blocks[BLOCKS];
static volatile bool is_purging;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int madvise(void *start, size_t size, int advice)
{
    while (is_purging)
        is_purging = wait_for_test();
    return (int)syscall(SYS_madvise, start, size, advice);
}

int main(void)
{
    int (*mallctl)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    CHECK(mallctl);
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = keep(malloc(SIZE));
    for (int i = 0; i < BLOCKS; i += 2) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
    is_purging = true;
    return mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}

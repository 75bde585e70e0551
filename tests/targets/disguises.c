/* Usage: disguises SCENARIO. Does usual things in ways that hide them from a tracer. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

enum { PAGE = 4096, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

/* Maps 3 pages, which grow to 8, of which 2 are unmapped. */
static FRAME void map_by_syscall(void)
{
    CHECK(syscall(SYS_getpid) == getpid());
    long start = syscall(SYS_mmap, NULL, 3L * PAGE, (long)PROT_READ, (long)PRIVATE, -1L, 0L);
    start = syscall(SYS_mremap, start, 3L * PAGE, 8L * PAGE, (long)MREMAP_MAYMOVE);
    CHECK(start != -1 && syscall(SYS_munmap, start, 2L * PAGE) == 0);

    /* The offset is the seventh argument, and so is passed on the stack. */
    int fd = memfd_create("pages", 0);
    CHECK(pwrite(fd, "x", 1, PAGE) == 1);
    start = syscall(SYS_mmap, NULL, (long)PAGE, (long)PROT_READ, (long)MAP_SHARED, (long)fd,
                    (long)PAGE);
    CHECK(start != -1 && *(char *)start == 'x');
}

static FRAME void allocate(void)
{
    keep(malloc(4242));
}

/* As programs do that want their code on huge pages. */
static FRAME void copy_own_code(void)
{
    extern char _init[], _fini[];
    uintptr_t start = (uintptr_t)_init / PAGE * PAGE;
    size_t size = ((uintptr_t)_fini + 16 + PAGE - 1) / PAGE * PAGE - start;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, PRIVATE, -1, 0);
    memcpy(copy, (void *)start, size);
    CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    CHECK(mremap(copy, size, size, MREMAP_FIXED | MREMAP_MAYMOVE, start) == (void *)start);
    while (wait_for_test())
        allocate();
}

/* As glibc's does from version 2.43 on, at a thread's first call. */
static FRAME void enter_free_twice(void)
{
    void mi_free(void *block), *mi_malloc_aligned(size_t size, size_t alignment);
    mi_free(keep(mi_malloc_aligned(100, 16)));
}

static volatile int entries;
static void (*volatile again)(void *);

__attribute__((noipa)) void mi_free(void *block)
{
    if (entries++ == 0)
        again(block);
}

FRAME void *mi_malloc_aligned(size_t size, size_t alignment)
{
    static char block[128];
    return size + alignment <= sizeof block ? block : NULL;
}

FRAME void mi_process_init(void)
{
    again = mi_free;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"syscall", map_by_syscall}, {"copied_code", copy_own_code}, {"twice", enter_free_twice}};
    CHECK(argc == 2);
    mi_process_init();
    return RUN_SCENARIO(scenarios, argv[1]);
}

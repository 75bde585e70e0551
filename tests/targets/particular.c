/* Programs that use features of the kernel with which a fork, a watch or a call of ours clashes. */
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

enum { PAGE = 4096, MIB = 1 << 20 };

static void serve(void)
{
    do
        free(keep(malloc(100)));
    while (wait_for_test());
}

static char *map(size_t size)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void *grow(void *start)
{
    for (size_t size = 128 * MIB;; size += PAGE) {
        start = mremap(start, size, size + PAGE, MREMAP_MAYMOVE);
        CHECK(start != MAP_FAILED);
        usleep(100);
    }
    return NULL;
}

static void remaps(void)
{
    char *start = map(1024 * MIB);
    CHECK(munmap(start + 128 * MIB, 896 * MIB) == 0);
    memset(start, 1, 128 * MIB);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, grow, start) == 0);
    serve();
}

static void unshares(void)
{
    CHECK(unshare(CLONE_NEWPID) == 0);
    serve();
    pid_t child = fork();
    if (child == 0)
        _exit(getpid() != 1);
    check_child_succeeds(child);
}

static void hears_of_forks(void)
{
    int fd = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_api api = {.api = UFFD_API, .features = UFFD_FEATURE_EVENT_FORK};
    struct uffdio_register request = {.range = {(uintptr_t)map(PAGE), PAGE},
                                      .mode = UFFDIO_REGISTER_MODE_MISSING};
    CHECK(ioctl(fd, UFFDIO_API, &api) == 0 && ioctl(fd, UFFDIO_REGISTER, &request) == 0);
    serve();
}

/* A system call from anywhere but that part of libc raises SIGSYS. */
static void dispatches(void)
{
    enum { SET_DISPATCH = 59, ON = 1, OFF = 0, REACH = MIB / 2 };
    free(keep(malloc(100)));
    CHECK(prctl(SET_DISPATCH, ON, (uintptr_t)read - REACH, 2 * REACH, 0) == 0);
    serve();
    CHECK(prctl(SET_DISPATCH, OFF, 0, 0, 0) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"remaps", remaps},
                                                {"unshares", unshares},
                                                {"hears_of_forks", hears_of_forks},
                                                {"dispatches", dispatches}};
    return RUN_SCENARIO(scenarios, argc > 1 ? argv[1] : NULL);
}

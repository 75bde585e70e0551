/*
 * Usage: moving_code SCENARIO. At its first step it does something to the page of libc's malloc, as
 * programs that want huge pages or less memory do. At each step it then allocates.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

enum { PAGE = 4096 };

static char *page_of_malloc(void)
{
    return (char *)((uintptr_t)malloc / PAGE * PAGE);
}

static FRAME void allocate(void)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(100));
}

static void move_to_file(bool sealed)
{
    int file = memfd_create("text", MFD_ALLOW_SEALING);
    CHECK(write(file, page_of_malloc(), PAGE) == PAGE);
    CHECK(!sealed || fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) == 0);
    CHECK(syscall(SYS_mmap, page_of_malloc(), PAGE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED,
                  file, 0) != -1);
    close(file);
}

static void shared(void)
{
    move_to_file(false);
}

static void sealed(void)
{
    move_to_file(true);
}

static void dropped(void)
{
    CHECK(madvise(page_of_malloc(), PAGE, MADV_DONTNEED) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"shared", shared}, {"sealed", sealed}, {"dropped", dropped}};
    CHECK(argc == 2);
    free(keep(malloc(1)));
    wait_for_test();
    allocate();
    CHECK(RUN_SCENARIO(scenarios, argv[1]) == 0);
    while (wait_for_test()) {
        pid_t child = fork();
        allocate();
        if (child == 0)
            _exit(0);
        check_child_succeeds(child);
    }
    return 0;
}

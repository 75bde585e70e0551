#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "common/containers.h"
#include "tracer/arch/arch.h"
#include "tracer/linux/proc.h"

/* With this many mappings, the child nearly always dies while they are being read. */
static void maps_of_a_dying_process_are_whole_or_missing(void **state)
{
    (void)state;
    enum { MAPPINGS = 10000, CHILDREN = 5 };
    size_t size = (size_t)MAPPINGS * CPU_PAGE;
    char *pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < MAPPINGS; i += 2)
        assert_int_equal(mprotect(pages + i * CPU_PAGE, CPU_PAGE, PROT_READ), 0);
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) {
            usleep(20000);
            _exit(0);
        }
        for (struct mapping *maps; (maps = proc_maps(child));) {
            assert_non_null(proc_maps_find(maps, (uintptr_t)__builtin_frame_address(0)));
            proc_maps_free(maps);
        }
        assert_int_equal(waitpid(child, NULL, 0), child);
    }
    munmap(pages, size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_of_a_dying_process_are_whole_or_missing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

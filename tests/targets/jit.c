/* Calls malloc from code that it has generated, and names that code in its perf map. */
#include <sys/mman.h>

#include "tests/targets/target.h"

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};

static FRAME void run_generated(void *(*generated)(size_t, void *(*)(size_t)))
{
    for (int i = 0; i < 10; i++)
        keep(generated(345, malloc));
}

int main(void)
{
    char path[64];
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    CHECK(map && fprintf(map, "%lx %zx generated\n", (uintptr_t)page, sizeof code) > 0 &&
          fclose(map) == 0);
    while (wait_for_test()) {
        run_generated(page);
        CHECK(memcmp(page, code, sizeof code) == 0);
    }
    return unlink(path);
}

/*
 * Usage: jit [framed|frameless|opaque [COPIES]]. Calls malloc from code that it has generated, and
 * names that code in its perf map. Each step runs the next copy of the code.
 */
#include <sys/mman.h>

#include "tests/targets/target.h"

enum { COPIES = 16, SPACING = 256 };

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};

/* As Python's trampolines: sub $8, %rsp; call *%rsi; add $8, %rsp; ret */
static const unsigned char frameless[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd6,
                                          0x48, 0x83, 0xc4, 8, 0xc3};

/*
 * No frame pointer, and no return to follow: push %rax; call *%rsi; pop %rcx; pop %rcx; jmp *%rcx
 */
static const unsigned char opaque[] = {0x50, 0xff, 0xd6, 0x59, 0x59, 0xff, 0xe1};

static const struct {
    const char *name;
    const unsigned char *bytes;
    size_t size;
} forms[] = {{"framed", framed, sizeof framed},
             {"frameless", frameless, sizeof frameless},
             {"opaque", opaque, sizeof opaque}};

static FRAME void run_generated(void *(*generated)(size_t, void *(*)(size_t)))
{
    for (int i = 0; i < 10; i++)
        keep(generated(345, malloc));
}

int main(int argc, char **argv)
{
    size_t form = 0;
    while (argc > 1 && strcmp(forms[form].name, argv[1]) != 0)
        CHECK(++form < sizeof forms / sizeof *forms);
    int copies = argc > 2 ? atoi(argv[2]) : COPIES;
    CHECK(copies > 0 && copies <= COPIES);
    char *page = mmap(NULL, COPIES * SPACING, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    FILE *map = fopen(path, "w");
    CHECK(map);
    for (int copy = 0; copy < COPIES; copy++) {
        memcpy(page + copy * SPACING, forms[form].bytes, forms[form].size);
        fprintf(map, "%lx %zx generated\n", (uintptr_t)page + copy * SPACING, forms[form].size);
    }
    CHECK(fclose(map) == 0);
    for (int copy = 0; wait_for_test(); copy = (copy + 1) % copies) {
        run_generated((void *)(page + copy * SPACING));
        CHECK(memcmp(page + copy * SPACING, forms[form].bytes, forms[form].size) == 0);
    }
    unlink(path);
    return 0;
}

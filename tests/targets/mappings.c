/* Maps, remaps and unmaps whole ranges and parts of them. */
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

enum { PAGE = 4096 };

static inline __attribute__((always_inline)) char *map(void *address, size_t pages, int flags)
{
    char *start = mmap(address, pages * PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

#define SITE(name, pages)                                                                          \
    static FRAME char *name(void)                                                                  \
    {                                                                                              \
        return map(NULL, pages, 0);                                                                \
    }

SITE(kept, 3)
SITE(unmapped, 4)
SITE(head_unmapped, 10)
SITE(tail_unmapped, 10)
SITE(middle_unmapped, 10)
SITE(unmapped_in_pieces, 6)
SITE(remapped_away, 2)
SITE(mapped_over, 8)
SITE(survives_failures, 5)

static FRAME void remapping(char *start)
{
    CHECK(mremap(start, 2 * PAGE, 500 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
}

static FRAME void mapping_over(char *start)
{
    map(start + 2 * PAGE, 2, MAP_FIXED);
}

static FRAME void of_a_file(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    void *start = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
    CHECK(start != MAP_FAILED && munmap(start, PAGE) == 0);
}

static FRAME void failing(char *survivor)
{
    CHECK(mmap(NULL, impossible_size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
          MAP_FAILED);
    CHECK(errno == ENOMEM);
    CHECK(munmap(survivor + 1, PAGE) == -1 && errno == EINVAL);
    CHECK(mremap(survivor, 5 * PAGE, impossible_size(), MREMAP_MAYMOVE) == MAP_FAILED);
}

static FRAME void moving_the_break(void)
{
    CHECK((intptr_t)sbrk(5 * PAGE) != -1);
    CHECK(brk((char *)sbrk(0) + 3 * PAGE) == 0);
    CHECK((intptr_t)sbrk(-2 * PAGE) != -1);
}

static FRAME void through_malloc(void)
{
    keep(malloc(8 << 20));
}

int main(void)
{
    kept();
    CHECK(munmap(unmapped(), 4 * PAGE) == 0);
    CHECK(munmap(head_unmapped(), 3 * PAGE) == 0);
    CHECK(munmap(tail_unmapped() + 6 * PAGE, 4 * PAGE) == 0);
    CHECK(munmap(middle_unmapped() + 2 * PAGE, 5 * PAGE) == 0);

    char *pieces = unmapped_in_pieces();
    CHECK(munmap(pieces + 2 * PAGE, PAGE) == 0);
    CHECK(munmap(pieces, 6 * PAGE) == 0);

    remapping(remapped_away());
    mapping_over(mapped_over());
    of_a_file();
    failing(survives_failures());
    moving_the_break();
    through_malloc();
    return 0;
}

/*
 * Usage: sprawl BLOCKS LIVE STACKS
 *
 * Makes BLOCKS blocks in sprawl_block(), from STACKS distinct stacks. Once LIVE of them are live,
 * each new one takes the place of a random old one. Prints the totals that a tracer must report.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline))

enum { FORKS = 20 };

static FRAME void *sprawl_block(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

/* Each bit of the path picks one of two calls, which the comments keep from being merged. */
static FRAME void *descend(uint64_t path, int depth, size_t size)
{
    void *block;
    if (!depth)
        return sprawl_block(size);
    if (path >> (depth - 1) & 1) {
        block = descend(path, depth - 1, size);
        __asm__ volatile("# left" : "+r"(block));
    } else {
        block = descend(path, depth - 1, size);
        __asm__ volatile("# right" : "+r"(block));
    }
    return block;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    uint64_t blocks = strtoul(argv[1], NULL, 10), live = strtoul(argv[2], NULL, 10);
    uint64_t stacks = strtoul(argv[3], NULL, 10), random = 1, bytes = 0;
    if (!live || !stacks || stacks > 1u << FORKS)
        return 2;

    static void **slots;
    slots = calloc(live, sizeof *slots);
    for (uint64_t i = 0; slots && i < blocks; i++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        size_t size = 8 + (random >> 59);
        void **slot = &slots[i < live ? i : (random >> 24) % live];
        free(*slot);
        *slot = descend((random >> 33) % stacks, FORKS, size);
        bytes += size;
    }
    printf("blocks %ju bytes %ju\n", (uintmax_t)blocks, (uintmax_t)bytes);
    return 0;
}

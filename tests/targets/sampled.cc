// Usage: sampled MIB. Each site allocates this many MiB in its own way, and keeps one block in 16.
#include "tests/targets/target.h"

static size_t bytes_per_site;

#define SITE(name, size, make, release)                                                            \
    extern "C" FRAME void name()                                                                   \
    {                                                                                              \
        for (size_t i = 0; i < bytes_per_site / (size); i++) {                                     \
            char *block = static_cast<char *>(keep(make));                                         \
            if (i % 16)                                                                            \
                release;                                                                           \
        }                                                                                          \
    }

static FRAME void *seed_block()
{
    return keep(malloc(8));
}

SITE(by_malloc, 64, malloc(64), free(block))
SITE(by_new, 128, new char[128], delete[] block)
SITE(by_calloc, 256, calloc(16, 16), free(block))
SITE(by_realloc, 512, realloc(seed_block(), 512), free(block))
SITE(by_realloc_of_null, 512, realloc(nullptr, 512), free(block))
SITE(by_aligned_alloc, 1024, aligned_alloc(64, 1024), free(block))
SITE(near_the_interval, 8192, malloc(8192), free(block))
SITE(above_the_interval, 1 << 20, malloc(1 << 20), free(block))

extern "C" FRAME void *first_of_pair()
{
    return keep(malloc(256));
}

extern "C" FRAME void *second_of_pair()
{
    return keep(malloc(256));
}

// A sampler with a fixed period would only ever see one of the two.
static void in_turns()
{
    for (size_t i = 0; i < bytes_per_site / 256; i++) {
        free(first_of_pair());
        free(second_of_pair());
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    bytes_per_site = size_t(atol(argv[1])) << 20;
    wait_for_test();
    by_malloc();
    by_new();
    by_calloc();
    by_realloc();
    by_realloc_of_null();
    by_aligned_alloc();
    near_the_interval();
    above_the_interval();
    in_turns();
    return 0;
}

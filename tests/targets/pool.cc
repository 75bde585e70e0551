// Usage: pool [slow]. A pool allocator to name with --hook, whose functions take every shape.
#include <csetjmp>
#include <stdexcept>

#include "tests/targets/target.h"

struct pool {
    char *next, *end;
};

static char arena[16 << 20];
static pool the_pool = {arena, arena + sizeof arena};
static std::jmp_buf out_of_memory;
static volatile long returned;

extern "C" {

FRAME void *pool_get(pool *pool, size_t size)
{
    if (size > size_t(pool->end - pool->next))
        return nullptr;
    pool->next += size;
    return pool->next - size;
}

FRAME void pool_put(pool *pool, void *block)
{
    returned = returned + (block && block < pool->next);
}

FRAME void *pool_array(size_t count, size_t size)
{
    return pool_get(&the_pool, count * size);
}

FRAME void *pool_resize(pool *pool, void *old, size_t size)
{
    void *block = pool_get(pool, size);
    if (block)
        pool_put(pool, old);
    return block;
}

FRAME void *pool_from_heap(size_t size)
{
    return static_cast<char *>(keep(malloc(size + 16))) + 16;
}

// The last three whole numbers are on the stack, and the others in vector registers.
FRAME void *pool_wide(long a, long b, long c, long d, long e, size_t size, long g, long h, long i,
                      double x, double y)
{
    CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && g == 7 && h == 8 && i == 9);
    CHECK(x == 0.5 && y == 1.5);
    return pool_get(&the_pool, size);
}

// A variadic function is told in %al how many vector registers hold arguments.
FRAME void *pool_variadic(size_t size, ...)
{
    va_list rest;
    va_start(rest, size);
    CHECK(va_arg(rest, double) == 2.5);
    va_end(rest);
    return pool_get(&the_pool, size);
}

struct span {
    void *start;
    size_t size;
};

// The second half of the result comes back in %rdx.
FRAME span pool_span(size_t size)
{
    return {pool_get(&the_pool, size), size};
}

FRAME void *pool_get_or_throw(size_t size)
{
    void *block = pool_get(&the_pool, size);
    if (!block)
        throw std::length_error("the pool is empty");
    return block;
}

FRAME void *pool_get_or_jump(size_t size)
{
    void *block = pool_get(&the_pool, size);
    if (!block)
        std::longjmp(out_of_memory, 1);
    return block;
}

static FRAME void use_get()
{
    for (int i = 0; i < 10; i++) {
        void *block = keep(pool_get(&the_pool, 40));
        if (i < 7)
            pool_put(&the_pool, block);
    }
    CHECK(!pool_get(&the_pool, impossible_size()));
    pool_put(&the_pool, nullptr);
}

static FRAME void use_array()
{
    keep(pool_array(6, 7));
}

static FRAME void use_resize()
{
    void *block = keep(pool_resize(&the_pool, nullptr, 10));
    block = keep(pool_resize(&the_pool, block, 20));
    CHECK(!pool_resize(&the_pool, block, impossible_size()));
}

static FRAME void use_heap()
{
    keep(pool_from_heap(50));
}

static FRAME void use_wide()
{
    for (int i = 0; i < 10; i++) {
        keep(pool_wide(1, 2, 3, 4, 5, 60, 7, 8, 9, 0.5, 1.5));
        keep(pool_variadic(70, 2.5));
        CHECK(pool_span(80).size == 80);
    }
}

static FRAME void use_throwing()
{
    int caught = 0;
    for (int i = 0; i < 10; i++) {
        try {
            keep(pool_get_or_throw(impossible_size()));
        } catch (const std::length_error &) {
            caught++;
        }
        keep(pool_get_or_throw(90));
    }
    CHECK(caught == 10);
}

static FRAME void use_jumping()
{
    for (volatile int i = 0; i < 10; i++) {
        if (!setjmp(out_of_memory))
            CHECK(pool_get_or_jump(impossible_size()) && false);
        keep(pool_get_or_jump(95));
    }
}

// Its caller is still in it, due to return, when the test detaches.
FRAME void *pool_get_slowly(size_t size)
{
    wait_for_test();
    return pool_get(&the_pool, size);
}
}

int main(int argc, char **)
{
    do {
        use_get();
        use_array();
        use_resize();
        use_heap();
        use_wide();
        use_throwing();
        use_jumping();
        if (argc > 1)
            keep(pool_get_slowly(1));
    } while (wait_for_test());
    return 0;
}

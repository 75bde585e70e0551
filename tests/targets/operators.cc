// Every operator new and delete, and exceptions that are thrown through them.
#include <csetjmp>
#include <new>

#include "tests/targets/target.h"

static const std::align_val_t ALIGNED{128};

// Makes three blocks, and deletes two of them.
#define SITE(name, make, remove)                                                                   \
    extern "C" FRAME void name()                                                                   \
    {                                                                                              \
        for (int i = 0; i < 3; i++) {                                                              \
            void *block = keep(make);                                                              \
            if (i)                                                                                 \
                remove;                                                                            \
        }                                                                                          \
    }

SITE(new_plain, operator new(31), operator delete(block))
SITE(new_array, operator new[](32), operator delete[](block))
SITE(new_sized, operator new(33), operator delete(block, 33))
SITE(new_array_sized, operator new[](34), operator delete[](block, 34))
SITE(new_nothrow, operator new(35, std::nothrow), operator delete(block, std::nothrow))
SITE(new_array_nothrow, operator new[](36, std::nothrow), operator delete[](block, std::nothrow))
SITE(new_aligned, operator new(37, ALIGNED), operator delete(block, ALIGNED))
SITE(new_array_aligned, operator new[](38, ALIGNED), operator delete[](block, 38, ALIGNED))
SITE(new_aligned_nothrow, operator new(39, ALIGNED, std::nothrow), operator delete(block, ALIGNED))
SITE(new_of_no_size, operator new(0), operator delete(block))

namespace shop
{
template <typename Item> struct Basket {
    static FRAME Item *add(int count)
    {
        return static_cast<Item *>(keep(new Item[count]));
    }
};
} // namespace shop

static void each_operator()
{
    new_plain();
    new_array();
    new_sized();
    new_array_sized();
    new_nothrow();
    new_array_nothrow();
    new_aligned();
    new_array_aligned();
    new_aligned_nothrow();
    new_of_no_size();
    shop::Basket<long>::add(50);
}

extern "C" FRAME void after_failure(int depth)
{
    volatile char room[300] = {};
    if (depth + room[0])
        after_failure(depth - 1);
    else
        keep(operator new(41));
}

// The next call comes from higher up, from the same height or from deeper than the one that failed.
static void fail_repeatedly(void (*fail)())
{
    do
        for (int i = 0; i < 30; i++) {
            fail();
            after_failure(i % 3 * 4);
        }
    while (wait_for_test());
}

static FRAME void catch_bad_alloc()
{
    int caught = 0;
    try {
        keep(operator new(impossible_size()));
    } catch (const std::bad_alloc &) {
        caught++;
    }
    try {
        keep(operator new[](impossible_size(), ALIGNED));
    } catch (const std::bad_alloc &) {
        caught++;
    }
    CHECK(caught == 2 && !operator new(impossible_size(), std::nothrow));
}

static int handler_calls;

static FRAME void catch_from_handler()
{
    handler_calls = 0;
    std::set_new_handler([] { throw ++handler_calls; });
    try {
        keep(operator new(impossible_size()));
    } catch (int call) {
        CHECK(call == 1);
    }
    CHECK(handler_calls == 1);
}

static FRAME void jump_from_handler()
{
    static std::jmp_buf out;
    std::set_new_handler([] { std::longjmp(out, 1); });
    if (!setjmp(out))
        CHECK(!operator new(impossible_size()));
}

int main(int, char **argv)
{
    static const scenario scenarios[] = {
        {"each", each_operator},
        {"bad_alloc", [] { fail_repeatedly(catch_bad_alloc); }},
        {"handler_throws", [] { fail_repeatedly(catch_from_handler); }},
        {"handler_jumps", [] { fail_repeatedly(jump_from_handler); }},
    };
    return RUN_SCENARIO(scenarios, argv[1]);
}

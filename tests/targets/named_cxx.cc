// Allocates blocks of telltale sizes from C++ functions of each kind that is named differently.
#include <cstdlib>
#include <utility>

#define INLINED inline __attribute__((always_inline))

static void *volatile kept;

namespace shop
{
template <class T> struct Shelf {
    INLINED void stock(int count)
    {
        kept = new T[count]; // line: stock
    }
};

namespace
{
struct Clerk {
    INLINED void order()
    {
        kept = std::malloc(2002);
    }
};
} // namespace

__attribute__((noinline)) void open(int count)
{
    Shelf<char>().stock(count); // line: open
    Clerk().order();
    [count]() __attribute__((always_inline))
    {
        kept = std::malloc(count + 2);
    }
    ();
}

// Its symbol is about 10 KB.
template <class First, class Second> __attribute__((noinline)) void *long_name()
{
    return kept = std::malloc(2004);
}
} // namespace shop

int main(int argc, char **)
{
    shop::open(2000 + argc);
    shop::long_name<std::make_index_sequence<900>, std::make_index_sequence<901>>();
}

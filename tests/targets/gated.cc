/* Programs that a leak gate must judge rightly. */
#include <clocale>
#include <ctime>
#include <dlfcn.h>
#include <iostream>
#include <pwd.h>
#include <sys/mman.h>
#include <thread>

#include "tests/targets/target.h"

/* Leaks nothing, though the libraries keep over 100 KiB. */
static void clean()
{
    std::ios::sync_with_stdio(false);
    setlocale(LC_ALL, "C.UTF-8");
    std::thread([] {}).join();
    time_t now = time(nullptr);
    CHECK(localtime(&now) && dlopen("libz.so.1", RTLD_NOW) && getpwuid(0));
    setenv("GATED", "1", 1);
    std::cout << "hello\n";
    puts("hello");
}

static void open_files()
{
    for (int i = 0; i < 50; i++)
        fgetc(static_cast<FILE *>(keep(fopen("/dev/zero", "r"))));
}

/* Fills memory as an allocator that nobody hooks would. */
static void own_allocator()
{
    const size_t size = 48 << 20;
    void *arena = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(arena != MAP_FAILED);
    keep(memset(arena, 1, size));
}

/* Makes RSS grow as much, and frees it all, though the allocator cannot give it back. */
static void passing_peak()
{
    static void *blocks[800];
    for (void *&block : blocks)
        block = memset(keep(malloc(60000)), 1, 60000);
    keep(malloc(1));
    for (void *block : blocks)
        free(block);
}

template <class T> FRAME T *leak_in_template(T)
{
    return static_cast<T *>(keep(new T[1000]));
}

static FRAME void known_table()
{
    keep(malloc(4242));
}

static void leaks()
{
    leak_in_template('a');
    keep(calloc(1, 77));
    known_table();
}

const char *known_leaks = "# Ours\nleak:known_table\n";

extern "C" const char *__lsan_default_suppressions()
{
#ifdef LITERAL
    return "leak:known_table";
#else
    return known_leaks;
#endif
}

int main(int, char **argv)
{
    static const struct scenario scenarios[] = {
        {"clean", clean},
        {"open_files", open_files},
        {"own_allocator", own_allocator},
        {"passing_peak", passing_peak},
        {"leaks", leaks},
    };
    return RUN_SCENARIO(scenarios, argv[1]);
}

/* Usage: loader SCENARIO ARGUMENT... Opens and closes libraries while it is traced. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "tests/targets/target.h"

static char **arguments;

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        say("%s", dlerror());
    return keep(library);
}

static FRAME void use_plugin(const char *path, size_t size)
{
    void *library = open_library(path);
    void (*work)(size_t) = keep(dlsym(library, "plugin_work"));
    for (int i = 0; i < 10; i++)
        work(size);
    CHECK(dlclose(library) == 0);
}

/* Arguments: two builds of libplugin, which take turns at the same address. */
static void plugins(void)
{
    do
        for (int i = 0; i < 3; i++) {
            use_plugin(arguments[0], 2001);
            use_plugin(arguments[1], 2002);
        }
    while (wait_for_test());
}

static void copy_in_place(const char *from, const char *to)
{
    int source = open(from, O_RDONLY), copy = open(to, O_CREAT | O_WRONLY | O_TRUNC, 0700);
    CHECK(sendfile(copy, source, NULL, 1 << 24) > 0 && close(source) == 0 && close(copy) == 0);
}

/* Arguments: two builds of libplugin, which take turns in the same file. */
static void overwritten(void)
{
    for (int i = 0; i < 6; i++) {
        copy_in_place(arguments[i % 2], "plugin.so");
        use_plugin("./plugin.so", 2001 + (size_t)i % 2);
    }
}

static FRAME void use_late_allocator(void *(*allocate)(size_t, int), void (*release)(void *, int))
{
    for (int i = 0; i < 10; i++) {
        void *block = keep(allocate(3000, 0));
        if (i % 2)
            release(block, 0);
    }
}

/* Arguments: a library, and its functions that allocate and free. */
static void allocator(void)
{
    wait_for_test();
    void *library = open_library(arguments[0]);
    do
        use_late_allocator(keep(dlsym(library, arguments[1])), keep(dlsym(library, arguments[2])));
    while (wait_for_test());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"plugins", plugins}, {"overwritten", overwritten}, {"allocator", allocator}};
    CHECK(argc > 3);
    arguments = argv + 2;
    return RUN_SCENARIO(scenarios, argv[1]);
}

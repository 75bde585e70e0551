/* Usage: many_libraries COUNT. Loads ./0.so and so on, which are copies of libplugin.so. */
#include <dlfcn.h>

#include "tests/targets/target.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (int i = 0; i < atoi(argv[1]); i++) {
        char path[32];
        snprintf(path, sizeof path, "./%d.so", i);
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library);
        ((void (*)(size_t))keep(dlsym(library, "plugin_work")))(33);
    }
    return 0;
}

/*
 * Runs Python from libpython. With -DLINKED it takes python's own arguments; otherwise the path of
 * the library comes before them.
 */
#include <dlfcn.h>
#include <stdio.h>

#ifdef LINKED
int Py_BytesMain(int argc, char **argv);

/* Using this makes the loader move it from the library into the program. */
extern char PyCode_Type[];
char *volatile code_type;

int main(int argc, char **argv)
{
    code_type = PyCode_Type;
    return Py_BytesMain(argc, argv);
}
#else
int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    if (!run) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    argv[1] = argv[0];
    return run(argc - 1, argv + 1);
}
#endif

/* Allocation that cannot fail, and cleanup at the end of a scope. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

/* Each ends the process when memory runs out. The caller frees the result. */
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *old, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *xformat(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *xvformat(const char *format,
                                                                      va_list arguments);

void memory_free_at(void *pointer_to_pointer);
void memory_close_at(const int *fd);
#define AUTO_FREE __attribute__((cleanup(memory_free_at)))
#define AUTO_CLOSE __attribute__((cleanup(memory_close_at), unused))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Defines `const char name[]`: a file's bytes and a NUL, which `name_end` points at. */
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" path "\"\n" #name           \
            "_end:\n.byte 0\n.popsection");                                                        \
    __attribute__((visibility("hidden"))) extern const char name[], name##_end[] /* NOLINT */

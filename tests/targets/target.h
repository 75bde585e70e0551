/* What the programs that the recording tests trace have in common. Nothing here allocates. */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A function that keeps its name, its arguments and its frame on the stack. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Ends the program with status 99 if being traced has changed something. */
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            say("%s:%d: %s is false (errno %d)", __FILE__, __LINE__, #condition, errno);           \
            _exit(99);                                                                             \
        }                                                                                          \
    } while (0)

__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length] = '\n';
    if (write(STDOUT_FILENO, line, length + 1) < 0)
        _exit(98);
}

/*
 * Says "waiting" and reads a byte, with no retry. Returns true if the test asked for another step,
 * and false if it asked for the end or, as in a launch, there is no input.
 */
static inline bool wait_for_test(void)
{
    char order = 0;
    say("waiting");
    CHECK(read(STDIN_FILENO, &order, 1) >= 0);
    return order == 's';
}

/* Hides a block from the optimizer, which would remove or move its allocation. */
static inline void *keep(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    CHECK(block);
    return block;
}

/* A size that no allocator can serve, and that the compiler cannot warn about. */
static inline size_t impossible_size(void)
{
    volatile size_t size = SIZE_MAX / 4;
    return size;
}

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

static inline void check_child_succeeds(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    if (status)
        say("child %d ended with wait status %#x", child, status);
    CHECK(status == 0);
}

/* A program with several scenarios takes the name of one as its first argument. */
struct scenario {
    const char *name;
    void (*run)(void);
};

#define RUN_SCENARIO(table, name) run_scenario(table, COUNT_OF(table), name)

static inline int run_scenario(const struct scenario *table, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(table[i].name, name) == 0) {
            table[i].run();
            return 0;
        }
    say("no such scenario");
    return 2;
}

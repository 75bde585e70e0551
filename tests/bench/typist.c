/*
 * Usage: typist KEYS COMMAND [ARG...]
 *
 * Runs the browser on an 80x24 terminal, and types each byte of KEYS at it. Prints the
 * milliseconds until it had finished drawing at the start, and until it answered each key, and then
 * the most memory that it held. A display of progress is no answer.
 */
#include <poll.h>
#include <pty.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

/* Once the key bar has been drawn, a silence this long means that the program is done. */
enum { SILENCE_MS = 500 };

static double now_ms(void)
{
    return (double)clock_now() / MILLISECOND;
}

static double time_drawing(int terminal, double start, bool is_key)
{
    double answered = start;
    bool waits_for_end = !is_key, has_opened = is_key;
    char bytes[1 << 16];
    while (poll(&(struct pollfd){terminal, POLLIN, 0}, 1, has_opened ? SILENCE_MS : -1) > 0) {
        ssize_t length = read(terminal, bytes, sizeof bytes);
        if (length <= 0) {
            fprintf(stderr, "typist: the program ended early\n");
            exit(1);
        }
        has_opened |= memmem(bytes, (size_t)length, "quit", 4) != NULL;
        waits_for_end |= answered == start && memmem(bytes, (size_t)length, "Working", 7);
        if (waits_for_end || answered == start)
            answered = now_ms();
    }
    return answered - start;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int terminal, status;
    double start = now_ms();
    pid_t child = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 80});
    if (child < 0)
        return 1;
    if (child == 0) {
        setenv("TERM", "xterm-256color", 1);
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    printf("open %.1f\n", time_drawing(terminal, start, false));
    for (const char *key = argv[1]; *key; key++) {
        start = now_ms();
        if (write(terminal, key, 1) != 1)
            return 1;
        printf("key %c %.1f\n", *key, time_drawing(terminal, start, true));
    }
    struct rusage usage;
    if (write(terminal, "Q", 1) != 1 || wait4(child, &status, 0, &usage) != child)
        return 1;
    printf("bytes %ld\n", usage.ru_maxrss * 1024);
    return status != 0;
}

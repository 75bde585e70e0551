/*
 * Usage: heartbeat THREADS. Each thread allocates once a millisecond until SIGTERM. Prints the
 * longest that any of them was kept from doing so.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/clock.h"

static _Atomic double longest;

static double milliseconds(void)
{
    return (double)clock_now() / MILLISECOND;
}

static void *beat(void *unused)
{
    for (double last = milliseconds();;) {
        void *volatile block = malloc(100);
        free(block);
        usleep(1000);
        double now = milliseconds();
        if (now - last - 1 > longest)
            longest = now - last - 1;
        last = now;
    }
    return unused;
}

int main(int argc, char **argv)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

    pthread_t thread;
    for (int i = argc == 2 ? atoi(argv[1]) : 0; i > 0; i--)
        if (pthread_create(&thread, NULL, beat, NULL) != 0)
            return 1;
    puts("beating");
    fflush(stdout);

    int number;
    sigwait(&ending, &number);
    printf("longest %.3f\n", longest);
    return 0;
}

/* Threads asleep in system calls, none of which is retried. Each step wakes each of them once. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "tests/targets/target.h"

enum { AN_HOUR = 3600 };

struct sleeper {
    void (*sleep)(int fd);
    int ends[2];
    pthread_t thread;
};

static sem_t woken;
static sigset_t wake_signal;

static void in_read(int fd)
{
    char byte;
    CHECK(read(fd, &byte, 1) == 1);
}

static void in_epoll(int fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
    close(epoll);
    in_read(fd);
}

static void in_poll(int fd)
{
    CHECK(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, AN_HOUR * 1000) == 1);
    in_read(fd);
}

static void in_timed_recv(int fd)
{
    struct timeval timeout = {.tv_sec = AN_HOUR};
    CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    in_read(fd);
}

static void in_sigtimedwait(int fd)
{
    CHECK(sigtimedwait(&wake_signal, NULL, &(struct timespec){.tv_sec = AN_HOUR}) == SIGUSR1);
    in_read(fd);
}

static void *sleep_repeatedly(void *argument)
{
    struct sleeper *sleeper = argument;
    for (;;) {
        sem_post(&woken);
        sleeper->sleep(sleeper->ends[0]);
        free(keep(malloc(88)));
    }
    return NULL;
}

static void *sleep_for_an_hour(void *unused)
{
    CHECK(nanosleep(&(struct timespec){.tv_sec = AN_HOUR}, NULL) == 0 && !"woke early");
    return unused;
}

static void lose_a_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    check_child_succeeds(child);
}

int main(void)
{
    static struct sleeper sleepers[] = {
        {.sleep = in_read},       {.sleep = in_epoll},        {.sleep = in_poll},
        {.sleep = in_timed_recv}, {.sleep = in_sigtimedwait},
    };
    struct sleeper *end = sleepers + COUNT_OF(sleepers);
    pthread_t thread;
    sigaddset(&wake_signal, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wake_signal, NULL);
    sem_init(&woken, 0, 0);
    CHECK(pthread_create(&thread, NULL, sleep_for_an_hour, NULL) == 0);
    for (struct sleeper *sleeper = sleepers; sleeper < end; sleeper++) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sleeper->ends) == 0);
        CHECK(pthread_create(&sleeper->thread, NULL, sleep_repeatedly, sleeper) == 0);
    }

    for (;;) {
        for (struct sleeper *sleeper = sleepers; sleeper < end; sleeper++)
            CHECK(sem_wait(&woken) == 0);
        if (!wait_for_test())
            return 0;
        /* A traced thread is interrupted even by signals that it ignores: SIGCHLD and SIGWINCH. */
        lose_a_child();
        for (struct sleeper *sleeper = sleepers; sleeper < end; sleeper++) {
            pthread_kill(sleeper->thread, SIGWINCH);
            CHECK(write(sleeper->ends[1], "", 1) == 1);
            if (sleeper->sleep == in_sigtimedwait)
                pthread_kill(sleeper->thread, SIGUSR1);
        }
    }
}

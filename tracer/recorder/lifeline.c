#include "tracer/recorder/lifeline.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/memory.h"
#include "tracer/protocol/send.h"

enum { STACK_SIZE = 128 << 10 };

struct lifeline {
    struct channel *shared;
    int wake_fd;
    pthread_t thread;
    sem_t started;
    bool ending;
    struct robust_list_head head;
    struct robust_list entry;
};

static void *run(void *argument)
{
    struct lifeline *lifeline = argument;
    struct channel *shared = lifeline->shared;
    lifeline->entry.next = &lifeline->head.list;
    lifeline->head = (struct robust_list_head){
        .list.next = &lifeline->entry,
        .futex_offset = (long)((uintptr_t)&shared->owner - (uintptr_t)&lifeline->entry)};
    SHARED_STORE(shared->owner, (uint32_t)gettid());
    syscall(SYS_set_robust_list, &lifeline->head, sizeof lifeline->head);
    uint32_t rung = SHARED_LOAD(shared->doorbell);
    sem_post(&lifeline->started);
    while (!SHARED_LOAD(lifeline->ending)) {
        syscall(SYS_futex, &shared->doorbell, FUTEX_WAIT, rung, NULL);
        rung = SHARED_LOAD(shared->doorbell);
        eventfd_write(lifeline->wake_fd, 1);
    }
    return NULL;
}

struct lifeline *lifeline_start(struct channel *shared, int wake_fd)
{
    struct lifeline *lifeline = xcalloc(1, sizeof *lifeline);
    lifeline->shared = shared;
    lifeline->wake_fd = wake_fd;
    sem_init(&lifeline->started, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    bool started = pthread_create(&lifeline->thread, &attributes, run, lifeline) == 0;
    pthread_attr_destroy(&attributes);
    if (!started) {
        free(lifeline);
        return NULL;
    }
    while (sem_wait(&lifeline->started) != 0) {
    }
    return lifeline;
}

void lifeline_end(struct lifeline *lifeline)
{
    SHARED_STORE(lifeline->ending, true);
    channel_wake(&lifeline->shared->doorbell);
    pthread_join(lifeline->thread, NULL);
    SHARED_STORE(lifeline->shared->owner, CHANNEL_CLOSED);
    free(lifeline);
}

/*
 * A pause: the holder keeps every thread of a process still while a scanner looks at it. Each pause
 * has a socket of its own, which travels over the control socket, and ends when that closes.
 *
 *     scanner                        holder
 *        | ---- MESSAGE_PAUSE -------> |      or MESSAGE_EXITING the other way, at the last moment
 *        | <--- PAUSE_BEGUN ---------- |      of a process
 *        | ---- an order ------------> |  \   any number of times; PAUSE_FAILED in place of
 *        | <--- answers, PAUSE_DONE -- |  /   PAUSE_DONE leaves the pause going on
 *        | ---- PAUSE_END -----------> |
 *        | <--- PAUSE_DONE ----------- |      only now is it certain that nothing ran meanwhile
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "tracer/arch/registers.h"

enum pause_type {
    /* Orders, from the scanner. */
    PAUSE_DESCRIBE,    /* answered by each PAUSE_THREAD and PAUSE_OWN_REGION */
    PAUSE_USERFAULTFD, /* its PAUSE_DONE carries one for the process's memory */
    PAUSE_FORK,        /* its PAUSE_DONE has `child`, which lasts until MESSAGE_END_CHILD */
    PAUSE_END,         /* then_detach; its PAUSE_DONE has `held_ns` */

    /* From the holder. */
    PAUSE_BEGUN,      /* tid: a thread through which /proc shows the memory */
    PAUSE_THREAD,     /* thread */
    PAUSE_OWN_REGION, /* region: memory that alloctrace has mapped */
    PAUSE_DONE,
    PAUSE_FAILED, /* error */
};

struct pause_thread {
    char name[16]; /* only of a thread that has exited, which /proc no longer has */
    pid_t tid;
    struct registers registers;
    uint32_t vector_size;
    uint8_t vectors[REGISTERS_VECTOR_BYTES];
};

struct pause_region {
    uint64_t start, end;
};

struct pause_message {
    enum pause_type type;
    union {
        pid_t tid, child;
        bool then_detach;
        int64_t held_ns;
        struct pause_thread thread;
        struct pause_region region;
        struct error error;
    };
};

/* These fail at `deadline`, on the monotonic clock, or once the other side has closed. */

/* `fd` is a descriptor to pass along, or -1. */
bool pause_send(int socket, const struct pause_message *message, int fd, int64_t deadline);

/* `*fd`, unless `fd` is NULL, receives a descriptor or -1. */
bool pause_receive(int socket, struct pause_message *message, int *fd, int64_t deadline);

/* As pause_receive, but leaves the message to be received. */
bool pause_peek(int socket, struct pause_message *message, int64_t deadline);

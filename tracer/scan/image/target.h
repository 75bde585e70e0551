/* A process that a holder traces, as a scanner sees it: this end of tracer/protocol/pause.h. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

struct image_draft;

struct scan_target {
    pid_t pid;
    int control;      /* the socket to its holder; it is only written to */
    uint32_t process; /* its id there */
    int exit_socket;  /* from a MESSAGE_EXITING, which the one pause takes over; or else -1 */
    bool then_detach; /* the holder has nothing left to do after the image */
    bool is_unfit;    /* set once it turns out that no pause of it will give an image */
    /* If set, called in the pause that the image shows. */
    void (*on_pause)(void *context);
    void *context;
};

struct pause {
    struct scan_target *target;
    int socket;
    pid_t tid; /* a thread through which /proc shows the memory */
    int64_t deadline;
};

/* Returns once every thread stands still. After `patience` the holder lets them run regardless. */
bool target_pause(struct scan_target *target, int64_t patience, struct pause *pause,
                  struct error *error);

/* Replaces the draft's threads and own regions. */
bool target_describe(const struct pause *pause, struct image_draft *draft, struct error *error);

/* Returns a descriptor, or -1. */
int target_open_userfaultfd(const struct pause *pause, struct error *error);

/* Returns the pid of a stopped copy of the process, or 0. It lasts until target_end_child. */
pid_t target_fork(const struct pause *pause, struct error *error);
void target_end_child(const struct scan_target *target);

/* Ends the pause, and sets how long it was. Fails if the holder had ended it already. */
bool target_resume(struct pause *pause, bool then_detach, int64_t *held_ns, struct error *error);

/*
 * A thread through which /proc shows the process, or 0. Of one that is exiting, only the thread
 * that the holder keeps will do: the others look alive until they vanish.
 */
pid_t target_live_thread(const struct scan_target *target);

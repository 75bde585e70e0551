/* What a hooked function does with its arguments. Small enough to be a constant in a stub. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HOOK_LIMIT = 4000 }; /* in one process */

enum hook_role {
    ROLE_ALLOCATOR,
    ROLE_LOADER,      /* the set of libraries may have changed */
    ROLE_THROW,       /* an exception is about to leave the allocator that this thread is in */
    ROLE_PYTHON_CODE, /* Python is about to free the code object in the first argument */
    ROLE_PROTECT, /* a page may become unreadable, which a probe that reads Python's must know */
    ROLE_SIGNAL_CALL, /* no function, but an instruction that calls rt_sigprocmask or rt_sigaction
                       */
    ROLE_CLONE_CALL,  /* no function, but the instruction that loads the number for a clone3 */
};

enum hook_result {
    RESULT_NONE,     /* it only frees */
    RESULT_POINTER,  /* the block, or NULL */
    RESULT_STORED,   /* 0, and the block is in *arg1 */
    RESULT_IN_PLACE, /* the size that the old block has now */
    RESULT_MMAP,
    RESULT_MREMAP,
    RESULT_SBRK,
    RESULT_BRK,
    RESULT_NEW_BREAK, /* where the program break is now, as the bare system call returns it */

    /* These make no block, but do something to the pool of pool_arg; see enum pool_action. */
    RESULT_POOL_RESET,
    RESULT_POOL_DESTROYED,
    RESULT_POOL_DISBANDED,
    RESULT_POOL_CHOSEN,
    RESULT_POOL_HANDLE,     /* another address by which the pool may be named */
    RESULT_MALLCTL,         /* its arguments tell the arena and the action, by name... */
    RESULT_MALLCTL_NUMBERS, /* ...or by number */
};

enum hook_flag {
    HOOK_ALWAYS_FREES = 1,  /* a reallocation that frees the old block even when it fails */
    HOOK_COPIES_STRING = 2, /* size_arg is a string, and count_arg the most to copy of it */
    HOOK_LEAF = 4,          /* it is known never to call another hooked function of its kind */
    HOOK_NARROW = 8,        /* its size arguments have 32 bits, and the rest may be anything */
    HOOK_ARENA_FLAGS = 16,  /* pool_arg is jemalloc's flags, which may name an arena */
    HOOK_IS_SYSCALL = 32,   /* see capture/syscall.h */
    HOOK_IS_LOCAL = 64,     /* its callers may know which registers it leaves alone */
};

enum pool_action {
    POOL_RESET,   /* its blocks are freed */
    POOL_DESTROY, /* likewise, and it is gone */
    POOL_DISBAND, /* it is gone, but its blocks live on */
    POOL_CHOOSE,  /* the thread's calls that name no pool will use this one */
};

/* Arguments count from 1, and 0 is none. */
struct hook {
    uint16_t id;
    uint8_t role : 3, kind : 2;
    uint8_t pool_arg : 3; /* the pool that the block is from */
    uint8_t result, flags;
    uint8_t size_arg, count_arg; /* the size is their product */
    uint8_t free_arg;            /* for kind mmap, a range whose length is the next argument */
};

/* A call that a later one may turn out to be part of. */
struct outer_call {
    uint64_t sp, return_address;
};

/* A thread's last free. No engine sees it return. */
struct last_free {
    struct outer_call call;
    uint64_t address; /* 0 once the thread has allocated, and may have been given it again */
    uint16_t hook;
};

static inline bool hook_allocates(struct hook hook)
{
    return hook.result != RESULT_NONE;
}

/* Such a call is followed to its return like an allocation, but is never sampled. */
static inline bool hook_handles_pools(struct hook hook)
{
    return hook.result >= RESULT_POOL_RESET;
}

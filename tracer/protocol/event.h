/* What both engines tell the recorder. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The tag of an event. Each comment begins with the member of `struct event` that is then valid. */
enum event_op {
    OP_ALLOC, /* call: a new block */
    OP_FREE,  /* call: a block or a range of mappings has ended */
    /*
     * call: a reallocation gives up its old block at its entry, because another thread may be
     * handed that address before it returns. It then ends in one of the next three.
     */
    OP_RESIZE,
    OP_RESIZED,       /* call: it returned this new block */
    OP_RESIZE_FREED,  /* call: it freed the old block, and there is no new one to record */
    OP_RESIZE_FAILED, /* call: it failed, and the old block stays */
    OP_BREAK,         /* call: the program break has moved to `address` */
    OP_IN_POOL,       /* call: the block or handle that was just returned belongs to `pool` */
    OP_POOL,          /* call: `pool_action` is about to be done to `pool` */

    OP_PART,   /* part: three words of a list that is too long for one event */
    OP_FRAMES, /* frames: return addresses of a new stack, in place of those of the walk's last */
    OP_STACK,  /* stack: the rest of them; `flags` is an enum walk_end */

    OP_THREAD_START, /* thread */
    OP_THREAD_END,   /* thread */
    OP_PROBE_FRAME,  /* probe_frame: how to step over the frame that a probe opens */
    OP_PYTHON,       /* python_stack */
};

enum event_flag {
    EVENT_NESTED = 1,        /* a free inside another call, which counts only if it finds a block */
    EVENT_NOT_TEMPORARY = 2, /* the thread has allocated since, though no sample showed it */
    EVENT_VOID = 4,          /* an OP_PYTHON whose list is to be dropped */
};

/* A stack is a hash that the recorder knows, or this. */
enum { STACK_NONE };

enum { EVENT_PART_WORDS = 3, EVENT_FRAMES = 4, EVENT_STACK_FRAMES = 3 };

/* A call of a hooked function. */
struct event_call {
    union {
        uint64_t address;
        uint64_t pool_action;
    };
    union {
        uint64_t size;           /* of a block or range; 0 for the old block of a heap's resize */
        uint64_t sample;         /* for a new block of a sampled kind; see event_sample */
        uint64_t return_address; /* for an OP_FREE of any kind but KIND_MMAP */
        uint64_t old_break;      /* for OP_BREAK; 0 if it is not known */
        uint64_t pool;
    };
    uint64_t ticks;
    uint64_t stack;
};

/* A stack of both kinds of frame. Its Python frames have been sent as a list. */
struct event_python_stack {
    uint64_t hash;   /* which is also the name of the list */
    uint64_t native; /* the C stack, as in event_call.stack */
    uint32_t frame_count;
    uint32_t end; /* an enum walk_end */
};

struct event {
    uint8_t lap; /* of the ring; written last */
    uint8_t op : 5, flags : 3;
    union {
        uint16_t hook;        /* with `call`: the id of the hook */
        uint16_t part_index;  /* with `part`: how many parts of the list came before */
        uint16_t first_frame; /* with `frames`: how many frames lie outside the first of them */
        uint16_t frame_count; /* with `stack`: of the whole stack */
    };
    union {
        uint32_t tid;
        uint32_t walk; /* with `frames` and `stack`: which of the last walks they are from */
    };
    union {
        struct event_call call;
        struct {
            uint64_t words[EVENT_PART_WORDS];
            uint64_t list; /* any number but 0 that the sender has chosen as the list's name */
        } part;
        uint64_t frames[EVENT_FRAMES]; /* outermost first */
        struct {
            uint64_t hash;
            uint64_t innermost[EVENT_STACK_FRAMES]; /* innermost first */
        } stack;
        struct {
            char name[16];
        } thread;
        struct {
            uint64_t return_address;
            uint64_t size;
        } probe_frame;
        struct event_python_stack python_stack;
    };
};

_Static_assert(sizeof(struct event) == 8 + sizeof(struct event_call),
               "copying `call` copies any member");

enum { EVENT_SAMPLE_SIZE_BITS = 56 };

/* A block's size, below the scale of the interval that it was drawn with. */
static inline uint64_t event_sample(uint64_t size, unsigned scale)
{
    uint64_t most = (UINT64_C(1) << EVENT_SAMPLE_SIZE_BITS) - 1;
    return (size < most ? size : most) | (uint64_t)scale << EVENT_SAMPLE_SIZE_BITS;
}

/* Leaves only the size in `call`, and returns the scale. */
static inline uint8_t event_take_scale(struct event_call *call)
{
    uint8_t scale = (uint8_t)(call->sample >> EVENT_SAMPLE_SIZE_BITS);
    call->size = call->sample & ((UINT64_C(1) << EVENT_SAMPLE_SIZE_BITS) - 1);
    return scale;
}

/* Whether the event's `call` is valid. */
static inline bool event_is_call(const struct event *event)
{
    return event->op < OP_PART;
}

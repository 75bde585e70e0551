/* What both engines tell the recorder. Freestanding. */
#pragma once

#include <stdint.h>

enum event_op {
    OP_ALLOC, /* address, size */
    OP_FREE,  /* address; size is the length for kind mmap, or else the return address */
    /*
     * A reallocation gives up its old block (address, size) at its entry, because another thread
     * may be handed that address before it returns. It then ends in one of the next three.
     */
    OP_RESIZE,
    OP_RESIZED,       /* into the block at address, size */
    OP_RESIZE_FREED,  /* with no new block to record */
    OP_RESIZE_FAILED, /* and the old block stays */
    OP_BREAK,         /* the program break is at address; it was at size, if that is not 0 */

    OP_PART,   /* words 3 * hook and on of the list named by stack: address, size and ticks */
    OP_STACK,  /* the list named by stack is its frames: size of them; address is a walk_end */
    OP_UNWIND, /* the list is the registers of a waiting thread; hook is a kind */
    OP_LOADER, /* the thread waits while the recorder looks for new libraries */

    OP_THREAD_START, /* address and size are the 16 bytes of its name */
    OP_THREAD_END,   /* likewise */
    OP_PROBE_FRAME,  /* a frame that returns to address is a probe's, and has size bytes */
};

enum event_flag {
    EVENT_NESTED = 1,        /* a free inside another call, which counts only if it finds a block */
    EVENT_NOT_TEMPORARY = 2, /* the thread has allocated since, though no sample showed it */
    EVENT_VOID = 4,          /* an OP_STACK whose list is to be dropped */
};

/* A stack is a hash of its frames, or one of these. */
enum {
    STACK_NONE,
    STACK_UNWOUND, /* whatever the thread's last OP_UNWIND for this kind found */
    STACK_LEAST_HASH,
};

struct event {
    uint8_t lap; /* of the ring; written last */
    uint8_t op : 4, flags : 4;
    uint16_t hook;
    uint32_t tid;
    uint64_t address, size, ticks, stack;
};

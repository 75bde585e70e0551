/*
 * What the recorder and the engines agree on about a CPython interpreter. Freestanding.
 *
 *   engine, at each allocation                   recorder
 *   --------------------------                   --------
 *   walks the C stack, as always      -------->  keeps it as a draft, which no trace shows
 *   finds the thread's state
 *   for each Python frame:
 *     its code object is in `codes`?  -- no -->  reads its name, file and line table, and
 *     hashes the code's id and offset            publishes an id in `codes`
 *   the pair of stacks is new?        -- yes ->  puts the Python frames in place of the draft's
 *                                                frames of the evaluation loop
 *
 * An engine takes a code object out of `codes` when the interpreter frees it, so that the next one
 * at that address gets an id of its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How frames are grouped by the call of the evaluation loop that runs them. */
enum python_grouping {
    PYTHON_FRAME_PER_CALL, /* each has its own call, and holds an index into its code */
    PYTHON_ENTRY_FLAG,     /* the first frame of a call has a flag */
    PYTHON_ENTRY_FRAME,    /* a call begins with a frame that runs no code */
};

/* Where one version keeps what a walk needs, in bytes from the start of each struct. */
struct python_offsets {
    struct {
        uint16_t finalizing;     /* the state of the thread that is shutting Python down */
        uint16_t interpreters;   /* the newest interpreter; the main one is the next word */
        uint16_t running_thread; /* the state that holds the GIL; 0 from 3.12 on */
    } runtime;
    struct {
        uint16_t interpreter, id, frame;
        bool frame_is_indirect; /* `frame` leads to a struct on the C stack... */
        uint16_t inner_frame;   /* ...which has the frame here */
    } thread;
    struct {
        uint16_t caller, code, instruction, owner, entry_flag;
        uint8_t grouping;   /* an enum python_grouping */
        uint8_t index_unit; /* for PYTHON_FRAME_PER_CALL: the bytes that the index counts in */
    } frame;
    uint16_t code_instructions; /* where a code object's instructions begin, if it holds them */
};

/* Where the C library keeps the values of pthread_setspecific, in blocks of equal size. */
struct python_thread_keys {
    uint16_t blocks;     /* the array of blocks, from the thread pointer */
    uint16_t count;      /* of keys */
    uint8_t block_shift; /* a block has 1 << block_shift keys */
    uint8_t entry_size;  /* the value is the last word of an entry */
};

enum {
    PYTHON_OWNER_GENERATOR = 1,
    PYTHON_OWNER_C_STACK = 3, /* from here up, a frame is an entry frame */

    PYTHON_CODE_ID_BITS = 20,
    PYTHON_CODE_BUCKETS = 1 << 14,
    PYTHON_CODE_WAYS = 4,
    PYTHON_PAGES = 1 << 12,
    PYTHON_WATCHED_POINTERS = 12,
};

/* One Python frame, as it is hashed and sent. */
union python_frame {
    struct {
        int32_t offset;                      /* of its instruction, in bytes; negative before any */
        uint32_t code : PYTHON_CODE_ID_BITS; /* 0 for an entry frame */
        uint32_t ends_call : 1;              /* it is the outermost of its call of the loop */
        uint32_t in_generator : 1;
        uint32_t unused : 10;
    };
    uint64_t word;
};

/* The part of a channel that is about Python. The recorder writes `runtime` last. */
struct python_channel {
    uint64_t runtime; /* the address of _PyRuntime, or 0 while there is no interpreter */
    struct python_offsets offsets;
    struct python_thread_keys keys;
    /* Allocations go unseen while a pointer at one of these addresses is `bypassing_value`. */
    uint64_t watched[PYTHON_WATCHED_POINTERS], bypassing_value;

    /* The engines write these two. */
    uint32_t thread_key;     /* one more than the key that holds thread states; 0 until found */
    uint32_t map_generation; /* changes whenever a page may have stopped being readable */

    /* Each is the address of a code object with its id, or 0. */
    uint64_t codes[PYTHON_CODE_BUCKETS][PYTHON_CODE_WAYS] __attribute__((aligned(128)));
    /* The probe's cache of pages that it has found readable, each with the generation. */
    uint64_t readable_pages[PYTHON_PAGES];
};

static inline uint64_t *python_code_bucket(struct python_channel *python, uint64_t address)
{
    return python->codes[(address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % PYTHON_CODE_BUCKETS];
}

/* An address has 47 bits, and that of an object is a multiple of 8. */
static inline uint64_t python_code_entry(uint64_t address, uint32_t id)
{
    return address / 8 << PYTHON_CODE_ID_BITS | id;
}

/* The id in `entry` if that is the code object at `address`; or else 0. */
static inline uint32_t python_code_id(uint64_t entry, uint64_t address)
{
    uint64_t id = entry ^ python_code_entry(address, 0);
    return id >> PYTHON_CODE_ID_BITS ? 0 : (uint32_t)id;
}

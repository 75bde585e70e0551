/* Reads an interpreter's memory without faulting, and finds a thread's state. Freestanding. */
#pragma once

#include "tracer/capture/readable.h"
#include "tracer/capture/walk.h"

/* One thread's view of its interpreter. */
struct python_reader {
    struct python_channel *python;
    struct stack_window *remote; /* for the holder; NULL in the probe, which reads directly */
    uint64_t thread_pointer;
    uint64_t generation; /* the channel's map_generation, placed above any page number */
    bool trusts;         /* it reads only within a page that python_page_is_known */
};

enum { PYTHON_GENERATION_SHIFT = 35 };

HOT struct python_reader python_reader(struct python_channel *python, struct stack_window *remote,
                                       uint64_t thread_pointer)
{
    uint64_t generation = SHARED_LOAD(python->map_generation);
    return (struct python_reader){python, remote, thread_pointer,
                                  (generation * 2 + 1) << PYTHON_GENERATION_SHIFT, false};
}

/* To be called before any call that may unmap or protect a page. */
HOT void python_distrust_pages(const struct channel_view *view)
{
    if (view->python)
        SHARED_ADD(view->shared->python.map_generation, 1);
}

HOT bool python_is_word_address(uint64_t address)
{
    return !(address & ~(CPU_ADDRESS_LIMIT - 8));
}

HOT bool python_page_is_known(const struct python_reader *reader, uint64_t page)
{
    return SHARED_LOAD(reader->python->readable_pages[page % PYTHON_PAGES]) ==
           (page | reader->generation);
}

SELDOM bool python_try_page(struct python_channel *python, uint64_t page, uint64_t generation)
{
    if (!page_is_readable(page * CPU_PAGE))
        return false;
    SHARED_STORE(python->readable_pages[page % PYTHON_PAGES], page | generation);
    return true;
}

/* Whether all words up to `last_offset` from `address` may be read with no further check. */
HOT bool python_may_trust(const struct python_reader *reader, uint64_t address,
                          uint64_t last_offset)
{
    return !reader->remote && python_is_word_address(address) &&
           address % CPU_PAGE + last_offset <= CPU_PAGE - 8 &&
           python_page_is_known(reader, address / CPU_PAGE);
}

/*
 * No pointer of the interpreter's is trusted. Asking the kernel about each would cost more than all
 * the rest of a walk, so its answers are kept until the process next changes its mappings.
 */
HOT bool python_read(const struct python_reader *reader, uint64_t address, uint64_t *word)
{
    if (reader->remote)
        return stack_read(reader->remote, address, word);
    if (!reader->trusts &&
        (!python_is_word_address(address) ||
         (__builtin_expect(!python_page_is_known(reader, address / CPU_PAGE), 0) &&
          !python_try_page(reader->python, address / CPU_PAGE, reader->generation))))
        return false;
    *word = *(const volatile uint64_t __attribute__((may_alias)) *)address;
    return true;
}

/* The word at `address`, or 0 if it cannot be read. */
HOT uint64_t python_word(const struct python_reader *reader, uint64_t address)
{
    uint64_t word;
    return python_read(reader, address, &word) ? word : 0;
}

/* A field smaller than a word, in the low bits of the result. */
HOT uint64_t python_field(const struct python_reader *reader, uint64_t address)
{
    return python_word(reader, address - address % 8) >> address % 8 * 8;
}

/* As pthread_getspecific. */
HOT uint64_t python_key_value(const struct python_reader *reader, uint32_t key)
{
    const struct python_thread_keys *keys = &reader->python->keys;
    uint64_t block_index = key >> (keys->block_shift & 31);
    uint64_t index = key - (block_index << (keys->block_shift & 31));
    uint64_t block = python_word(reader, reader->thread_pointer + keys->blocks + block_index * 8);
    return block ? python_word(reader, block + (index + 1) * keys->entry_size - 8) : 0;
}

/* Python names a thread by pthread_self, which is its thread pointer. */
HOT bool python_is_own_state(const struct python_reader *reader, uint64_t state)
{
    return state &&
           python_word(reader, state + reader->python->offsets.thread.id) == reader->thread_pointer;
}

/*
 * Python keeps each thread's state under a pthread key, also while the thread has let go of the
 * GIL. No version publishes which key, so it is found by its value, and remembered.
 */
SELDOM uint64_t python_search_keys(const struct python_reader *reader, uint64_t interpreters)
{
    struct python_channel *python = reader->python;
    uint64_t newest = python_word(reader, interpreters);
    uint64_t first = python_word(reader, interpreters + 8);
    for (uint32_t key = 0; newest && key < python->keys.count; key++) {
        uint64_t state = python_key_value(reader, key);
        if (!python_is_own_state(reader, state))
            continue;
        uint64_t interpreter = python_word(reader, state + python->offsets.thread.interpreter);
        if (interpreter == newest || interpreter == first) {
            SHARED_STORE(python->thread_key, key + 1);
            return state;
        }
    }
    return 0;
}

/* The calling thread's PyThreadState, or 0 if it has none that may be walked. */
HOT uint64_t python_thread_state(const struct python_reader *reader, uint64_t runtime)
{
    const struct python_offsets *offsets = &reader->python->offsets;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the channel is never NULL */
    uint64_t interpreters = runtime + offsets->runtime.interpreters;
    uint32_t key = SHARED_LOAD(reader->python->thread_key);
    uint64_t state =
        key ? python_key_value(reader, key - 1) : python_search_keys(reader, interpreters);

    /* Before 3.12 the key keeps a thread's first state, though it enters another interpreter. */
    if (offsets->runtime.running_thread &&
        python_word(reader, interpreters) != python_word(reader, interpreters + 8)) {
        uint64_t running = python_word(reader, runtime + offsets->runtime.running_thread);
        state = python_is_own_state(reader, running) ? running : state;
    }
    /* The thread that shuts Python down frees the states of the others while they run. */
    uint64_t finalizing = python_word(reader, runtime + offsets->runtime.finalizing);
    return (!finalizing || finalizing == state) && python_is_own_state(reader, state) ? state : 0;
}

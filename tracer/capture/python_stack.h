/* Pairs a thread's C stack with its Python frames, under one hash. Freestanding. */
#pragma once

#include "common/kind.h"
#include "tracer/capture/python_walk.h"

/* A thread at a hooked call. */
struct python_caller {
    const struct channel_view *view;
    struct stack_window *remote; /* as in a python_reader */
    uint64_t thread_pointer;
    uint32_t tid;
    enum kind kind;
};

/*
 * Has the recorder mend the allocator's tables if they have been reset. That happens as Python
 * starts, when there are new stacks and new arenas all the time, so only those need to look.
 */
static __attribute__((noinline, unused)) void
python_check_tables(const struct channel_view *view, const struct python_reader *reader)
{
    const struct python_channel *python = reader->python;
    uint64_t bypassing_value =
        SHARED_LOAD(python->runtime) ? SHARED_LOAD(python->bypassing_value) : 0;
    for (int i = 0; bypassing_value && i < PYTHON_WATCHED_POINTERS && python->watched[i]; i++)
        if (python_word(reader, python->watched[i]) == bypassing_value) {
            request_ask(view, REQUEST_PYTHON_TABLES, NULL, 0);
            return;
        }
}

/* Sends the frames from `innermost` on, which gave `hash` together with the stack `native`. */
static __attribute__((noinline, unused)) uint64_t
python_send_stack(const struct python_caller *caller, uint64_t innermost, uint64_t native,
                  uint64_t hash)
{
    const struct channel_view *view = caller->view;
    struct python_reader reader =
        python_reader(&view->shared->python, caller->remote, caller->thread_pointer);
    python_check_tables(view, &reader);
    struct send_list list = {.name = hash};
    uint64_t again = native;
    enum walk_end end = python_walk(view, &reader, innermost, &list, &again);
    struct event event = {.op = OP_PYTHON,
                          .flags = again == hash ? 0 : EVENT_VOID,
                          .tid = caller->tid,
                          .python_stack = {.hash = hash,
                                           .native = native,
                                           .frame_count = (uint32_t)send_list_length(&list),
                                           .end = end}};
    send_list_flush(view, &list);
    if (!send_rare(view, event))
        return STACK_NONE;
    if (again != hash)
        return STACK_NONE;
    channel_remember_stack(view, hash);
    return hash;
}

/*
 * With --python, every value for event_call.stack must pass through here. `native` is the value
 * that it would have otherwise, and the recorder must have been sent that stack.
 */
HOT uint64_t python_stack(const struct python_caller *caller, uint64_t native)
{
    const struct channel_view *view = caller->view;
    struct python_reader reader =
        python_reader(&view->shared->python, caller->remote, caller->thread_pointer);
    uint64_t innermost = python_innermost_frame(&reader), hash = native;
    if (caller->kind == KIND_MMAP)
        python_check_tables(view, &reader);
    python_walk(view, &reader, innermost, NULL, &hash);
    return channel_knows_stack(view, hash) ? hash
                                           : python_send_stack(caller, innermost, native, hash);
}

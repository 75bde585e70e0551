/*
 * Turns a call of a hooked function into events. Both engines use this, so they count alike.
 * Freestanding.
 */
#pragma once

#include <linux/mman.h>

#include "common/kind.h"
#include "tracer/capture/last_walk.h"
#include "tracer/capture/pools.h"
#include "tracer/capture/python_stack.h"
#include "tracer/capture/syscall.h"
#include "tracer/protocol/hook.h"
#include "tracer/protocol/request.h"

/* One thread at one call. */
struct capture {
    const struct channel_view *view;
    const struct cpu_state *cpu; /* as it was at the function's entry */
    struct stack_window *window;
    struct hook hook;
    uint32_t tid;
    uint64_t size; /* from capture_measure, for a call that allocates */
    uint64_t thread_pointer;
};

/* The hash of the thread's stack, which the recorder may not know; or STACK_NONE. */
HOT uint64_t capture_hash_stack(const struct capture *capture)
{
    struct last_walk *walk = last_walk_take(capture->view, capture->tid);
    if (!walk)
        return STACK_NONE;
    uint64_t hash = last_walk_update(capture->view, walk, capture->cpu, capture->window);
    last_walk_release(walk);
    return hash;
}

/*
 * Walks the stack and sends it, unless the recorder knows it. One that lacks a rule is sent only if
 * `even_if_cut`. Returns its hash, or STACK_NONE.
 */
static __attribute__((noinline, unused)) uint64_t capture_send_stack(const struct capture *capture,
                                                                     bool even_if_cut)
{
    const struct channel_view *view = capture->view;
    struct last_walk *walk = last_walk_take(view, capture->tid);
    if (!walk)
        return STACK_NONE;
    uint64_t hash = last_walk_update(view, walk, capture->cpu, capture->window);
    if (walk->end == WALK_NEEDS_RECORDER) {
        /* It is never remembered, so that the recorder is asked again the next time. */
        hash = even_if_cut && last_walk_send(view, walk) ? hash : STACK_NONE;
    } else if (!channel_knows_stack(view, hash)) {
        hash = last_walk_send(view, walk) ? hash : STACK_NONE;
        if (hash != STACK_NONE)
            channel_remember_stack(view, hash);
    }
    last_walk_release(walk);
    return hash;
}

/* A hash that the recorder knows for the thread's C stack, or STACK_NONE. */
static __attribute__((noinline, unused)) uint64_t capture_c_stack(const struct capture *capture)
{
    uint64_t hash = capture_send_stack(capture, false);
    if (hash == STACK_NONE)
        hash = request_ask(capture->view, REQUEST_STACK, capture->cpu, 0);
    return hash == STACK_NONE ? capture_send_stack(capture, true) : hash;
}

/* Makes the value for event_call.stack from that of the C stack. */
static __attribute__((noinline, unused)) uint64_t capture_add_python(const struct capture *capture,
                                                                     uint64_t native)
{
    /* The probe is the only freestanding engine, and the only one that reads memory directly. */
    struct python_caller caller = {capture->view, __STDC_HOSTED__ ? capture->window : NULL,
                                   capture->thread_pointer, capture->tid, capture->hook.kind};
    return python_stack(&caller, native);
}

/* The value for event_call.stack. */
static __attribute__((noinline, unused)) uint64_t capture_stack(const struct capture *capture)
{
    uint64_t hash = capture_c_stack(capture);
    return capture->view->python ? capture_add_python(capture, hash) : hash;
}

static inline bool capture_slot_is_intact(const struct capture *capture, struct outer_call outer)
{
    uint64_t word;
    return capture->cpu->reg[CPU_SP] <= outer.sp && stack_read(capture->window, outer.sp, &word) &&
           word == outer.return_address;
}

/*
 * Whether this call was made on behalf of `outer`. An exception or longjmp may have left `outer`
 * with its return address still on the stack, so the frames between the two decide.
 */
static inline bool capture_is_inside(const struct capture *capture, struct outer_call outer)
{
    if (!capture_slot_is_intact(capture, outer))
        return false;
    struct frame frame;
    if (!walk_begin(capture->cpu, capture->window, &frame))
        return true;
    for (bool asked = false; frame.sp <= outer.sp;) {
        union rule rule = walk_rule(walk_rules(capture->view), frame.pc);
        if (rule.type == RULE_UNKNOWN && !asked) {
            asked = true;
            request_ask(capture->view, REQUEST_RULES, capture->cpu, 0);
            continue;
        }
        if (rule.type == RULE_SIGNAL || rule.type == RULE_OUTERMOST)
            return false;
        if (walk_step(rule, capture->window, &frame) != WALK_GOES_ON)
            return true;
    }
    return frame.sp == outer.sp + CPU_CALL_PUSH;
}

HOT void capture_send(const struct capture *capture, enum event_op op, unsigned flags,
                      uint64_t address, uint64_t size, uint64_t stack)
{
    struct event event = {
        .op = op & 31,
        .flags = flags & 7,
        .hook = capture->hook.id,
        .tid = capture->tid,
        .call = {.address = address, .size = size, .ticks = cpu_ticks(), .stack = stack}};
    if (__builtin_constant_p(op) && op <= OP_FREE)
        send_event(capture->view, event);
    else
        send_rare(capture->view, event);
}

SELDOM uint64_t capture_measure_string(const struct capture *capture)
{
    uint64_t start = cpu_argument(capture->cpu, capture->hook.size_arg), at = start, word;
    uint64_t most =
        capture->hook.count_arg ? cpu_argument(capture->cpu, capture->hook.count_arg) : UINT64_MAX;
    while (at - start < most && stack_read(capture->window, at - at % 8, &word) &&
           ((const char *)&word)[at % 8])
        at++;
    return at - start + 1;
}

/* The size asked for; UINT64_MAX if the product overflows. */
HOT uint64_t capture_measure(const struct capture *capture)
{
    if (__builtin_expect(capture->hook.flags & HOOK_COPIES_STRING, 0))
        return capture_measure_string(capture);
    uint64_t bits = capture->hook.flags & HOOK_NARROW ? UINT32_MAX : UINT64_MAX;
    uint64_t size = cpu_argument(capture->cpu, capture->hook.size_arg) & bits;
    if (capture->hook.count_arg &&
        __builtin_mul_overflow(size, cpu_argument(capture->cpu, capture->hook.count_arg) & bits,
                               &size))
        return UINT64_MAX;
    return size;
}

/* The block that the call gives up, or 0. */
HOT uint64_t capture_old_block(const struct capture *capture)
{
    return capture->hook.free_arg ? cpu_argument(capture->cpu, capture->hook.free_arg) : 0;
}

HOT uint64_t capture_old_size(const struct capture *capture)
{
    return capture->hook.kind == KIND_MMAP ? cpu_argument(capture->cpu, capture->hook.free_arg + 1u)
                                           : 0;
}

static inline bool capture_unmaps_nothing(uint64_t address, uint64_t size)
{
    return address % CPU_PAGE || !size || address > CPU_ADDRESS_LIMIT ||
           size > CPU_ADDRESS_LIMIT - address;
}

/*
 * Whether this free may be part of the last. That one's return was not seen, and if it was reached
 * by a tail call its slot is intact again whenever the same caller runs, so this can be wrong.
 */
HOT bool capture_follows(const struct capture *capture, const struct last_free *last)
{
    return last->hook != capture->hook.id &&
           (last->address == capture_old_block(capture) || capture->hook.kind == KIND_CUSTOM) &&
           last->call.sp - capture->cpu->reg[CPU_SP] < CPU_PAGE &&
           capture_is_inside(capture, last->call);
}

/* At the entry of a call that only frees. */
HOT void capture_free(const struct capture *capture, struct last_free *last, unsigned flags,
                      bool with_stack)
{
    uint64_t address = capture_old_block(capture), size = capture_old_size(capture);
    uint64_t sp = capture->cpu->reg[CPU_SP];
    if (!address || (capture->hook.kind == KIND_MMAP && capture_unmaps_nothing(address, size)))
        return;
    if (capture->hook.kind != KIND_MMAP) {
        bool follows = capture_follows(capture, last);
        if (follows && last->call.sp == sp && last->address == address)
            return; /* as when operator delete jumps to free */
        stack_read(capture->window, sp, &size);
        if (follows && last->call.sp != sp)
            flags |= EVENT_NESTED;
        else
            *last = (struct last_free){{sp, size}, address, capture->hook.id};
    }
    capture_send(capture, OP_FREE, flags, address, size,
                 with_stack ? capture_stack(capture) : STACK_NONE);
}

/* The new block, or 0 if the call failed. `stored` is *arg1, for RESULT_STORED. */
HOT uint64_t capture_new_block(const struct capture *capture, uint64_t result, uint64_t stored)
{
    switch (capture->hook.result) {
    case RESULT_POINTER:
        return result;
    case RESULT_STORED:
        return (uint32_t)result ? 0 : stored;
    case RESULT_IN_PLACE:
        return result >= capture->size ? capture_old_block(capture) : 0;
    case RESULT_BRK:
        return (uint32_t)result ? 0 : cpu_argument(capture->cpu, 1);
    default:
        return result == UINT64_MAX ? 0 : result;
    }
}

SELDOM void capture_mapping(const struct capture *capture, uint64_t block, uint64_t stack)
{
    uint64_t size = capture->size, flags = syscall_mapping_flags(capture->hook, capture->cpu);
    if (capture->hook.result == RESULT_SBRK)
        capture_send(capture, OP_BREAK, 0, block + size, block, stack);
    else if (capture->hook.result == RESULT_BRK || capture->hook.result == RESULT_NEW_BREAK)
        capture_send(capture, OP_BREAK, 0, block, 0, stack);
    else if (flags & MAP_ANONYMOUS)
        capture_send(capture, OP_ALLOC, 0, block, size, stack);
    else if (flags & MAP_FIXED) /* a file now covers whatever was there */
        capture_send(capture, OP_FREE, EVENT_NESTED, block, size, stack);
}

/* At the entry of a call that handles pools. Once it runs, their addresses may be used again. */
SELDOM void capture_pool_change(const struct capture *capture, uint64_t stack)
{
    struct pool_change change = pools_read_change(capture->hook, capture->cpu, capture->window);
    if (change.pool)
        capture_send(capture, OP_POOL, 0, change.action, change.pool, stack);
}

/*
 * At the return of a call that names a pool. A block that is resized in place stays where it was.
 */
SELDOM void capture_pool_member(const struct capture *capture, uint64_t block)
{
    uint64_t pool = pools_argument(capture->hook, capture->cpu);
    if (pool && block != capture_old_block(capture))
        capture_send(capture, OP_IN_POOL, 0, block, pool, STACK_NONE);
}

/* At the entry of an outermost call that allocates. Returns whether it is a reallocation. */
HOT bool capture_enter(const struct capture *capture, unsigned flags, uint64_t stack)
{
    uint64_t old = capture_old_block(capture), size = old ? capture_old_size(capture) : 0;
    if (!old)
        return false;
    /* With this flag the old pages stay mapped. */
    if (capture->hook.result == RESULT_MREMAP &&
        syscall_mapping_flags(capture->hook, capture->cpu) & MREMAP_DONTUNMAP)
        size = 0;
    capture_send(capture, OP_RESIZE, flags, old, size, stack);
    return true;
}

/* Whether a reallocation that returned `block` has freed its old one. */
HOT bool capture_has_freed(const struct capture *capture, uint64_t block)
{
    return block || capture->hook.flags & HOOK_ALWAYS_FREES ||
           (capture->size == 0 && capture->hook.result == RESULT_POINTER);
}

/* At its return. `wanted` is false if sampling passed over the new block. */
HOT void capture_return(const struct capture *capture, uint64_t block, bool resizes, bool wanted,
                        uint64_t stack)
{
    uint64_t size = capture->size;
    if (hook_handles_pools(capture->hook)) {
        if (capture->hook.result == RESULT_POOL_HANDLE)
            capture_pool_member(capture, block);
        return;
    }
    if (resizes) {
        enum event_op op = block && wanted                     ? OP_RESIZED
                           : capture_has_freed(capture, block) ? OP_RESIZE_FREED
                                                               : OP_RESIZE_FAILED;
        capture_send(capture, op, 0, block, size, stack);
    } else if (block && capture->hook.kind == KIND_MMAP) {
        capture_mapping(capture, block, stack);
    } else if (block && wanted) {
        capture_send(capture, OP_ALLOC, 0, block, size, stack);
    }
    if (capture->hook.pool_arg && block && wanted)
        capture_pool_member(capture, block);
}

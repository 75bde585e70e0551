/*
 * Reads which pool a call is about. A pool is any heap or arena whose blocks can be freed all at
 * once. It is known by a number that is not 0: its address, or one more than a jemalloc arena's
 * index. Freestanding.
 */
#pragma once

#include "tracer/capture/walk.h"
#include "tracer/protocol/hook.h"

struct pool_change {
    enum pool_action action;
    uint64_t pool; /* 0 if the call changes none */
};

/* The pool that the hook's pool_arg names; or 0. */
static inline uint64_t pools_argument(struct hook hook, const struct cpu_state *cpu)
{
    enum { MALLOCX_ARENA_SHIFT = 20 };
    uint64_t value = cpu_argument(cpu, hook.pool_arg);
    return hook.flags & HOOK_ARENA_FLAGS ? (uint32_t)value >> MALLOCX_ARENA_SHIFT : value;
}

/* 0 if it cannot be read. */
static inline uint8_t pools_read_byte(struct stack_window *window, uint64_t address)
{
    uint64_t word;
    if (!stack_read(window, address - address % 8, &word))
        return 0;
    return (uint8_t)(word >> address % 8 * 8);
}

/* Moves `*at` past `expected`, if the text there begins with that. */
SELDOM bool pools_skip_text(struct stack_window *window, uint64_t *at, const char *expected)
{
    uint64_t next = *at;
    while (*expected)
        if (pools_read_byte(window, next++) != (uint8_t)*expected++)
            return false;
    *at = next;
    return true;
}

/* For a write to jemalloc's "thread.arena", of the index at `value`; a mere read has none. */
SELDOM struct pool_change pools_choose_arena(struct stack_window *window, uint64_t value)
{
    uint64_t word;
    if (!value || !stack_read(window, value - value % 8, &word))
        return (struct pool_change){0};
    return (struct pool_change){POOL_CHOOSE, (uint32_t)(word >> value % 8 * 8) + UINT64_C(1)};
}

/* mallctl(name, old, old_size, new, new_size) */
SELDOM struct pool_change pools_read_mallctl(const struct cpu_state *cpu,
                                             struct stack_window *window)
{
    uint64_t at = cpu_argument(cpu, 1), index = 0;
    if (pools_skip_text(window, &at, "thread.arena"))
        return pools_choose_arena(window, cpu_argument(cpu, 4));
    if (!pools_skip_text(window, &at, "arena."))
        return (struct pool_change){0};
    for (uint8_t digit; (digit = pools_read_byte(window, at)) >= '0' && digit <= '9'; at++)
        index = index * 10 + digit - '0';
    bool ends = pools_skip_text(window, &at, ".reset") || pools_skip_text(window, &at, ".destroy");
    return (struct pool_change){POOL_RESET, ends ? index + 1 : 0};
}

/* mallctlbymib(numbers, count, old, old_size, new, new_size), which has a number for each word. */
SELDOM struct pool_change pools_read_mallctl_numbers(const struct cpu_state *cpu,
                                                     struct stack_window *window)
{
    enum { THREAD = 4, THREAD_ARENA = 0, ARENA = 8, ARENA_RESET = 3, ARENA_DESTROY = 4 };
    uint64_t numbers[3], count = cpu_argument(cpu, 2);
    for (uint64_t i = 0; i < count; i++)
        if (i == 3 || !stack_read(window, cpu_argument(cpu, 1) + i * 8, &numbers[i]))
            return (struct pool_change){0};
    if (count == 2 && numbers[0] == THREAD && numbers[1] == THREAD_ARENA)
        return pools_choose_arena(window, cpu_argument(cpu, 5));
    bool ends = count == 3 && numbers[0] == ARENA &&
                (numbers[2] == ARENA_RESET || numbers[2] == ARENA_DESTROY);
    return (struct pool_change){POOL_RESET, ends ? numbers[1] + 1 : 0};
}

/* What a call that is at its entry is about to do to a pool. */
SELDOM struct pool_change pools_read_change(struct hook hook, const struct cpu_state *cpu,
                                            struct stack_window *window)
{
    switch (hook.result) {
    case RESULT_POOL_RESET:
        return (struct pool_change){POOL_RESET, pools_argument(hook, cpu)};
    case RESULT_POOL_DESTROYED:
        return (struct pool_change){POOL_DESTROY, pools_argument(hook, cpu)};
    case RESULT_POOL_DISBANDED:
        return (struct pool_change){POOL_DISBAND, pools_argument(hook, cpu)};
    case RESULT_POOL_CHOSEN:
        return (struct pool_change){POOL_CHOOSE, pools_argument(hook, cpu)};
    case RESULT_MALLCTL:
        return pools_read_mallctl(cpu, window);
    case RESULT_MALLCTL_NUMBERS:
        return pools_read_mallctl_numbers(cpu, window);
    default:
        return (struct pool_change){0};
    }
}

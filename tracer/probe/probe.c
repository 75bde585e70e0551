/*
 * Runs inside the target, on its threads, at each hooked call. It has no libc, locks, variables or
 * vector registers, must not fault, and may be interrupted by a signal handler that enters it
 * again.
 */
#include "tracer/protocol/probe.h"

#include "tracer/probe/own_stack.h"
#include "tracer/probe/sampling.h"
#include "tracer/protocol/sampled_set.h"

bool probe_enter(struct probe_frame *frame, const struct probe_site *site, uint64_t leave);
void probe_leave(struct probe_frame *frame, uint64_t result);

HOT struct probe_thread *find_thread(struct probe_state *state)
{
    uint64_t key = cpu_thread_pointer(state->settings.has_thread_pointer_instruction);
    struct probe_thread *thread =
        &state->threads[probe_thread_home(key, state->settings.thread_mask)];
    for (int i = 0; i < PROBE_THREAD_TRIES && thread->key; i++, thread++)
        if (__builtin_expect(thread->key == key, 1))
            return thread;
    return &state->threads[PROBE_FIRST_THREAD];
}

/* With nobody to record for, the stubs are made to pass every call. */
SELDOM void go_idle(const struct probe_site *site, uint64_t sp)
{
    site->state->enabled = false;
    sample_lane(site, sp)->gap = INT64_MAX;
}

SELDOM void report_libraries(const struct capture *capture)
{
    struct channel *shared = capture->view->shared;
    if (!request_ask(capture->view, REQUEST_LIBRARIES, NULL, 0))
        return;
    for (int waited_ms = 0; waited_ms < 2 * channel_patience_ms(shared); waited_ms += SEND_NAP_MS) {
        if (!SHARED_LOAD(shared->installing) || channel_is_closed(shared))
            return;
        send_nap(&shared->installing, 1, SEND_NAP_MS);
    }
}

/* To be called before any call that may unmap or protect a page. */
HOT void distrust_pages(const struct channel_view *view)
{
    SHARED_ADD(view->walks->generation, 1);
    python_distrust_pages(view);
}

SELDOM void on_other_role(const struct capture *capture, const struct probe_site *site,
                          struct probe_thread *thread)
{
    if (capture->hook.role == ROLE_LOADER) {
        distrust_pages(capture->view);
        report_libraries(capture);
    } else if (capture->hook.role == ROLE_PROTECT) {
        distrust_pages(capture->view);
    } else if (capture->hook.role == ROLE_PYTHON_CODE) {
        python_forget_code(&capture->view->shared->python, cpu_argument(capture->cpu, 1));
    } else {
        thread->open[KIND_HEAP].sp = 0;
        uint64_t sp = capture->cpu->reg[CPU_SP];
        sample_lane(site, sp)->last_call = (struct outer_call){0};
        sample_lane(site, sp + SAMPLE_LANE_BYTES)->last_call = (struct outer_call){0};
    }
}

/* A second call at the same place follows one that an exception or longjmp has left. */
HOT bool is_nested(const struct capture *capture, struct probe_thread *thread)
{
    struct outer_call *open = &thread->open[capture->hook.kind];
    if (__builtin_expect(!open->sp, 1))
        return false;
    if (open->sp == capture->cpu->reg[CPU_SP] || !capture_slot_is_intact(capture, *open)) {
        open->sp = 0;
        return false;
    }
    return capture_is_inside(capture, *open);
}

HOT unsigned sampled_free_flags(const struct probe_site *site, const struct probe_thread *thread)
{
    const struct probe_mark *mark = &thread->last_sample[site->hook.kind];
    return mark->sp && sample_gaps_near(site, mark->sp) != mark->gaps ? EVENT_NOT_TEMPORARY : 0;
}

SELDOM uint64_t *claim_shared_place(struct probe_state *state, uint64_t frame)
{
    uint64_t *claim = &state->frames.shared[channel_mix(0, frame) % PROBE_FRAMES];
    for (int i = 0; i < PROBE_FRAME_TRIES; i++, claim++) {
        uint64_t found = 0;
        if (__atomic_compare_exchange_n(claim, &found, frame, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            found == frame)
            return claim;
    }
    SHARED_ADD(state->settings.view.shared->lost, 1);
    return NULL;
}

HOT uint64_t *claim_frame(struct probe_state *state, const struct probe_thread *thread,
                          uint64_t frame)
{
    uint64_t *own = &state->frames.of_thread[thread - state->threads];
    if (__builtin_expect(SHARED_LOAD(*own) != 0 || thread == &state->threads[PROBE_FIRST_THREAD],
                         0))
        return claim_shared_place(state, frame);
    SHARED_STORE(*own, frame);
    return own;
}

/* Makes the frame look, to an unwinder, like one of the function that the landing is in. */
HOT void dress_frame(struct probe_frame *frame, const struct capture *capture)
{
    const struct landing *landing = &frame->site->landing;
    char *end = (char *)frame + landing->frame_size;
#pragma GCC unroll 16
    for (int i = 0; i < CPU_PC; i++)
        if (CPU_CALLEE_SAVED >> i & 1 && landing->saved[i])
            *(uint64_t *)(end + landing->saved[i]) = frame->cpu.reg[i];
    if (capture->hook.kind == KIND_CUSTOM || capture->hook.flags & HOOK_IS_SYSCALL)
        for (size_t i = 0; i < PROBE_STACK_ARGUMENTS; i++)
            stack_read(capture->window, (uintptr_t)end + 8 * i, &frame->stack_arguments[i]);
}

HOT bool begin_call(struct probe_frame *frame, const struct capture *capture,
                    struct probe_thread *thread, bool sampled)
{
    const struct probe_site *site = frame->site;
    struct probe_state *state = site->state;
    struct hook hook = capture->hook;
    uint64_t sp = frame->cpu.reg[CPU_SP], old = capture_old_block(capture);
    struct outer_call call = {.return_address = *(const uint64_t *)sp, .sp = sp};
    const struct sampled_set *set = &capture->view->sampled;
    bool nested = is_nested(capture, thread);
    bool resizes = old && (!sampled || sampled_may_have(set, hook.kind, old));
    unsigned flags = sampled ? sampled_free_flags(site, thread) : 0;
    frame->wanted = true;
    if (sampled) {
        nested = nested || sample_is_nested(site, capture);
        frame->wanted = sample_step(site, capture, call, &frame->scale);
    }
    if (nested || !(frame->wanted || resizes) ||
        !(frame->claim = claim_frame(state, thread, (uintptr_t)frame)))
        return false;

    /* The hash is looked up after the call, by when that memory is in the cache. */
    frame->stack = STACK_NONE;
    if (frame->wanted) {
        frame->stack = capture_hash_stack(capture);
        __builtin_prefetch(channel_known_stacks(capture->view, frame->stack));
    }
    if (sampled && resizes)
        sampled_take(set, hook.kind, old);
    frame->resizes = resizes && capture_enter(capture, flags, STACK_NONE);
    if (hook_handles_pools(hook))
        capture_pool_change(capture, STACK_NONE);
    frame->thread = thread;
    frame->outer = thread->open[hook.kind];
    thread->open[hook.kind] = call;
    thread->last_free[hook.kind].address = 0;
    dress_frame(frame, capture);
    return true;
}

/* When operator delete passes a block on to free, only the first of the two finds it in the set. */
HOT void free_sampled(const struct capture *capture, unsigned flags)
{
    uint64_t address = capture_old_block(capture);
    if (address && sampled_take(&capture->view->sampled, capture->hook.kind, address))
        capture_send(capture, OP_FREE, flags, address, *(const uint64_t *)capture->cpu->reg[CPU_SP],
                     STACK_NONE);
}

HOT bool enter(struct probe_frame *frame, const struct probe_site *site, uint64_t leave,
               struct hook hook, bool sampled)
{
    struct probe_state *state = site->state;
    frame->size = site->landing.frame_size - CPU_CALL_PUSH;
    uint64_t sp = frame->cpu.reg[CPU_SP] = (uintptr_t)frame + frame->size;
    if (__builtin_expect(!state->enabled || channel_is_closed(state->settings.view.shared), 0)) {
        go_idle(site, sp);
        return false;
    }
    if (!syscall_resolve(&hook, &frame->cpu))
        return false;
    struct probe_thread *thread = find_thread(state);
    struct stack_window window = own_stack(thread, sp);
    struct capture capture = {&state->settings.view, &frame->cpu, &window,    hook,
                              thread->tid,           0,           thread->key};
    if (__builtin_expect(hook.role != ROLE_ALLOCATOR, 0)) {
        on_other_role(&capture, site, thread);
        return false;
    }
    if (hook_allocates(hook)) {
        if (hook.kind == KIND_MMAP)
            distrust_pages(capture.view);
        frame->asked_size = capture.size = capture_measure(&capture);
        frame->site = site;
        frame->original = site->original;
        frame->leave = leave;
        return begin_call(frame, &capture, thread, sampled);
    }
    unsigned flags = is_nested(&capture, thread) ? EVENT_NESTED : 0;
    if (sampled) {
        free_sampled(&capture, flags | sampled_free_flags(site, thread));
        return false;
    }
    capture_free(&capture, &thread->last_free[hook.kind], flags, hook.kind == KIND_MMAP);
    /* Only now, since taking its stack may have found the pages readable that it will unmap. */
    if (hook.kind == KIND_MMAP)
        distrust_pages(capture.view);
    return false;
}

static __attribute__((noinline)) uint64_t introduce_stack(struct probe_frame *frame)
{
    const struct probe_site *site = frame->site;
    struct stack_window window = own_stack(frame->thread, frame->cpu.reg[CPU_SP]);
    return capture_c_stack(&(struct capture){&site->state->settings.view, &frame->cpu, &window,
                                             site->hook, frame->thread->tid, 0,
                                             frame->thread->key});
}

HOT void return_sampled(const struct probe_frame *frame, struct capture capture, uint64_t block)
{
    enum kind kind = capture.hook.kind;
    bool is_sample = block && frame->wanted;
    bool keeps_old = frame->resizes && !capture_has_freed(&capture, block);
    if (is_sample) {
        uint64_t sp = frame->cpu.reg[CPU_SP];
        frame->thread->last_sample[kind] =
            (struct probe_mark){sp, sample_gaps_near(frame->site, sp)};
        capture.size = event_sample(capture.size, frame->scale);
    }
    capture_return(&capture, block, frame->resizes, frame->wanted, frame->stack);
    if (is_sample || keeps_old)
        sampled_add(capture.view, kind, is_sample ? block : capture_old_block(&capture));
}

HOT void finish_call(struct probe_frame *frame, uint64_t result, struct hook hook, bool sampled)
{
    const struct probe_site *site = frame->site;
    struct probe_state *state = site->state;
    struct probe_thread *thread = frame->thread;
    thread->open[hook.kind] = frame->outer;
    SHARED_STORE(*frame->claim, 0);
    if (!state->enabled)
        return;
    syscall_resolve(&hook, &frame->cpu);
    const struct capture capture = {&state->settings.view, &frame->cpu,       NULL,       hook,
                                    thread->tid,           frame->asked_size, thread->key};
    bool stored = hook.result == RESULT_STORED && (uint32_t)result == 0;
    uint64_t block = capture_new_block(
        &capture, result, stored ? *(const uint64_t *)cpu_argument(&frame->cpu, 1) : 0);
    if (frame->wanted && __builtin_expect(!channel_knows_stack(capture.view, frame->stack), 0))
        frame->stack = introduce_stack(frame);
    if (frame->wanted && capture.view->python)
        frame->stack = capture_add_python(&capture, frame->stack);
    if (sampled)
        return_sampled(frame, capture, block);
    else
        capture_return(&capture, block, hook.free_arg && frame->resizes, true, frame->stack);
}

/* A longer time than this was mostly spent descheduled, or on something that happens once. */
enum { MOST_COUNTED_TICKS = 100000 };

HOT void count_sampling_time(const struct probe_site *site, uint64_t began)
{
    uint64_t ticks = cpu_ticks() - began;
    SHARED_ADD(site->state->settings.view.shared->sampling_ticks,
               ticks < MOST_COUNTED_TICKS ? ticks : MOST_COUNTED_TICKS);
}

/* The usual calls each get a copy of the code, in which the hook's fields are constants. */

static __attribute__((noinline)) bool enter_any(struct probe_frame *frame,
                                                const struct probe_site *site, uint64_t leave)
{
    uint64_t began = site->sampled ? cpu_ticks() : 0;
    bool lands = enter(frame, site, leave, site->hook, site->sampled);
    if (lands && site->sampled)
        count_sampling_time(site, began);
    return lands;
}

static __attribute__((noinline)) bool enter_malloc(struct probe_frame *frame,
                                                   const struct probe_site *site, uint64_t leave)
{
    return enter(frame, site, leave, probe_like_malloc(site->hook.id, 1), false);
}

static __attribute__((noinline)) bool enter_free(struct probe_frame *frame,
                                                 const struct probe_site *site, uint64_t leave)
{
    return enter(frame, site, leave, probe_like_free(site->hook.id, 1), false);
}

static __attribute__((noinline)) bool
enter_python_malloc(struct probe_frame *frame, const struct probe_site *site, uint64_t leave)
{
    return enter(frame, site, leave, probe_like_malloc(site->hook.id, 2), false);
}

static __attribute__((noinline)) bool
enter_python_free(struct probe_frame *frame, const struct probe_site *site, uint64_t leave)
{
    return enter(frame, site, leave, probe_like_free(site->hook.id, 2), false);
}

bool probe_enter(struct probe_frame *frame, const struct probe_site *site, uint64_t leave)
{
    if (site->shape == SHAPE_MALLOC)
        return enter_malloc(frame, site, leave);
    if (site->shape == SHAPE_FREE)
        return enter_free(frame, site, leave);
    if (site->shape == SHAPE_PYTHON_MALLOC)
        return enter_python_malloc(frame, site, leave);
    if (site->shape == SHAPE_PYTHON_FREE)
        return enter_python_free(frame, site, leave);
    return enter_any(frame, site, leave);
}

static __attribute__((noinline)) void leave_any(struct probe_frame *frame, uint64_t result)
{
    const struct probe_site *site = frame->site;
    uint64_t began = site->sampled ? cpu_ticks() : 0;
    finish_call(frame, result, site->hook, site->sampled);
    if (site->sampled && site->state->enabled)
        count_sampling_time(site, began);
}

void probe_leave(struct probe_frame *frame, uint64_t result)
{
    /* By now the size has been read, so its argument makes no difference. */
    if (frame->site->shape == SHAPE_MALLOC || frame->site->shape == SHAPE_PYTHON_MALLOC)
        finish_call(frame, result, probe_like_malloc(frame->site->hook.id, 1), false);
    else
        leave_any(frame, result);
}

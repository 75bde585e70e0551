/* The fast engine: a jump from each entry to a stub, which calls the probe. */
#include "tracer/holder/engine.h"

#include "common/containers.h"
#include "tracer/arch/stub.h"
#include "tracer/holder/fast/core.h"
#include "tracer/holder/fast/threads.h"
#include "tracer/holder/regions.h"
#include "tracer/holder/signal_frames.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/probe.h"
#include "tracer/protocol/send.h"

struct detour {
    uint64_t address, entry, copy;
    uint64_t stub;
    struct moved_code moved;
    enum { DETOUR_PREPARED, DETOUR_IN_PLACE, DETOUR_UNLOADED } state;
};

struct probes {
    struct core core;
    struct thread_table threads;
    struct landing landing;
    bool landing_told;
    struct detour *detours; /* an stb_ds array, by the hooks' ids */
};

static bool open_space(struct space *space, struct remote *remote, struct channel_memory *memory,
                       struct error *error)
{
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_HELD && !core_may_run(*task, error))
            return false;
    struct core core;
    if (!core_create(space, remote, &core, memory, error))
        return false;
    struct probes *probes = space->engine = xcalloc(1, sizeof *probes);
    probes->core = core;
    /* The probe's own landing has no unwind data, which only exceptions would need. */
    probes->landing =
        (struct landing){.address = core.code + PROBE_CODE_LANDING,
                         .frame_size = (sizeof(struct probe_frame) + CPU_CALL_PUSH + 15) / 16 * 16};
    threads_init(&probes->threads, &core, remote->task);
    return true;
}

static void close_space(struct space *space)
{
    struct probes *probes = space->engine;
    if (!probes)
        return;
    FOR_EACH (task, space->tasks)
        (*task)->engine = NULL;
    threads_destroy(&probes->threads);
    arrfree(probes->detours);
    free(probes);
    space->engine = NULL;
}

static bool land(struct space *space, const struct landing *landing, struct error *error)
{
    struct probes *probes = space->engine;
    struct change change = {.type = CHANGE_LANDING,
                            .address = landing->address,
                            .size = LANDING_SIZE,
                            .way_out = landing->way_out};
    memcpy(change.new, core_landing_code(), LANDING_SIZE);
    probes->landing = *landing;
    probes->landing_told = false;
    return journal_patch(&space->journal, space->memory, change) || FAIL(error, JOURNAL_UNWRITABLE);
}

static bool is_like(struct hook hook, struct hook shape)
{
    hook.flags &= (uint8_t) ~(HOOK_LEAF | HOOK_IS_LOCAL);
    return memcmp(&hook, &shape, sizeof hook) == 0;
}

static enum probe_shape shape_of(struct hook hook)
{
    if (is_like(hook, probe_like_malloc(hook.id, 1)))
        return SHAPE_MALLOC;
    if (is_like(hook, probe_like_free(hook.id, 1)))
        return SHAPE_FREE;
    if (is_like(hook, probe_like_malloc(hook.id, 2)))
        return SHAPE_PYTHON_MALLOC;
    return is_like(hook, probe_like_free(hook.id, 2)) ? SHAPE_PYTHON_FREE : SHAPE_ANY;
}

static struct probe_site site_for(const struct space *space, struct hook hook)
{
    const struct probes *probes = space->engine;
    const struct core *core = &probes->core;
    uint64_t lanes = hook.kind == KIND_CUSTOM ? offsetof(struct probe_state, lanes[1])
                                              : offsetof(struct probe_state, lanes[0]);
    bool sampled = hook.role == ROLE_ALLOCATOR && !hook_handles_pools(hook) &&
                   kind_is_sampled(space->holder->options->sample_bytes, hook.kind);
    return (struct probe_site){.state = (struct probe_state *)core->state,
                               .enter = core->code + PROBE_CODE_ENTER,
                               .lanes = (struct probe_lane *)(core->state + lanes),
                               .filter = core_view(space, core).sampled.filter,
                               .hook = hook,
                               .landing = probes->landing,
                               .shape = sampled ? SHAPE_ANY : shape_of(hook),
                               .sampled = sampled};
}

static struct stub stub_for(struct probe_site site, uint64_t address)
{
    struct hook hook = site.hook;
    /* Only the probe can measure a string. */
    struct stub stub = stub_make(
        &(struct stub_plan){.frame_size = site.landing.frame_size,
                            .keeps_scratch = hook.kind == KIND_CUSTOM || hook.flags & HOOK_IS_LOCAL,
                            .samples = site.sampled && !(hook.flags & HOOK_COPIES_STRING),
                            .free_arg = hook.free_arg,
                            .size_arg = hook_allocates(hook) ? hook.size_arg : 0,
                            .count_arg = hook.count_arg,
                            .narrow = hook.flags & HOOK_NARROW,
                            .leaf = hook.flags & HOOK_LEAF});
    site.original = address + stub.size;
    memcpy(stub.bytes, &site, sizeof site);
    return stub;
}

static bool hook(struct space *space, struct remote *remote, const struct hooked_function *function,
                 struct error *error)
{
    struct probes *probes = space->engine;
    while (arrlen(probes->detours) <= function->hook.id)
        arrput(probes->detours, (struct detour){.state = DETOUR_UNLOADED});
    struct detour *detour = &probes->detours[function->hook.id];
    if (detour->address != function->address &&
        !(detour->stub = regions_take(space, remote, function->address, STUB_SIZE, error)))
        return false;
    struct stub stub = stub_for(site_for(space, function->hook), detour->stub);
    detour->address = function->address;
    detour->entry = detour->stub + stub.entry;
    detour->copy = detour->stub + stub.size;

    uint8_t bytes[CODE_WINDOW];
    size_t size =
        journal_read(&space->journal, space->memory, detour->address, bytes, sizeof bytes);
    if (!code_move(bytes, size, detour->address, CODE_JUMP_SIZE, detour->copy, &detour->moved,
                   error))
        return FAIL(error, "%s; record without --fast", error->message);
    memcpy(stub.bytes + stub.size, detour->moved.bytes, detour->moved.size);
    detour->state = DETOUR_PREPARED;
    return proc_poke(space->memory, detour->stub, stub.bytes, stub.size + detour->moved.size) ||
           FAIL(error, JOURNAL_UNWRITABLE);
}

static void unload(struct space *space, uint64_t start, uint64_t end)
{
    FOR_EACH (detour, ((struct probes *)space->engine)->detours)
        if (detour->address >= start && detour->address < end)
            detour->state = DETOUR_UNLOADED;
}

/* Where to go on from, for a thread that stands inside bytes that are about to be replaced. */
static uint64_t redirected(const struct probes *probes, uint64_t pc)
{
    FOR_EACH (detour, probes->detours) {
        if (detour->state != DETOUR_PREPARED || pc - detour->address - 1 >= CODE_JUMP_SIZE - 1)
            continue;
        for (int i = 0; i < detour->moved.place_count; i++)
            if (detour->address + detour->moved.places[i].original == pc)
                return detour->copy + detour->moved.places[i].copy;
    }
    return pc;
}

static void redirect_task(struct task *task, const struct mapping *maps)
{
    const struct space *space = task->space;
    const struct probes *probes = space->engine;
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return;
    uint64_t pc = redirected(probes, REGISTERS_PC(&registers));
    if (pc != REGISTERS_PC(&registers)) {
        REGISTERS_PC(&registers) = pc;
        registers_set(task->tid, &registers);
    }
    struct signal_frame *frames = signal_frames_find(task, &registers, maps);
    FOR_EACH (frame, frames)
        if ((pc = redirected(probes, frame->pc)) != frame->pc)
            task->trail.possible |= proc_poke(space->memory, frame->pc_at, &pc, sizeof pc);
    arrfree(frames);
}

static void redirect_tasks(struct space *space)
{
    struct probes *probes = space->engine;
    bool needed = false;
    FOR_EACH (detour, probes->detours)
        needed |= detour->state == DETOUR_PREPARED;
    struct mapping *maps = NULL;
    FOR_EACH (task, space->tasks) {
        if ((*task)->state != TASK_HELD)
            continue;
        if (needed)
            redirect_task(*task, maps ? maps : (maps = proc_maps((*task)->tid)));
        /* After an exec, the first thread gets its thread pointer between two plans. */
        threads_enter(&probes->threads, *task);
    }
    proc_maps_free(maps);
}

static bool commit(struct space *space, struct error *error)
{
    struct probes *probes = space->engine;
    if (!probes->landing_told)
        send_rare(&space->view, (struct event){.op = OP_PROBE_FRAME,
                                               .probe_frame.return_address =
                                                   probes->landing.address + LANDING_RETURN,
                                               .probe_frame.size = probes->landing.frame_size});
    probes->landing_told = true;
    redirect_tasks(space);
    FOR_EACH (detour, probes->detours) {
        if (detour->state != DETOUR_PREPARED)
            continue;
        struct change jump = {
            .type = CHANGE_PATCH, .address = detour->address, .size = CODE_JUMP_SIZE};
        code_jump(jump.new, detour->address, detour->entry);
        if (!journal_patch(&space->journal, space->memory, jump))
            return FAIL(error, JOURNAL_UNWRITABLE);
        detour->state = DETOUR_IN_PLACE;
    }
    return true;
}

static void begin_task(struct task *task)
{
    threads_enter(&((struct probes *)task->space->engine)->threads, task);
}

static void end_task(struct task *task)
{
    if (task->engine)
        threads_remove(&((struct probes *)task->space->engine)->threads, task);
}

/* Only the moved start of a function can be left without running. */
static void vacate(struct task *task)
{
    const struct probes *probes = task->space->engine;
    struct registers registers;
    if (!probes || !registers_get(task->tid, &registers))
        return;
    FOR_EACH (detour, probes->detours)
        if (detour->state != DETOUR_UNLOADED &&
            code_leave_copy(&detour->moved, detour->copy, detour->address, &registers))
            registers_set(task->tid, &registers);
}

const struct engine fast_engine = {
    .runs_untraced = true,
    .open = open_space,
    .close = close_space,
    .hook = hook,
    .land = land,
    .unload = unload,
    .commit = commit,
    .begin_task = begin_task,
    .end_task = end_task,
    .vacate = vacate,
};

#include "tracer/holder/removal.h"

#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/signal_frames.h"
#include "tracer/holder/space.h"
#include "tracer/probe/probe.h"
#include "tracer/proc.h"

static bool has_word(const struct space *space, uint64_t address, uint64_t expected)
{
    uint64_t word;
    return proc_peek(space->memory, address, &word, sizeof word) && word == expected;
}

void removal_find_orphans(struct space *space)
{
    struct mapping *maps = proc_maps(space_held_task(space)->tid);
    FOR_EACH (mapping, maps)
        if (mapping->executable && !mapping->inode &&
            has_word(space, mapping->start, PROBE_MAGIC_CORE))
            journal_adopt(&space->journal, space->memory,
                          mapping->start - sizeof(struct probe_state) +
                              offsetof(struct probe_state, log),
                          PROBE_LOG_SIZE);
    proc_maps_free(maps);
    /* Nobody has watched their signals. */
    FOR_EACH (task, space->tasks)
        (*task)->trail.possible = space->journal.changes;
}

/* A child of fork may lack a region that its parent got just afterwards. */
static bool is_there(const struct space *space, const struct change *change)
{
    return change->type == CHANGE_CORE
               ? has_word(space, change->address + sizeof(struct probe_state), PROBE_MAGIC_CORE)
               : change->type == CHANGE_REGION &&
                     has_word(space, change->address, PROBE_MAGIC_NEAR);
}

static bool is_in_our_code(const struct task *task, struct mapping **maps)
{
    struct registers registers;
    /* The child that a parked task waits for may be running untraced, in a probe. */
    if (task->state != TASK_HELD)
        return task->space->holder->engine->runs_untraced && !task->space->holder->options->follow;
    if (!registers_get(task->tid, &registers))
        return false;
    if (task->trail.possible && !*maps)
        *maps = proc_maps(task->tid);
    return journal_owns(&task->space->journal, REGISTERS_PC(&registers)) ||
           signal_frames_need_us(task, &registers, *maps);
}

/* Makes a call that is under way return through the code around its landing, and not through us. */
static bool bypass_probe(const struct space *space, uint64_t frame)
{
    uint64_t address;
    if (!proc_peek(space->memory, frame - CPU_CALL_PUSH, &address, sizeof address))
        return true;
    FOR_EACH (change, space->journal.changes)
        if (change->type == CHANGE_LANDING && address == change->address + LANDING_RETURN)
            return proc_poke(space->memory, frame - CPU_CALL_PUSH, &change->way_out,
                             sizeof address);
    return !journal_owns(&space->journal, address);
}

static bool bypass_probes(const struct space *space, uint64_t state)
{
    enum { COUNT = sizeof(struct probe_frames) / sizeof(uint64_t) };
    AUTO_FREE uint64_t *frames = xcalloc(COUNT, sizeof *frames);
    bool all = proc_peek(space->memory, state + offsetof(struct probe_state, frames), frames,
                         COUNT * sizeof *frames);
    for (size_t i = 0; i < COUNT; i++)
        if (frames[i])
            all &= bypass_probe(space, frames[i]);
    return all;
}

bool removal_run(struct space *space)
{
    struct journal *journal = &space->journal;
    const struct engine *engine = space->holder->engine;
    journal_restore(journal, space->memory, CHANGE_PATCH);
    journal_restore(journal, space->memory, CHANGE_STALE_PATCH);
    FOR_EACH (change, journal->changes)
        if (change->type == CHANGE_CORE && is_there(space, change))
            proc_poke(space->memory, change->address + offsetof(struct probe_state, enabled), "",
                      1);
    if (space->view.shared)
        channel_end_installing(space->view.shared);

    bool idle = true;
    struct mapping *maps = NULL;
    FOR_EACH (task, space->tasks) {
        if (engine->vacate && (*task)->state == TASK_HELD)
            engine->vacate(*task);
        idle = idle && (!journal->changes || !is_in_our_code(*task, &maps));
    }
    proc_maps_free(maps);
    FOR_EACH (change, journal->changes)
        if (idle && change->type == CHANGE_CORE && is_there(space, change))
            idle = bypass_probes(space, change->address);
    if (!idle)
        return false;

    journal_restore(journal, space->memory, CHANGE_LANDING);
    /* The last first, so that the core, which holds the log, outlasts what that lists. */
    struct remote remote = {.task = space_held_task(space)};
    for (ptrdiff_t i = arrlen(journal->changes) - 1; i >= 0; i--)
        if (is_there(space, &journal->changes[i]))
            REMOTE_CALL(&remote, SYS_munmap, journal->changes[i].address, journal->changes[i].size);
    remote_end(&remote);
    journal_clear(journal);
    return true;
}

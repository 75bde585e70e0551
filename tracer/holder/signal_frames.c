#include "tracer/holder/signal_frames.h"

#include <unistd.h>

#include "common/containers.h"

#define MOST_SEARCHED (UINT64_C(16) << 20)

struct signal_frame *signal_frames_find(int memory, uint64_t sp, uint64_t size)
{
    AUTO_FREE uint64_t *words = xrealloc(NULL, size);
    sp -= sp % sizeof *words;
    ssize_t count = pread(memory, words, size, (off_t)sp) / 8;
    struct signal_frame *frames = NULL;
    for (ssize_t i = 0; i + 3 <= count; i++)
        if (registers_is_signal_pc(words + i))
            arrput(frames, ((struct signal_frame){words[i], sp + 8 * (uint64_t)i}));
    return frames;
}

void signal_frames_note(struct task *task, const struct registers *registers)
{
    struct handler_trail *trail = &task->trail;
    uint64_t sp = REGISTERS_SP(registers);
    if (!journal_owns(&task->space->journal, REGISTERS_PC(registers)))
        return;
    trail->possible = true;
    trail->lowest = trail->lowest && trail->lowest < sp ? trail->lowest : sp;
    trail->highest = trail->highest > sp ? trail->highest : sp;
}

bool signal_frames_need_us(const struct task *task, const struct registers *registers,
                           const struct mapping *maps)
{
    const struct handler_trail *trail = &task->trail;
    uint64_t sp = REGISTERS_SP(registers);
    const struct mapping *stack = proc_maps_find(maps, sp);
    if (!trail->possible || !stack)
        return trail->possible;
    /* A handler that switches stacks, to preempt a coroutine, leaves its frame where we cannot
     * look. */
    bool own = strcmp(stack->path, "[stack]") == 0 ||
               (task->tid != task->tgid &&
                proc_maps_find(maps, REGISTERS_THREAD_POINTER(registers)) == stack);
    if (trail->lowest && !(own && trail->lowest >= stack->start && trail->highest < stack->end))
        return true;
    struct signal_frame *frames = signal_frames_find(
        task->space->memory, sp, stack->end - sp < MOST_SEARCHED ? stack->end - sp : MOST_SEARCHED);
    bool found = false;
    FOR_EACH (frame, frames)
        found |= journal_owns(&task->space->journal, frame->pc);
    arrfree(frames);
    return found;
}

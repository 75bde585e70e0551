#include "tracer/holder/signal_frames.h"

#include <unistd.h>

#include "common/containers.h"

/* How deep a handler is looked for. Other stacks may be part of a heap, with no end to be seen. */
#define MOST_OF_OWN_STACK (UINT64_C(64) << 20)
#define MOST_OF_OTHER_STACK (UINT64_C(1) << 20)
enum { MOST_STACKS = 4, CHUNK_WORDS = 8192, FRAME_WORDS = 4 /* the saved sp, pc and two more */ };

_Static_assert(CPU_SIGNAL_SP + 8 == CPU_SIGNAL_PC, "search() counts on it");

struct stretch {
    uint64_t start, end;
};

/* Thread libraries put the thread pointer just above the stack. Any thread may have forked. */
static bool is_own_stack(const struct task *task, const struct registers *registers,
                         const struct mapping *stack)
{
    uint64_t top = REGISTERS_THREAD_POINTER(registers);
    return strcmp(stack->path, "[stack]") == 0 ||
           ((task->tid != task->tgid || task->space->origin == SPACE_FORKED) &&
            top >= stack->start && top < stack->end);
}

static struct stretch stack_above(const struct task *task, const struct registers *registers,
                                  const struct mapping *maps, uint64_t sp)
{
    const struct mapping *stack = proc_maps_find(maps, sp);
    if (!stack)
        return (struct stretch){0};
    uint64_t top = REGISTERS_THREAD_POINTER(registers);
    uint64_t size = (top > sp && top < stack->end ? top : stack->end) - sp;
    uint64_t most = is_own_stack(task, registers, stack) ? MOST_OF_OWN_STACK : MOST_OF_OTHER_STACK;
    return (struct stretch){sp - sp % 8, sp + (size < most ? size : most)};
}

static void search(int memory, struct stretch stack, struct signal_frame **frames)
{
    uint64_t words[CHUNK_WORDS];
    for (uint64_t at = stack.start; at < stack.end; at += 8 * (CHUNK_WORDS - FRAME_WORDS + 1)) {
        uint64_t size = stack.end - at < sizeof words ? stack.end - at : sizeof words;
        ssize_t count = pread(memory, words, size, (off_t)at) / 8;
        for (ssize_t i = 1; i - 1 + FRAME_WORDS <= count; i++)
            if (registers_is_signal_pc(words + i))
                arrput(*frames,
                       ((struct signal_frame){
                           .sp = words[i - 1], .pc = words[i], .pc_at = at + 8 * (uint64_t)i}));
    }
}

struct signal_frame *signal_frames_find(const struct task *task, const struct registers *registers,
                                        const struct mapping *maps)
{
    struct signal_frame *frames = NULL;
    struct stretch stacks[MOST_STACKS] = {
        stack_above(task, registers, maps, REGISTERS_SP(registers))};
    search(task->space->memory, stacks[0], &frames);
    /* A handler on a signal stack may have interrupted one on another stack. */
    for (ptrdiff_t i = 0, count = 1; i < arrlen(frames) && count < MOST_STACKS; i++) {
        bool searched = false;
        for (ptrdiff_t j = 0; j < count; j++)
            searched |= frames[i].sp >= stacks[j].start && frames[i].sp < stacks[j].end;
        if (searched)
            continue;
        stacks[count] = stack_above(task, registers, maps, frames[i].sp);
        search(task->space->memory, stacks[count++], &frames);
    }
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
    const struct mapping *stack = proc_maps_find(maps, REGISTERS_SP(registers));
    if (!trail->possible || !stack)
        return trail->possible;
    /* A handler that switches stacks, to preempt a coroutine, leaves its frame where we cannot
     * look. */
    if (trail->lowest && !(is_own_stack(task, registers, stack) && trail->lowest >= stack->start &&
                           trail->highest < stack->end))
        return true;
    struct signal_frame *frames = signal_frames_find(task, registers, maps);
    bool found = false;
    FOR_EACH (frame, frames)
        found |= journal_owns(&task->space->journal, frame->pc);
    arrfree(frames);
    return found;
}

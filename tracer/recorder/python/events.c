#include "tracer/recorder/python/events.h"

#include "common/containers.h"

void python_events_add_stack(struct process *process, const struct event *event)
{
    const struct event_python_stack *sent = &event->python_stack;
    struct merger *merger = &process->python.merger;
    uint64_t *words = sent_stacks_take_list(&process->sent_stacks, sent->hash);
    struct python_half half = {words, sent->frame_count, (enum walk_end)sent->end};
    if (half.count > arrlenu(words))
        half = (struct python_half){.end = WALK_BROKEN};

    if (!(event->flags & EVENT_VOID)) {
        const struct sent_stack *native = sent_stacks_find(&process->sent_stacks, sent->native);
        uint32_t draft = native ? native->id : 0;
        struct sent_stack *stack = sent_stacks_begin(&process->sent_stacks, sent->hash);
        if (stack)
            stack->id = merger_add(merger, draft, half);
    }
    arrfree(words);
}

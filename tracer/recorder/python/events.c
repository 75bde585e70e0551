#include "tracer/recorder/python/events.h"

#include "common/containers.h"
#include "tracer/recorder/python/redirections.h"

static void add_stack(struct process *process, const struct event *event)
{
    const struct event_python_stack *sent = &event->python_stack;
    struct merger *merger = &process->python.merger;
    uint64_t *words = sent_stacks_take_list(&process->sent_stacks, sent->hash);
    struct python_half half = {words, sent->frame_count, (enum walk_end)sent->end};
    if (half.count > arrlenu(words))
        half = (struct python_half){.end = WALK_BROKEN};

    if (sent->native == STACK_UNWOUND && sent->kind < KIND_COUNT) {
        struct thread *thread = thread_table_get(&process->threads, (pid_t)event->tid);
        thread->unwound[sent->kind] = merger_add(merger, thread->drafts[sent->kind], half);
    } else if (!(event->flags & EVENT_VOID)) {
        const struct sent_stack *native = sent_stacks_find(&process->sent_stacks, sent->native);
        uint32_t draft = native ? native->id : 0;
        struct sent_stack *stack = sent_stacks_begin(&process->sent_stacks, sent->hash);
        if (stack)
            stack->id = merger_add(merger, draft, half);
    }
    arrfree(words);
}

void python_events_handle(struct process *process, const struct event *event, bool waits)
{
    if (event->python_event == PYTHON_EVENT_STACK) {
        add_stack(process, event);
        return;
    }
    if (event->python_event == PYTHON_EVENT_CODE && waits)
        python_publish_code(&process->python, event->python_code.address);
    if (event->python_event == PYTHON_EVENT_TABLES)
        redirections_renew(process->python.redirections, process->modules.memory,
                           &process->python.shared->python);
    receive_done(&process->receiver);
}

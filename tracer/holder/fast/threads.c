#include "tracer/holder/fast/threads.h"

#include "common/containers.h"
#include "tracer/arch/registers.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/probe.h"

static uint64_t entry_address(const struct thread_table *table, const uint64_t *key)
{
    return table->state + offsetof(struct probe_state, threads) +
           (uint64_t)(key - table->keys) * sizeof(struct probe_thread);
}

void threads_init(struct thread_table *table, const struct core *core, const struct task *task)
{
    uint32_t mask = core->budget.thread_mask;
    *table = (struct thread_table){.state = core->state,
                                   .mask = mask,
                                   .keys = xcalloc(probe_thread_count(mask), sizeof *table->keys)};
    struct mapping *maps = proc_maps(task->tid);
    FOR_EACH (mapping, maps)
        if (strcmp(mapping->path, "[stack]") == 0)
            table->stack_end = mapping->end;
    proc_maps_free(maps);
    struct probe_thread first = {
        .tid = (uint32_t)task->space->pid, .low = table->stack_end, .top = table->stack_end};
    proc_poke(task->space->memory, entry_address(table, &table->keys[PROBE_FIRST_THREAD]), &first,
              sizeof first);
}

void threads_destroy(struct thread_table *table)
{
    free(table->keys);
}

/* NULL if there is no room, or another task has this key, as the parent of a vfork has. */
static uint64_t *find_room(struct thread_table *table, uint64_t key)
{
    uint64_t *room = NULL, *entry = &table->keys[probe_thread_home(key, table->mask)];
    for (int i = 0; i < PROBE_THREAD_TRIES; i++, entry++) {
        if (*entry == key)
            return NULL;
        if (*entry <= PROBE_THREAD_GONE && !room)
            room = entry;
    }
    return room;
}

void threads_enter(struct thread_table *table, struct task *task)
{
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return;
    uint64_t key = REGISTERS_THREAD_POINTER(&registers), *own = task->engine;
    if (own && *own == key)
        return;
    threads_remove(table, task);
    if (key <= PROBE_THREAD_GONE || !(own = find_room(table, key)))
        return;
    /* Thread libraries put the thread pointer just above the stack. The probe checks this. */
    uint64_t top = key > REGISTERS_SP(&registers) ? key : table->stack_end;
    top -= top % 8;
    struct probe_thread thread = {.key = key, .tid = (uint32_t)task->tid, .low = top, .top = top};
    proc_poke(task->space->memory, entry_address(table, own), &thread, sizeof thread);
    *own = key;
    task->engine = own;
}

void threads_remove(struct thread_table *table, struct task *task)
{
    uint64_t *own = task->engine;
    if (!own)
        return;
    *own = PROBE_THREAD_GONE;
    proc_poke(task->space->memory, entry_address(table, own), own, sizeof *own);
    task->engine = NULL;
}

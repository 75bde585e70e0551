#include "tracer/recorder/thread_table.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"

struct entry {
    uint64_t key;
    struct thread *thread;
};

static struct entry *entry_of(struct thread_table *threads, pid_t tid)
{
    return hash_get(&threads->by_tid, sizeof(struct entry), (uint32_t)tid + UINT64_C(1));
}

static void write_row(const struct thread_table *threads, const struct thread *thread)
{
    WRITER_PUT(threads->recorder->writer, thread_row, .id = thread->ledger.id,
               .process_id = threads->process, .tid = thread->tid, .name = thread->name);
}

struct thread *thread_table_look_up(struct thread_table *threads, pid_t tid)
{
    struct entry *entry = entry_of(threads, tid);
    if (!entry->thread) {
        entry->thread = xcalloc(1, sizeof *entry->thread);
        entry->thread->ledger.id = ++threads->recorder->thread_count;
        entry->thread->tid = tid;
        threads->count++;
        write_row(threads, entry->thread);
    }
    entry->thread->active = true;
    return threads->recent[(uint32_t)tid % RECENT_THREADS] = entry->thread;
}

void thread_table_set_name(struct thread_table *threads, struct thread *thread, const char name[16])
{
    if (!*name || strncmp(thread->name, name, 16) == 0)
        return;
    snprintf(thread->name, sizeof thread->name, "%.16s", name);
    write_row(threads, thread);
}

void thread_table_remove(struct thread_table *threads, struct thread *thread)
{
    hash_remove(&threads->by_tid, sizeof(struct entry), entry_of(threads, thread->tid));
    threads->recent[(uint32_t)thread->tid % RECENT_THREADS] = NULL;
    free(thread);
}

/* Threads mostly name themselves early, so a name is read at its 1st, 2nd, 4th... active commit. */
void thread_table_refresh_names(struct thread_table *threads, bool all)
{
    uint64_t cursor = 0;
    for (struct entry *entry; (entry = hash_next(&threads->by_tid, sizeof *entry, &cursor));) {
        struct thread *thread = entry->thread;
        bool due = thread->active && __builtin_popcount(++thread->active_commits) == 1;
        thread->active = false;
        char name[16];
        if ((due || all) && proc_thread_name(threads->pid, thread->tid, name))
            thread_table_set_name(threads, thread, name);
    }
    /* Only a lookup marks a thread as active again. */
    memset(threads->recent, 0, sizeof threads->recent);
}

void thread_table_write_all(struct thread_table *threads)
{
    uint64_t cursor = 0;
    for (struct entry *entry; (entry = hash_next(&threads->by_tid, sizeof *entry, &cursor));)
        write_row(threads, entry->thread);
}

void thread_table_destroy(struct thread_table *threads)
{
    uint64_t cursor = 0;
    for (struct entry *entry; (entry = hash_next(&threads->by_tid, sizeof *entry, &cursor));)
        free(entry->thread);
    hash_clear(&threads->by_tid);
}

#include "tracer/holder/space.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/memory.h"
#include "tracer/linux/proc.h"

struct space *space_new(struct holder *holder, pid_t pid, enum origin origin)
{
    struct space *space = xcalloc(1, sizeof *space);
    *space = (struct space){.holder = holder,
                            .pid = pid,
                            .origin = origin,
                            .memory = -1,
                            .exit_status = PROCESS_STATUS_UNKNOWN};
    arrput(holder->spaces, space);
    return space;
}

struct space *space_fork(const struct space *parent, pid_t pid)
{
    struct space *space = space_new(parent->holder, pid, SPACE_FORKED);
    space->parent = parent->id ? parent->id : parent->parent;
    space->filtered = parent->filtered;
    space->syscall_code = parent->syscall_code;
    space->journal = journal_copy(&parent->journal);
    space->wants = parent->holder->options->follow ? WANT_INSTALL : WANT_DETACH;
    return space;
}

void space_free(struct space *space)
{
    journal_clear(&space->journal);
    arrfree(space->tasks);
    free(space);
}

static bool is_awaiting(enum space_state state)
{
    return state == SPACE_AWAITING_FIRST_HOLD || state == SPACE_AWAITING_SLOW_TASK ||
           state == SPACE_AWAITING_EXIT_FROM_OUR_CODE;
}

static bool may_follow(enum space_state old, enum space_state new)
{
    if (new == SPACE_ENDED)
        return old != SPACE_ENDED;
    if (old == SPACE_RUNNING || is_awaiting(old))
        return new == SPACE_HOLDING;
    return old == SPACE_HOLDING || (old == SPACE_LET_GO && new == SPACE_LET_GO);
}

void space_enter(struct space *space, enum space_state state)
{
    assert(may_follow(space->state, state));
    switch (state) {
    case SPACE_RUNNING:
        assert(!space->wants && !space_held_task(space));
        break;
    case SPACE_HOLDING:
        assert(space->wants);
        break;
    case SPACE_AWAITING_FIRST_HOLD:
        assert(space->memory < 0 && !space->journal.changes && !space_held_task(space));
        break;
    case SPACE_AWAITING_SLOW_TASK:
        assert(!space_held_task(space));
        break;
    case SPACE_AWAITING_EXIT_FROM_OUR_CODE:
        assert(space->wants && space->removal_tries && !space_held_task(space));
        break;
    case SPACE_LET_GO:
        assert(space->wants & WANT_DETACH && !space->id && !space_held_task(space));
        break;
    case SPACE_ENDED:
        assert(!arrlen(space->tasks) && !space->id && space->memory < 0);
        break;
    }
    space->state = state;
}

bool space_is_gathering(const struct space *space)
{
    return space->state == SPACE_HOLDING || space->state == SPACE_LET_GO ||
           (space->state == SPACE_RUNNING && space->wants);
}

/* In aligned words, since the next page may not be there. */
static bool write_through(pid_t tid, uint64_t address, const uint8_t *bytes, size_t size)
{
    while (size) {
        uint64_t skip = address % sizeof(long);
        size_t part = size < sizeof(long) - skip ? size : sizeof(long) - skip;
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, tid, address - skip, NULL);
        memcpy((uint8_t *)&word + skip, bytes, part);
        if (errno || ptrace(PTRACE_POKEDATA, tid, address - skip, word) != 0)
            return false;
        address += part;
        bytes += part;
        size -= part;
    }
    return true;
}

bool space_write(const struct space *space, uint64_t address, const void *bytes, size_t size)
{
    if (proc_poke(space->memory, address, bytes, size))
        return true;
    FOR_EACH (task, space->tasks) {
        if (write_through((*task)->tid, address, bytes, size))
            return true;
        if (errno != ESRCH)
            break;
    }
    return false;
}

void space_keep_memory_writable(struct space *space, const struct task *stopped)
{
    if (space->memory < 0 || space->memory_owner)
        return;
    space->memory_owner = stopped->tid;
    AUTO_CLOSE int memory = proc_open(stopped->tid, "mem", O_RDWR);
    /* A task that is still stopped has not been killed, so the file has its memory. */
    if (memory >= 0 && ptrace(PTRACE_GETEVENTMSG, stopped->tid, NULL, &(unsigned long){0}) == 0)
        dup3(memory, space->memory, O_CLOEXEC);
}

static bool has_member(struct task **members, pid_t tgid)
{
    FOR_EACH (member, members)
        if ((*member)->tgid == tgid)
            return true;
    return false;
}

struct task **space_group_members(const struct space *space, bool *complete)
{
    struct task **members = NULL;
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_HELD && !has_member(members, (*task)->tgid))
            arrput(members, *task);
    *complete = true;
    FOR_EACH (task, space->tasks)
        *complete &= has_member(members, (*task)->tgid);
    return members;
}

struct task *space_held_task(const struct space *space)
{
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_HELD)
            return *task;
    return NULL;
}

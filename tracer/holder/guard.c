#include "tracer/holder/guard.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "common/memory.h"
#include "tracer/holder/seccomp.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/holder/wait.h"

#define TRAP SIGNAL_BIT(SIGTRAP)

EMBED_FILE(guard_code, "guard.bin");

bool guard_is_there(const struct space *space, uint64_t guard)
{
    uint64_t magic;
    return proc_peek(space->memory, GUARD_AT(guard, code), &magic, sizeof magic) &&
           magic == GUARD_MAGIC;
}

static struct change change_for(uint64_t guard)
{
    return (struct change){.type = CHANGE_GUARD,
                           .address = guard,
                           .size = cpu_page_up(sizeof(struct guard)),
                           .owner = GUARD_AT(guard, log)};
}

uint64_t guard_map(struct space *space, struct remote *remote, struct error *error)
{
    enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
    uint64_t size = change_for(0).size;
    assert(guard_code_end - guard_code <= GUARD_CODE_SIZE);
    remote_undo_next(remote, SYS_munmap);
    long result =
        REMOTE_CALL(remote, SYS_mmap, 0, size, PROT_READ | PROT_EXEC, ANONYMOUS, UINT64_MAX, 0);
    if (remote_failed(result)) {
        remote_explain(remote, "map memory for code", result, error);
        return 0;
    }
    uint64_t guard = (uint64_t)result;
    result = REMOTE_CALL(remote, SYS_mmap, guard, CPU_PAGE, PROT_READ | PROT_WRITE,
                         ANONYMOUS | MAP_FIXED, UINT64_MAX, 0);
    bool ok = !remote_failed(result) &&
              space_write(space, GUARD_AT(guard, code), guard_code,
                          (size_t)(guard_code_end - guard_code)) &&
              space_write(space, GUARD_AT(guard, code), &(uint64_t){GUARD_MAGIC}, sizeof(uint64_t));
    if (!ok) {
        remote_undo_now(remote);
        remote_explain(remote, "map memory for code", remote_failed(result) ? result : -EIO, error);
        return 0;
    }
    remote_keep(remote);
    arrput(space->journal.changes, change_for(guard));
    space->journal.log = GUARD_AT(guard, log);
    space->journal.log_room = GUARD_LOG_SIZE / sizeof(struct change);
    space->journal.logs_only_regions = true;
    return guard;
}

static long read_action(struct remote *remote, uint64_t guard, int signal,
                        struct signal_action *action)
{
    uint64_t scratch = GUARD_AT(guard, data.scratch);
    long result =
        REMOTE_CALL(remote, SYS_rt_sigaction, (uint64_t)signal, 0, scratch, sizeof action->mask);
    return result || proc_peek(remote->task->space->memory, scratch, action, sizeof *action)
               ? result
               : -EIO;
}

static long write_action(struct remote *remote, int signal, struct signal_action action)
{
    uint64_t address = remote_put(remote, &action, sizeof action);
    return address ? REMOTE_CALL(remote, SYS_rt_sigaction, (uint64_t)signal, address, 0,
                                 sizeof action.mask)
                   : -EIO;
}

static bool is_handler(uint64_t guard, const struct signal_action *action)
{
    return action->handler == GUARD_AT(guard, code) + GUARD_ENTRY;
}

static bool read_signals(const struct space *space, uint64_t guard, struct program_signals *program)
{
    return proc_peek(space->memory, GUARD_AT(guard, data.program), program, sizeof *program);
}

void guard_note_signals(const struct task *task, uint64_t guard,
                        const struct program_signals *program)
{
    /* A child of vfork has actions of its own, which last only until its exec. */
    if (task->tgid == task->space->pid)
        space_write(task->space, GUARD_AT(guard, data.program), program, sizeof *program);
}

void guard_note_watch(struct space *space, uint64_t guard)
{
    space_write(space, GUARD_AT(guard, data.has_watched), &(bool){true}, sizeof(bool));
}

bool guard_set_action(struct remote *remote, uint64_t guard, const struct program_signals *program)
{
    bool ok = write_action(remote, SIGTRAP, guard_action(program->trap, guard)) == 0;
    guard_note_signals(remote->task, guard, program);
    return ok;
}

bool guard_install(struct remote *remote, uint64_t guard, struct program_signals *program,
                   struct error *error)
{
    struct space *space = remote->task->space;
    *program = (struct program_signals){0};
    long result = read_action(remote, guard, SIGTRAP, &program->trap);
    /* An earlier guard stays while a stopped thread is inside it. */
    struct signal_action told = program->trap;
    FOR_EACH (change, space->journal.changes)
        if (change->type == CHANGE_GUARD && is_handler(change->address, &told) &&
            read_signals(space, change->address, program))
            program->trap = guard_program_action(program->trap, told);
    guard_note_signals(remote->task, guard, program);
    result = result ? result : write_action(remote, SIGTRAP, guard_action(program->trap, guard));

    struct proc_status status = {0};
    proc_status(remote->task->tid, &status);
    for (int signal = 1; signal < NSIG && !result; signal++) {
        struct signal_action action;
        if (signal == SIGTRAP || !(status.caught & SIGNAL_BIT(signal)) ||
            (result = read_action(remote, guard, signal, &action)) || !(action.mask & TRAP))
            continue;
        program->blocking_trap |= SIGNAL_BIT(signal);
        guard_note_signals(remote->task, guard, program);
        action.mask &= ~TRAP;
        result = write_action(remote, signal, action);
    }
    return !result || remote_explain(remote, "set a handler for SIGTRAP", result, error);
}

static bool may_heal(const struct task *task)
{
    static const struct seccomp_data calls[] = {
        {.nr = SYS_gettid},
        {.nr = SYS_nanosleep},
        {.nr = SYS_newfstatat, .args = {(uint64_t)AT_FDCWD}},
        {.nr = SYS_rt_sigaction, .args = {SIGTRAP}},
        {.nr = SYS_rt_sigprocmask},
        {.nr = SYS_process_vm_readv},
        {.nr = SYS_openat, .args = {(uint64_t)AT_FDCWD, 0, O_RDWR | O_CLOEXEC}},
        {.nr = SYS_pwrite64, .args = {UINT64_MAX}},
        {.nr = SYS_close, .args = {UINT64_MAX}},
        {.nr = SYS_mprotect, .args = {0, 0, PROT_READ | PROT_WRITE | PROT_EXEC}},
        {.nr = SYS_mprotect, .args = {0, 0, PROT_READ | PROT_EXEC}},
    };
    struct proc_status status;
    return task->state != TASK_HELD || !proc_status(task->tid, &status) || !status.seccomp_mode ||
           seccomp_judge_optional(task->tid, calls, COUNT_OF(calls)) == VERDICT_ALLOWED;
}

/* A filter that is ours too has let the holder be forked. */
bool guard_may_use_clone(const struct task *task)
{
    struct seccomp_data call = {.nr = SYS_clone, .args = {CLONE_VM | CLONE_VFORK | SIGCHLD}};
    struct proc_status status;
    return proc_status(task->tid, &status) &&
           (!seccomp_is_foreign(&status) || seccomp_judge(task->tid, &call, 1) == VERDICT_ALLOWED);
}

void guard_decide_healing(struct space *space, uint64_t guard)
{
    /* Reading the status of every thread would lengthen the hold, and few differ from the first. */
    enum { MOST_ASKED = 16 };
    bool allowed = true;
    for (ptrdiff_t i = 0; i < arrlen(space->tasks) && i < MOST_ASKED && allowed; i++)
        allowed = may_heal(space->tasks[i]);
    space_write(space, GUARD_AT(guard, data.may_heal), &allowed, sizeof allowed);
    bool may_clone = space_held_task(space) && guard_may_use_clone(space_held_task(space));
    space_write(space, GUARD_AT(guard, data.may_clone), &may_clone, sizeof may_clone);
}

static bool is_breakpoint(const struct space *space, uint64_t address)
{
    FOR_EACH (change, space->journal.changes)
        if (change->address == address && change->size == 1)
            return true;
    return false;
}

/* A thread may have run an int3 just before our hold, and have yet to take its signal. */
static void cancel_pending_trap(struct task *task)
{
    siginfo_t info;
    struct registers registers;
    struct stop stop;
    if (!task_find_pending(task, SIGTRAP, false, &info) || !registers_get(task->tid, &registers))
        return;
    if (info.si_code == SI_KERNEL &&
        is_breakpoint(task->space, REGISTERS_PC(&registers) - CPU_TRAP_ADVANCE))
        REGISTERS_PC(&registers) -= CPU_TRAP_ADVANCE;
    else if (info.si_code != TRAP_HWBKPT)
        return;
    /* The kernel delivers the signal of a trap before any other, and before the thread runs. */
    if (registers_set(task->tid, &registers) && ptrace(PTRACE_CONT, task->tid, NULL, NULL) == 0 &&
        wait_for_task(task, &stop))
        task_stop_again(task, 0);
}

static void adopt_traps(struct space *space, uint64_t guard)
{
    struct guard_trap trap;
    for (size_t i = 0; i < GUARD_TRAPS; i++) {
        uint64_t at = GUARD_AT(guard, traps) + i * sizeof trap;
        if (!proc_peek(space->memory, at, &trap, sizeof trap) || !trap.address)
            return;
        /* The guard may have healed long ago, and other code may be at that address by now. */
        struct change change = {
            .type = CHANGE_STALE_PATCH, .address = trap.address, .size = 1, .new = {CPU_TRAP}};
        memcpy(change.old, trap.old, sizeof change.old);
        if (trap.copy)
            arrput(space->journal.changes, change);
    }
}

bool guard_adopt(struct space *space, const struct mapping *mapping)
{
    uint64_t guard = mapping->start - offsetof(struct guard, code);
    if (!mapping->executable || mapping->inode || mapping->writable ||
        mapping->end - guard < sizeof(struct guard) || !guard_is_there(space, guard))
        return false;
    arrput(space->journal.changes, change_for(guard));
    journal_adopt(&space->journal, space->memory, GUARD_AT(guard, log), GUARD_LOG_SIZE);
    adopt_traps(space, guard);
    FOR_EACH (task, space->tasks) {
        if ((*task)->state != TASK_HELD)
            continue;
        cancel_pending_trap(*task);
        registers_watch((*task)->tid, 0);
        (*task)->trap_was_unblocked = true;
    }
    return true;
}

void guard_retire(struct space *space, uint64_t guard)
{
    space_write(space, GUARD_AT(guard, data.may_heal), &(bool){false}, sizeof(bool));
    /* Which threads had blocked SIGTRAP died with that holder, but few block all other signals. */
    FOR_EACH (task, space->tasks) {
        uint64_t mask;
        if ((*task)->trap_was_unblocked && task_get_mask(*task, &mask) &&
            (mask & OTHER_SIGNALS) == OTHER_SIGNALS)
            task_set_mask(*task, mask | TRAP);
        (*task)->trap_was_unblocked = false;
    }
}

/* Once healed, the program sets its actions unseen, so each is changed only if it is still ours. */
static bool uninstall_from_group(struct remote *remote, uint64_t guard,
                                 const struct program_signals *program)
{
    struct signal_action action;
    for (int signal = 1; signal < NSIG; signal++) {
        if (!(program->blocking_trap & SIGNAL_BIT(signal)) ||
            read_action(remote, guard, signal, &action) != 0)
            continue;
        action.mask |= TRAP;
        if (action.handler > HANDLER_IGNORE)
            write_action(remote, signal, action);
    }
    return read_action(remote, guard, SIGTRAP, &action) == 0 &&
           (!is_handler(guard, &action) ||
            write_action(remote, SIGTRAP, guard_program_action(program->trap, action)) == 0);
}

bool guard_uninstall(struct remote *remote, uint64_t guard)
{
    struct space *space = remote->task->space;
    struct program_signals program;
    bool ok = read_signals(space, guard, &program);
    bool all_groups_held;
    struct task **members = space_group_members(space, &all_groups_held);
    FOR_EACH (member, members) {
        if ((*member)->tgid != remote->task->tgid) {
            remote_end(remote);
            remote->task = *member;
        }
        ok = ok && uninstall_from_group(remote, guard, &program);
    }
    arrfree(members);
    return ok && all_groups_held;
}

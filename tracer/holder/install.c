#include "tracer/holder/install.h"

#include <signal.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "tracer/holder/attach.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/remote.h"
#include "tracer/holder/space.h"
#include "tracer/holder/task.h"
#include "tracer/holder/unpack.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/send.h"

static void refuse(struct space *space, const struct error *reason)
{
    struct holder *holder = space->holder;
    struct message note = {.type = MESSAGE_NOTE, .process = space->id};
    space->wants |= WANT_DETACH;
    if (holder->detaching)
        return;
    if (holder->attached || space->parent) {
        error_set(&note.text, "process %d is %s recorded: %s", space->pid,
                  space->id ? "no longer" : "not", reason->message);
        messages_send(holder, &note, NULL);
        return;
    }
    if (holder->command)
        error_set(&note.text, "cannot record %s: %s", holder->options->command[0], reason->message);
    else
        error_set(&note.text, "cannot attach to %d: %s", space->pid, reason->message);
    messages_fail(holder, &note.text, 0);
    if (holder->command)
        kill(holder->command, SIGKILL);
}

void install_check_attached(struct holder *holder)
{
    if (holder->attached || holder->detaching || !holder->process_count)
        return;
    FOR_EACH (space, holder->spaces)
        if ((*space)->initial)
            return;
    struct message message = {.type = MESSAGE_ATTACHED, .held_ns = holder->longest_hold};
    holder->longest_hold = 0;
    /* A command must not run if its trace cannot be created. */
    if (messages_send(holder, &message, NULL) && holder->command &&
        !messages_await(holder, CHANNEL_LONG_PATIENCE_MS, &message) && holder->control >= 0 &&
        !holder->why)
        kill(holder->command, SIGKILL);
    holder->attached = true;
}

/* A jump that is written here stays for good, since the target may keep a copy of its address. */
static bool redirect(struct space *space, const struct redirection *redirection)
{
    uint8_t jump[CODE_JUMP_SIZE];
    code_jump(jump, redirection->alias, redirection->function);
    if (redirection->needs_jump && !proc_poke(space->memory, redirection->alias, jump, sizeof jump))
        return false;
    uint64_t now;
    struct change change = {
        .type = CHANGE_PATCH, .address = redirection->pointer, .size = sizeof now};
    memcpy(change.old, &redirection->function, sizeof now);
    memcpy(change.new, &redirection->alias, sizeof now);
    return journal_add(&space->journal, space->memory, change) &&
           proc_peek(space->memory, change.address, &now, sizeof now) &&
           (now != redirection->function ||
            proc_poke(space->memory, change.address, change.new, sizeof now));
}

static bool apply(struct space *space, struct remote *remote, const struct message *change,
                  struct error *error)
{
    const struct engine *engine = space->holder->engine;
    if (change->type == MESSAGE_REFUSAL || change->type == MESSAGE_UNPACK)
        return FAIL(error, "%s", change->text.message);
    if (change->type == MESSAGE_LANDING)
        return engine->land(space, &change->landing, error);
    if (change->type == MESSAGE_REDIRECTION)
        return redirect(space, &change->redirection) || FAIL(error, "its memory cannot be written");
    if (change->type == MESSAGE_UNLOADED) {
        journal_unload(&space->journal, change->unloaded.start, change->unloaded.end);
        engine->unload(space, change->unloaded.start, change->unloaded.end);
    }
    return change->type != MESSAGE_HOOK || engine->hook(space, remote, &change->function, error) ||
           FAIL(error, "%.200s cannot be hooked: %s", change->text.message, error->message);
}

/* Returns whether the command has mapped more code, for which another plan is on its way. */
static bool unpack_further(struct unpacker *unpacker, struct remote *remote)
{
    struct space *space = unpacker->task->space;
    remote_end(remote);
    *remote = (struct remote){.task = unpacker->task};
    return unpack_run(unpacker) &&
           messages_send(space->holder,
                         &(struct message){.type = MESSAGE_SCAN, .process = space->id}, NULL);
}

/* Reads the whole plan even after a failure, so that the next answer is not taken from it. */
static void follow_plan(struct space *space, struct remote *remote)
{
    struct holder *holder = space->holder;
    struct message change;
    struct error error = {""};
    struct unpacker unpacker = {.task = remote->task};
    bool ok = true;
    do {
        if (!messages_await(holder, channel_patience_ms(space->view.shared), &change)) {
            ok = false;
            break;
        }
        if (change.type == MESSAGE_UNPACK && ok && unpack_further(&unpacker, remote))
            continue;
        ok = ok && apply(space, remote, &change, &error);
    } while (change.type != MESSAGE_PLAN_END && change.type != MESSAGE_REFUSAL &&
             (ok || change.type != MESSAGE_UNPACK));
    remote_end(remote);
    if (!ok || change.has_allocators)
        SHARED_STORE(space->view.shared->long_timeout, 0);
    if (!ok || !holder->engine->commit(space, &error)) {
        refuse(space, &error);
    } else if (change.has_allocators && space->initial) {
        space->initial = false;
        if (holder->command)
            install_check_attached(holder);
        else if (holder->options->follow)
            attach_children(space);
    }
}

/* glibc's loader turns it on after its last word to debuggers, and only if it is asked to. */
static bool will_have_shadow_stack(const struct task *task)
{
    if (task->space->origin != SPACE_EXECUTED)
        return false;
    AUTO_FREE char *environment = proc_environment(task->tid);
    const char *features = environment ? strstr(environment, "glibc.cpu.hwcaps=") : NULL;
    const char *name = features ? memmem(features, strcspn(features, ": "), "SHSTK", 5) : NULL;
    return name && name[-1] != '-';
}

static bool is_supported(const struct task *task, struct error *error)
{
    struct registers registers;
    struct proc_status status;
    if (!registers_get(task->tid, &registers) || !proc_status(task->tid, &status))
        return FAIL(error, "it ended meanwhile");
    if (!registers_are_64_bit(&registers))
        return FAIL(error, "it is a 32-bit process, and only 64-bit ones can be recorded");
    if (status.shadow_stack || will_have_shadow_stack(task))
        return FAIL(error, "it runs with a shadow stack, which our code would violate; start it "
                           "with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK");
    FOR_EACH (other, task->space->tasks)
        if ((*other)->state == TASK_HELD && !remote_may_call(*other, error))
            return false;
    return task->space->memory >= 0 ||
           FAIL(error, "its memory cannot be opened, as when it has gained privileges; run "
                       "alloctrace with sudo");
}

void install_first(struct space *space)
{
    struct holder *holder = space->holder;
    struct remote remote = {.task = space_held_task(space)};
    struct error error;
    struct channel_memory channel = {.fd = -1};
    bool ok =
        is_supported(remote.task, &error) && holder->engine->open(space, &remote, &channel, &error);
    AUTO_CLOSE int fd = channel.fd;
    long program_break = ok ? REMOTE_CALL(&remote, SYS_brk, 0) : 0;
    if (!ok || remote_failed(program_break)) {
        if (ok)
            remote_explain(&remote, "find its program break", program_break, &error);
        remote_end(&remote);
        refuse(space, &error);
        return;
    }
    space->id = ++holder->process_count;
    SHARED_STORE(space->view.shared->long_timeout,
                 space->origin == SPACE_EXECUTED && !(holder->attached && holder->options->follow));
    struct message message = {.type = MESSAGE_PROCESS,
                              .process = space->id,
                              .start = {.pid = space->pid,
                                        .parent = space->parent,
                                        .channel = channel,
                                        .after_exec = space->origin == SPACE_EXECUTED,
                                        .program_break = (uint64_t)program_break}};
    messages_send(holder, &message, (int[]){space->memory, fd});
    follow_plan(space, &remote);
    FOR_EACH (task, space->tasks)
        if ((*task)->state == TASK_HELD)
            task_announce(*task);
}

void install_again(struct task *task, bool by_loader)
{
    struct space *space = task->space;
    struct message scan = {.type = MESSAGE_SCAN, .process = space->id, .by_loader = by_loader};
    if (!space->holder->detaching && !(space->wants & WANT_DETACH) &&
        messages_send(space->holder, &scan, NULL))
        follow_plan(space, &(struct remote){.task = task});
    channel_end_installing(space->view.shared);
}

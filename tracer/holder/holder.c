#include "tracer/holder/holder.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "tracer/holder/attach.h"
#include "tracer/holder/audit.h"
#include "tracer/holder/engine.h"
#include "tracer/holder/hold.h"
#include "tracer/holder/install.h"
#include "tracer/holder/launch.h"
#include "tracer/holder/messages.h"
#include "tracer/holder/pause.h"
#include "tracer/holder/space.h"
#include "tracer/holder/stops.h"
#include "tracer/holder/ticks.h"
#include "tracer/holder/wait.h"
#include "tracer/linux/self.h"

#define QUICK_TICK (250 * MICROSECOND)
#define QUIET_BEFORE_REST (3 * SECOND)
#define ENDED_SPACE_KEPT (2 * SECOND)

static void report_stopped_time(struct holder *holder)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    struct message message = {.type = MESSAGE_STOPPED_TIME,
                              .stopped_ns = used.tv_sec * SECOND + used.tv_nsec};
    if (engine_traits(holder->options)->stops_threads && holder->attached)
        control_offer(holder->control, &message);
}

static void tick(struct holder *holder)
{
    int64_t now = clock_now();
    messages_poll(holder);
    if (ticks_told_to_end())
        messages_give_up(holder, "the holder was told to end");
    FOR_EACH (space, holder->spaces) {
        if ((*space)->view.shared && SHARED_LOAD((*space)->view.shared->stalled) == STALL_FINAL)
            messages_give_up(holder, messages_recorder_stuck);
        hold_check_patience(*space, now);
        audit_check(*space, now);
        if (holder->engine->check && (*space)->state == SPACE_RUNNING)
            holder->engine->check(*space, now);
    }
    stops_adopt_strays(holder, now);
    while (arrlen(holder->ended) && now - holder->ended[0]->ended_at > ENDED_SPACE_KEPT) {
        space_free(holder->ended[0]);
        arrdel(holder->ended, 0);
    }
    if (!holder->detached)
        report_stopped_time(holder);
}

static void advance_spaces(struct holder *holder)
{
    bool was_detaching = holder->detaching, retrying = false;
    for (ptrdiff_t i = 0; i < arrlen(holder->spaces); i++) {
        struct space *space = holder->spaces[i];
        if (hold_advance(space)) {
            retrying |= hold_needs_timer(space);
            continue;
        }
        arrdel(holder->spaces, (size_t)i);
        arrput(holder->ended, space);
        i--;
    }
    /* An order may have come in while a later space was being served. */
    if (retrying || holder->detaching != was_detaching)
        ticks_hasten(QUICK_TICK);
}

/* A child whose parent was killed as it forked is ours, though we may not have heard of it yet. */
static bool expects_stray(struct holder *holder)
{
    siginfo_t info;
    if (!holder->alone_since)
        holder->alone_since = clock_now();
    return clock_now() - holder->alone_since < SECOND &&
           waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | (int)__WCLONE) == 0;
}

/*
 * Tasks may remain that cannot stop now. Their memory has nothing of ours in it, so they are let go
 * when they do stop, or when we exit.
 */
static bool has_let_all_go(struct holder *holder)
{
    size_t harmless = 0;
    FOR_EACH (each, holder->spaces) {
        const struct space *space = *each;
        /* Its tasks may never stop. What is left of ours in it is harmless without a holder. */
        if (holder->detaching && space->frozen && space->state != SPACE_HOLDING) {
            harmless += arrlenu(space->tasks);
            continue;
        }
        bool never_held = holder->detaching && space->state == SPACE_AWAITING_FIRST_HOLD;
        if (space->state != SPACE_LET_GO && !never_held)
            return false;
        FOR_EACH (task, space->tasks)
            harmless += never_held || (*task)->state == TASK_PARKED;
    }
    return harmless == hmlenu(holder->tasks) && holder->next_stop == arrlenu(holder->stops) &&
           (harmless || !expects_stray(holder));
}

static void report_detached(struct holder *holder)
{
    struct message message = {.type = MESSAGE_DETACHED, .held_ns = holder->longest_hold};
    if (!holder->attached && !holder->detaching && holder->options->pid) {
        error_set(&message.text, "cannot attach to %d: it ended meanwhile", holder->options->pid);
        messages_fail(holder, &message.text, 0);
    }
    FOR_EACH (space, holder->spaces)
        if ((*space)->frozen && (*space)->memory >= 0)
            messages_warn(holder,
                          "process %d is frozen, so some code of ours stays in it; that is "
                          "harmless, and the next attach removes it",
                          (*space)->pid);
    error_set(&message.text, "%s", holder->why ? holder->why : "");
    report_stopped_time(holder);
    messages_send(holder, &message, NULL);
    holder->detached = true;
}

/* Under `watch` there may be hundreds of holders, most of them beside a target that sleeps. */
static bool may_rest(struct holder *holder)
{
    bool settled = holder->options->unattended && !holder->engine->check && holder->attached &&
                   !holder->detaching && !arrlen(holder->ended);
    uint64_t activity = holder->stop_count;
    FOR_EACH (each, holder->spaces) {
        const struct space *space = *each;
        settled &= space->state == SPACE_RUNNING && !space->wants;
        activity += space->view.shared ? SHARED_LOAD(space->view.shared->head) : 0;
    }
    int64_t now = clock_now();
    if (!settled || activity != holder->activity)
        holder->active_at = now;
    holder->activity = activity;
    return now - holder->active_at > QUIET_BEFORE_REST;
}

/* After a detach from a command, the holder stays, since only a parent learns how it ends. */
static void serve(struct holder *holder)
{
    for (;;) {
        bool is_due = ticks_take();
        if (is_due)
            tick(holder);
        advance_spaces(holder);
        if (!holder->command)
            install_check_attached(holder);
        /* A command that could not be run says why only when it is reaped. */
        bool unexplained = holder->command && !holder->process_count && !holder->detaching;
        if (!holder->detached && !unexplained && has_let_all_go(holder))
            report_detached(holder);
        if (holder->detached && (!holder->command || holder->control < 0))
            return;
        if (is_due && may_rest(holder))
            ticks_rest();
        struct stop stop;
        if (wait_next(holder, &stop)) {
            ticks_end_rest();
            holder->stop_count++;
            stops_handle(holder, &stop);
        }
    }
}

static __attribute__((noreturn)) void run(const struct trace_options *options, int control)
{
    static const struct engine *const engines[] = {
        [ENGINE_BREAKPOINT] = &breakpoint_engine, [ENGINE_FAST] = &fast_engine};
    struct holder holder = {.options = options,
                            .engine = engines[engine_traits(options)->kind],
                            .control = control,
                            .exec_errors = -1};
    struct error error;
    int gate = -1;
    /* The command is forked first, so that it keeps the terminal, the group and the signals. */
    bool ok = !options->command || launch_fork(&holder, &gate, &error);
    setsid();
    prctl(PR_SET_NAME, "alloctrace-hold");
    self_keep_descriptors((int[]){control, gate}, 2);
    self_raise_limits();
    ticks_begin(control);
    if (!messages_await(&holder, CHANNEL_LONG_PATIENCE_MS, &(struct message){0}))
        memory_close_at(&gate);
    else if (!ok || !(options->command ? launch_begin(&holder, gate, &error)
                                       : attach_process(&holder, options->pid, 0, &error)))
        messages_fail(&holder, &error, 0);
    else if (options->scan.only)
        pause_await_orders(&holder);
    if (holder.failed)
        memory_close_at(&gate);
    serve(&holder);
    _exit(0);
}

pid_t holder_start(const struct trace_options *options, int *control, struct error *error)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0) {
        error_set(error, "cannot start a process: %s", strerror(errno));
        return -1;
    }
    close(ends[pid != 0]);
    if (pid == 0)
        run(options, ends[1]);
    *control = ends[0];
    return pid;
}

#include "tracer/holder/fast/budget.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/units.h"
#include "tracer/linux/cgroup.h"
#include "tracer/protocol/probe.h"

enum {
    USUAL_SHARE = 4, /* the tables are halved until they take no more than this part of any room */
    LAST_SHARE = 2,  /* and the smallest may take this part */
    CODE_ALLOWANCE = 640 << 10,   /* addresses for the probe's code and two regions of stubs */
    FIRST_PRIVATE_PAGES = 64,     /* those of them, and of its state, that any recording touches */
    PRIVATE_PAGES_PER_THREAD = 4, /* its entry, lane, frame and last walk */
    IMPORTS_REACH = 256 << 10,
};

/* In bytes; INT64_MAX where there is no limit. */
struct rooms {
    int64_t addresses, data, locked;
    struct memory_room theirs, ours;
};

/* Whether the program names mlockall among its imports, which are near the start of its file. */
static bool may_lock_all(pid_t tid)
{
    static const char name[] = "\0mlockall";
    AUTO_CLOSE int program = proc_open(tid, "exe", O_RDONLY);
    AUTO_FREE char *start = xcalloc(1, IMPORTS_REACH);
    ssize_t size = read(program, start, IMPORTS_REACH);
    return size > 0 && memmem(start, (size_t)size, name, sizeof name);
}

static int64_t left_of(int64_t limit, int64_t used)
{
    return limit == INT64_MAX ? limit : limit > used ? limit - used : 0;
}

/* Once a process locks all its memory, every address that we have mapped counts as locked. */
static int64_t room_to_lock(pid_t tid, const struct proc_status *status, int64_t limit)
{
    if (status->capabilities >> CAP_IPC_LOCK & 1 || limit == INT64_MAX)
        return INT64_MAX;
    if (status->mapped_bytes <= limit && may_lock_all(tid))
        return limit - status->mapped_bytes;
    return status->locked_bytes > status->mapped_bytes / 2 ? left_of(limit, status->locked_bytes)
                                                           : INT64_MAX;
}

static void find_rooms(pid_t tid, bool shares_cgroup, struct rooms *rooms)
{
    struct proc_status status = {0};
    proc_status(tid, &status);
    struct memory_limits limits = proc_memory_limits(tid);
    rooms->addresses = left_of(limits.addresses, status.mapped_bytes);
    rooms->data = left_of(limits.data, status.data_bytes);
    rooms->locked = room_to_lock(tid, &status, limits.locked);
    cgroup_memory_room(tid, &rooms->theirs);
    rooms->ours = rooms->theirs;
    if (!shares_cgroup)
        cgroup_memory_room(getpid(), &rooms->ours);
}

static void set_sizes(const struct space *space, struct budget *budget)
{
    uint32_t threads = PROBE_MOST_THREADS >> budget->channel.halvings;
    while (threads < PROBE_LEAST_THREADS ||
           (threads < PROBE_MOST_THREADS && threads < 2 * arrlenu(space->tasks)))
        threads *= 2;
    budget->thread_mask = threads - 1;
    budget->channel_size = channel_lay_out(0, budget->channel, space->holder->options).size;
    budget->state_size =
        cpu_page_up(sizeof(struct probe_state) +
                    probe_thread_count(budget->thread_mask) * sizeof(struct probe_thread));
}

static bool fits_in(size_t need, int share, int64_t room, const char *limit, const char *remedy,
                    struct error *error)
{
    return (int64_t)need <= room / share ||
           FAIL(error,
                "a probe needs %s, and only %s are left under %.300s; %s, or record without --fast "
                "and --sample",
                units_size((int64_t)need).text, units_size(room).text, limit, remedy);
}

static bool fits_cgroup(size_t need, int share, const struct memory_room *room, struct error *error)
{
    AUTO_FREE char *limit = *room->cgroup ? xformat("the memory limit of %s", room->cgroup)
                                          : xstrdup("the machine's memory");
    return fits_in(need, share, room->bytes, limit, "make more room", error);
}

/* Shared pages count in our cgroup. The state's count in the target's, once they are touched. */
static bool fits(const struct space *space, const struct budget *budget, const struct rooms *rooms,
                 int share, struct error *error)
{
    size_t addresses = budget->channel_size + budget->state_size + CODE_ALLOWANCE;
    size_t touched = budget->state_size;
    size_t by_present_threads =
        (FIRST_PRIVATE_PAGES + PRIVATE_PAGES_PER_THREAD * arrlenu(space->tasks)) * CPU_PAGE;
    if (share == LAST_SHARE && by_present_threads < touched)
        touched = by_present_threads;
    bool one_limit = strcmp(rooms->theirs.cgroup, rooms->ours.cgroup) == 0;
    /* Room under the limit on locking is good for little else, so the probe may take it all. */
    return fits_in(addresses, share, rooms->addresses, "its limit on address space",
                   "raise that with prlimit --as", error) &&
           fits_in(budget->state_size, share, rooms->data, "its limit on data",
                   "raise that with prlimit --data", error) &&
           fits_in(addresses, share == LAST_SHARE ? 1 : share, rooms->locked,
                   "its limit on locked memory", "raise that with prlimit --memlock", error) &&
           fits_cgroup(touched + (one_limit ? budget->channel_size : 0), share, &rooms->theirs,
                       error) &&
           fits_cgroup(budget->channel_size, share, &rooms->ours, error);
}

bool budget_choose(const struct task *task, struct budget *budget, struct error *error)
{
    bool shares_cgroup = cgroup_is_ours(task->tid);
    struct rooms rooms;
    find_rooms(task->tid, shares_cgroup, &rooms);
    *budget = (struct budget){.channel = {.fd = -1, .charged_to_us = !shares_cgroup}};
    for (; budget->channel.halvings < CHANNEL_MOST_HALVINGS; budget->channel.halvings++) {
        set_sizes(task->space, budget);
        if (fits(task->space, budget, &rooms, USUAL_SHARE, error))
            return true;
    }
    set_sizes(task->space, budget);
    return fits(task->space, budget, &rooms, LAST_SHARE, error);
}

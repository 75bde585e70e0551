#include "tracer/scan/image/budget.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"

/* Somewhat above what a small virtual machine takes; tests/bench/scan.sh shows the real pauses. */
#define COPY_NS_PER_MIB (350 * MICROSECOND)
#define FILE_COPY_NS_PER_MIB (1200 * MICROSECOND)
#define FORK_NS_PER_MIB (35 * MICROSECOND)
#define LIST_NS_PER_MIB (3 * MICROSECOND)
#define NS_PER_THREAD (40 * MICROSECOND)
#define NS_PER_MAPPING (4 * MICROSECOND)

#define MIB (UINT64_C(1) << 20)
/* What alloctrace needs for any scan, and leaves free in a cgroup that the target may share. */
#define RESERVE (16 * MIB)

void budget_estimate(struct budget *budget, const struct image_draft *draft)
{
    *budget = (struct budget){0};
    FOR_EACH (area, draft->areas) {
        uint64_t needed = draft_needed_bytes(area);
        budget->image_bytes += needed;
        budget->private_bytes += area->mapping.shared ? 0 : needed;
        FOR_EACH (run, area->runs)
            if (run->flags & PAGES_HUGE && !(run->flags & PAGES_OF_FILE) && area->wanted &&
                !area->mapping.shared)
                budget->huge_bytes += run->end - run->start;
    }
    pid_t *threads = proc_threads(draft->pid);
    budget->least_pause =
        arrlen(threads) * NS_PER_THREAD + arrlen(draft->areas) * NS_PER_MAPPING +
        (int64_t)((budget->image_bytes - budget->huge_bytes) / MIB) * LIST_NS_PER_MIB;
    arrfree(threads);
    cgroup_memory_room(getpid(), &budget->ours);
    cgroup_memory_room(draft->pid, &budget->targets);
}

/* A tenth is left to the target and its neighbours, which go on allocating. */
static uint64_t usable(const struct memory_room *room)
{
    uint64_t bytes = room->bytes > 0 ? (uint64_t)room->bytes / 10 * 9 : 0;
    return bytes > RESERVE ? bytes - RESERVE : 0;
}

/* Such as "the cgroup /x has 1.0 GiB free". The caller frees it. */
static char *describe_room(const struct memory_room *room)
{
    return xformat("%s%s has %s free", *room->cgroup ? "the cgroup " : "the machine", room->cgroup,
                   units_size(room->bytes).text);
}

static int open_temporary_file(uint64_t size, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/var/tmp";
    struct statfs disk;
    int fd = -1;
    if (statfs(folder, &disk) == 0 && (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC))
        error_set(error, "%s is kept in memory too", folder);
    else if ((fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)) < 0)
        error_set(error, "no temporary file can be made in %s: %s", folder, strerror(errno));
    else if (fstatfs(fd, &disk) == 0 && disk.f_bavail * (uint64_t)disk.f_bsize >= size + size / 8)
        return fd;
    else
        error_set(error, "the disk of %s is too full for it", folder);
    memory_close_at(&fd);
    return -1;
}

bool budget_place_image(struct budget *budget, struct mirror *mirror, struct error *error)
{
    /* The blocks are not counted yet. These suit blocks of about 100 bytes, and of a kilobyte. */
    uint64_t likely_analysis = budget->image_bytes / 3 * 2,
             least_analysis = budget->image_bytes / 16;
    uint64_t room = usable(&budget->ours);
    if (budget->image_bytes + likely_analysis <= room)
        return true;
    AUTO_FREE char *free_memory = describe_room(&budget->ours);
    if (least_analysis > room)
        return FAIL(error,
                    "its analysis needs at least %s of memory, and %s; run alloctrace in a cgroup "
                    "with more room, or scan a core file on another machine",
                    units_size((int64_t)((least_analysis + RESERVE) / 9 * 10)).text, free_memory);
    mirror->file = open_temporary_file(budget->image_bytes, error);
    budget->in_file = mirror->file >= 0;
    return budget->in_file || budget->image_bytes + least_analysis <= room ||
           FAIL(error,
                "its image of %s fits nowhere: %s, and %s; set TMPDIR to a folder on a disk with "
                "room",
                units_size((int64_t)budget->image_bytes).text, free_memory, error->message);
}

uint64_t budget_analysis_room(const struct budget *budget)
{
    return usable(&budget->ours) - (budget->in_file ? 0 : budget->image_bytes) + RESERVE / 2;
}

bool budget_allows_fork(const struct budget *budget, struct error *error)
{
    uint64_t page_tables = budget->private_bytes / 256;
    uint64_t needed = budget->private_bytes + page_tables;
    if (!budget->in_file && strcmp(budget->ours.cgroup, budget->targets.cgroup) == 0)
        needed += budget->image_bytes;
    AUTO_FREE char *free_memory = describe_room(&budget->targets);
    return needed <= usable(&budget->targets) ||
           FAIL(error, "it could take %s more memory, and %s", units_size((int64_t)needed).text,
                free_memory);
}

int64_t budget_pause_to_copy(const struct budget *budget, uint64_t bytes)
{
    int64_t rate = budget->in_file ? FILE_COPY_NS_PER_MIB : COPY_NS_PER_MIB;
    return budget->least_pause + (int64_t)(bytes / 1024) * rate / 1024;
}

int64_t budget_pause_to_fork(const struct budget *budget)
{
    return budget->least_pause + MILLISECOND +
           (int64_t)((budget->private_bytes - budget->huge_bytes) / MIB) * FORK_NS_PER_MIB;
}

/*
 * With an asynchronous userfaultfd, the kernel marks each page that is written, and no thread ever
 * waits for us. The descriptor is ours alone, so the marks go when we do, however we end.
 */
#include "tracer/scan/image/method.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/containers.h"

/* From Linux 6.7, which is newer than the headers that we may be built with. */
enum { FEATURE_WP_UNPOPULATED = 1 << 13, FEATURE_WP_ASYNC = 1 << 15 };

enum { MOST_ROUNDS = 12 };
#define FEW_BYTES (UINT64_C(1) << 20)
#define BYTES_IN_A_SLICE (UINT64_C(32) << 20)

/* The process could not register memory with its own while we have that memory registered. */
static bool has_userfaultfd(pid_t tid)
{
    bool found = false;
    int *descriptors = proc_descriptors(tid);
    FOR_EACH (fd, descriptors) {
        char path[64], link[32] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, *fd);
        found |= readlink(path, link, sizeof link - 1) > 0 &&
                 strcmp(link, "anon_inode:[userfaultfd]") == 0;
    }
    arrfree(descriptors);
    return found;
}

/* Returns a descriptor, or -1. */
static int begin_watching(struct take *take, struct error *error)
{
    struct pause pause;
    if (!take_pause(take, &pause, error))
        return -1;
    /* That also refuses a process in which our system calls would mean something else. */
    bool is_fit = target_describe(&pause, &take->draft, error);
    int watcher = is_fit ? target_open_userfaultfd(&pause, error) : -1;
    struct uffdio_api api = {.api = UFFD_API,
                             .features = FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED};
    if (take_resume(take, &pause, watcher >= 0, false, error) &&
        (ioctl(watcher, UFFDIO_API, &api) == 0 ||
         FAIL(error, "its userfaultfd cannot watch writes: %s", strerror(errno))))
        return watcher;
    memory_close_at(&watcher);
    return -1;
}

static bool is_watchable(const struct area *area)
{
    return area->wanted && area->mapping.writable && !area->mapping.shared;
}

static bool watch(struct take *take, int watcher, const struct mapping *mapping)
{
    /* If it has been moved here, its pages have marks that say nothing about our copies. */
    mirror_mark_changed(mirror_window(&take->draft.mirror, mapping->start), mapping->start,
                        mapping->end);
    struct uffdio_register request = {.range = {mapping->start, mapping->end - mapping->start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(watcher, UFFDIO_REGISTER, &request) == 0;
}

/* Each page is marked as unchanged before it is copied, so that no write can be missed. */
static bool copy_changes(struct take *take, int watcher, struct area *area, uint64_t *copied,
                         struct error *error)
{
    const struct mapping *mapping = &area->mapping;
    struct window *window = mirror_window(&take->draft.mirror, mapping->start);
    bool registered = false;
    for (uint64_t start = mapping->start, end = start; start < mapping->end; start = end) {
        struct page_run *written = NULL;
        bool watched = pages_protect(take->files.pagemap, &end, mapping->end, &written);
        FOR_EACH (run, written)
            mirror_mark_changed(window, run->start, run->end);
        arrfree(written);
        if (!watched) {
            /* What cannot be watched is copied in the pause. */
            if (!watch(take, watcher, mapping) || registered)
                return true;
            registered = true;
            end = mapping->start;
            continue;
        }
        draft_survey(area, &take->files, start, end);
        *copied += draft_stale_bytes(&take->draft, area);
        if (!draft_copy(&take->draft, area, &take->files, error))
            return false;
    }
    return true;
}

static bool copy_round(struct take *take, int watcher, uint64_t *copied, struct error *error)
{
    *copied = 0;
    if (!draft_read_maps(&take->draft, proc_live_thread(take->draft.pid), error) ||
        !draft_cover(&take->draft, error))
        return false;
    FOR_EACH (area, take->draft.areas)
        if (is_watchable(area) && !copy_changes(take, watcher, area, copied, error))
            return false;
    return true;
}

/* Goes on while each round leaves much less to copy than the one before. */
static bool copy_while_running(struct take *take, int watcher, struct error *error)
{
    uint64_t copied = UINT64_MAX / 4;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        uint64_t before = copied;
        if (!copy_round(take, watcher, &copied, error))
            return false;
        if (copied <= FEW_BYTES || copied > before / 4 * 3)
            break;
    }
    return take_allows_pause(take, budget_pause_to_copy(&take->budget, copied), error) ||
           FAIL(error, "it writes to so much of its memory that %s", error->message);
}

/*
 * Closing the descriptor does this too, but keeps the process from mapping or faulting throughout.
 */
static void end_watching(struct take *take, int watcher)
{
    FOR_EACH (area, take->draft.areas) {
        if (!is_watchable(area))
            continue;
        uint64_t done = area->mapping.start;
        FOR_EACH (run, area->runs) {
            for (uint64_t at = run->start; at < run->end; at += BYTES_IN_A_SLICE) {
                /* An aligned end splits no huge page. */
                uint64_t end = at / BYTES_IN_A_SLICE * BYTES_IN_A_SLICE;
                if (end > done)
                    ioctl(watcher, UFFDIO_UNREGISTER, &(struct uffdio_range){done, end - done});
                done = end > done ? end : done;
            }
        }
        ioctl(watcher, UFFDIO_UNREGISTER, &(struct uffdio_range){done, area->mapping.end - done});
    }
    close(watcher);
}

bool method_precopy(struct take *take, struct error *error)
{
    if (!pages_can_protect(take->files.pagemap))
        return FAIL(error, "it needs Linux 6.7");
    if (has_userfaultfd(proc_live_thread(take->draft.pid)))
        return FAIL(error, "it uses a userfaultfd of its own");
    if (!take_allows_pause(take, take->budget.least_pause, error))
        return false;
    int watcher = begin_watching(take, error);
    if (watcher < 0)
        return false;
    bool ok = copy_while_running(take, watcher, error) && take_copy_in_pause(take, error);
    end_watching(take, watcher);
    return ok;
}

/*
 * With an asynchronous userfaultfd, the kernel marks each page that is written, and no thread ever
 * waits for us. The descriptor is ours alone, so the marks go when we do, however we end.
 *
 * To watch only part of a mapping splits it, and mremap then fails for it. A running process may
 * grow a mapping at any time, so we begin to watch one only in a pause, and stop by closing.
 */
#include "tracer/scan/image/method.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"

/* From Linux 6.7, which is newer than the headers that we may be built with. */
enum { FEATURE_WP_UNPOPULATED = 1 << 13, FEATURE_WP_ASYNC = 1 << 15 };

enum { MOST_ROUNDS = 12, MOST_EXTRA_PAUSES = 2 };
#define FEW_BYTES (UINT64_C(1) << 20)
#define BYTES_WORTH_A_PAUSE (UINT64_C(8) << 20)
#define BYTES_IN_A_SLICE (UINT64_C(32) << 20)
#define CLOSE_NS_PER_MIB (25 * MICROSECOND)

/* What a round has found. */
struct round {
    uint64_t copied, unwatched;
};

static bool is_watchable(const struct area *area)
{
    return area->wanted && area->mapping.writable && !area->mapping.shared;
}

/* What mprotect later opens of a reservation joins its neighbour only if both are watched. */
static bool is_reservation(const struct area *area)
{
    return area->wanted && !area->mapping.writable && !area->mapping.inode;
}

/* What cannot be watched is copied in the last pause. */
static void watch(struct take *take, int watcher, const struct mapping *mapping)
{
    struct page_run *written = NULL;
    uint64_t start = mapping->start, first_page_end = start + IMAGE_PAGE;
    bool watched = pages_protect(take->files.pagemap, &start, first_page_end, &written);
    arrfree(written);
    /* If it has been moved here, its pages have marks that say nothing about our copies. */
    mirror_mark_changed(mirror_window(&take->draft.mirror, mapping->start), mapping->start,
                        watched ? first_page_end : mapping->end);
    struct uffdio_register request = {.range = {mapping->start, mapping->end - mapping->start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    if (!watched)
        ioctl(watcher, UFFDIO_REGISTER, &request);
}

static bool watch_all(struct take *take, const struct pause *pause, int watcher,
                      struct error *error)
{
    if (!draft_read_maps(&take->draft, pause->tid, error) || !draft_cover(&take->draft, error))
        return false;
    FOR_EACH (area, take->draft.areas)
        if (is_watchable(area) || is_reservation(area))
            watch(take, watcher, &area->mapping);
    return true;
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
    bool ok = watcher >= 0 &&
              (ioctl(watcher, UFFDIO_API, &api) == 0 ||
               FAIL(error, "its userfaultfd cannot watch writes: %s", strerror(errno))) &&
              watch_all(take, &pause, watcher, error);
    if (take_resume(take, &pause, ok, false, error))
        return watcher;
    memory_close_at(&watcher);
    return -1;
}

static bool watch_new_mappings(struct take *take, int watcher, struct error *error)
{
    struct pause pause;
    return take_pause(take, &pause, error) &&
           take_resume(take, &pause, watch_all(take, &pause, watcher, error), false, error);
}

/* Each page is marked as unchanged before it is copied, so that no write can be missed. */
static bool copy_changes(struct take *take, struct area *area, struct round *round,
                         struct error *error)
{
    const struct mapping *mapping = &area->mapping;
    struct window *window = mirror_window(&take->draft.mirror, mapping->start);
    for (uint64_t start = mapping->start, end = start; start < mapping->end; start = end) {
        struct page_run *written = NULL;
        bool watched = pages_protect(take->files.pagemap, &end, mapping->end, &written);
        FOR_EACH (run, written)
            mirror_mark_changed(window, run->start, run->end);
        arrfree(written);
        if (!watched) {
            /* A call that fails at one mapping may have marked pages of the one before. */
            mirror_mark_changed(window, start, mapping->end);
            draft_survey(area, &take->files, start, mapping->end);
            round->unwatched += draft_needed_bytes(area);
            return true;
        }
        draft_survey(area, &take->files, start, end);
        round->copied += draft_stale_bytes(&take->draft, area);
        if (!draft_copy(&take->draft, area, &take->files, error))
            return false;
    }
    return true;
}

static bool copy_round(struct take *take, struct round *round, struct error *error)
{
    *round = (struct round){0};
    if (!draft_read_maps(&take->draft, proc_live_thread(take->draft.pid), error) ||
        !draft_cover(&take->draft, error))
        return false;
    FOR_EACH (area, take->draft.areas)
        if (is_watchable(area) && !copy_changes(take, area, round, error))
            return false;
    return true;
}

/* Goes on while each round leaves much less to copy than the one before. */
static bool copy_while_running(struct take *take, int watcher, struct error *error)
{
    struct round round;
    uint64_t before = UINT64_MAX;
    for (int rounds = 0, pauses = 0; rounds < MOST_ROUNDS; rounds++) {
        if (!copy_round(take, &round, error))
            return false;
        if (round.unwatched > BYTES_WORTH_A_PAUSE && pauses++ < MOST_EXTRA_PAUSES) {
            if (!watch_new_mappings(take, watcher, error))
                return false;
            before = UINT64_MAX;
        } else if (round.copied <= FEW_BYTES || round.copied > before / 4 * 3) {
            break;
        } else {
            before = round.copied;
        }
    }
    return take_allows_pause(take, budget_pause_to_copy(&take->budget, round.copied), error) ||
           FAIL(error, "it writes to so much of its memory that %s", error->message);
}

static void end_watching_in_slices(int watcher, const struct area *area)
{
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

static bool is_break_heap(const struct area *area)
{
    return strcmp(area->mapping.path, "[heap]") == 0;
}

/* Closing keeps the process from mapping or faulting throughout, so it counts as a pause. */
static int64_t time_to_close(const struct take *take)
{
    uint64_t bytes = 0;
    FOR_EACH (area, take->draft.areas)
        bytes += is_watchable(area) && !is_break_heap(area) ? draft_needed_bytes(area) : 0;
    return (int64_t)(bytes >> 20) * CLOSE_NS_PER_MIB;
}

/* Slices spare that wait but split the mapping, so they are for brk's heap, which nobody remaps. */
static void end_watching(struct take *take, int watcher)
{
    FOR_EACH (area, take->draft.areas)
        if (is_watchable(area) && is_break_heap(area))
            end_watching_in_slices(watcher, area);
    int64_t began = clock_now();
    close(watcher);
    int64_t took = clock_now() - began;
    if (took > take->longest_pause)
        take->longest_pause = took;
}

bool method_precopy(struct take *take, struct error *error)
{
    if (!pages_can_protect(take->files.pagemap))
        return FAIL(error, "it needs Linux 6.7");
    /* The process could not register memory with its own while we have that memory registered. */
    if (take_finds_userfaultfd(take, 0))
        return FAIL(error, "it uses a userfaultfd of its own");
    if (!take_allows_pause(take, take->budget.least_pause, error) ||
        !take_allows_pause(take, time_to_close(take), error))
        return false;
    int watcher = begin_watching(take, error);
    if (watcher < 0)
        return false;
    bool ok = copy_while_running(take, watcher, error) && take_copy_in_pause(take, error);
    end_watching(take, watcher);
    return ok;
}

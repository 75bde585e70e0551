#include "tracer/scan/image/method.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/containers.h"

#define LARGEST_URGENT_FILE (UINT64_C(16) << 20)

/* An stb_ds array of the ranges with MADV_DONTFORK or MADV_WIPEONFORK, which a child lacks. */
static struct pause_region *list_uninherited(pid_t tid)
{
    struct pause_region *list = NULL, mapping = {0}, read;
    int fd = proc_open(tid, "smaps", O_RDONLY);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        if (sscanf(line, "%lx-%lx", &read.start, &read.end) == 2)
            mapping = read;
        else if (strncmp(line, "VmFlags:", 8) == 0 && (strstr(line, " dc") || strstr(line, " wf")))
            arrput(list, mapping);
    }
    if (file)
        fclose(file);
    return list;
}

/* A child also has no page tables for shared memory, or for a file that has not been written. */
static bool must_come_from_parent(const struct area *area, const struct pause_region *uninherited)
{
    const struct mapping *mapping = &area->mapping;
    FOR_EACH (range, uninherited)
        if (range->start < mapping->end && mapping->start < range->end)
            return true;
    return mapping->shared ||
           (mapping->inode && mapping->end - mapping->start <= LARGEST_URGENT_FILE);
}

static int64_t predict_pause(const struct take *take, const struct pause_region *uninherited)
{
    uint64_t copied = 0;
    FOR_EACH (area, take->draft.areas)
        if (take_is_urgent(area) && must_come_from_parent(area, uninherited))
            copied += draft_needed_bytes(area);
    return budget_pause_to_fork(&take->budget) + budget_pause_to_copy(&take->budget, copied) -
           take->budget.least_pause;
}

static bool copy_area(struct take *take, struct area *area, const struct memory_files *files,
                      struct error *error)
{
    draft_survey(area, files, area->mapping.start, area->mapping.end);
    return draft_copy(&take->draft, area, files, error);
}

/* One that no process has entered yet has no file. */
static bool has_namespace_for_children(pid_t tid, const char *kind)
{
    AUTO_FREE char *own_path = xformat("/proc/%d/ns/%s", tid, kind);
    AUTO_FREE char *other_path = xformat("%s_for_children", own_path);
    struct stat own, other;
    return stat(own_path, &own) == 0 &&
           (stat(other_path, &other) != 0 || other.st_ino != own.st_ino);
}

/* Returns the child, or 0. */
static pid_t fork_in_pause(struct take *take, const struct pause *pause,
                           const struct pause_region *uninherited, struct error *error)
{
    /* A PID namespace ends with its first process, and a time namespace is fixed by it. */
    if (has_namespace_for_children(pause->tid, "pid") ||
        has_namespace_for_children(pause->tid, "time")) {
        error_set(error, "our child would enter a namespace that it has made for its own");
        return 0;
    }
    bool ok = take_begin_moment(take, pause, error);
    FOR_EACH (area, take->draft.areas)
        if (ok && take_is_urgent(area) && must_come_from_parent(area, uninherited))
            ok = copy_area(take, area, &take->files, error);
    return ok ? target_fork(pause, error) : 0;
}

static bool copy_child(struct take *take, pid_t child, struct error *error)
{
    struct memory_files files;
    struct mapping *maps = proc_maps(child);
    bool ok = memory_files_open(&files, child, error);
    FOR_EACH (area, take->draft.areas) {
        if (!ok || area->surveyed || !take_is_urgent(area))
            continue;
        /* It may have been given MADV_DONTFORK since we looked. */
        area->lost = !proc_maps_find(maps, area->mapping.start);
        ok = copy_area(take, area, &files, error);
    }
    /* A child that was killed shows no pages, which must not pass for an empty heap. */
    if (ok && proc_rss(child) < 0)
        ok = FAIL(error, "its child was killed, perhaps for want of memory, or as it called exec");
    proc_maps_free(maps);
    memory_files_close(&files);
    return ok;
}

bool method_fork(struct take *take, struct error *error)
{
    if (!budget_allows_fork(&take->budget, error))
        return false;
    if (take_finds_userfaultfd(take, UFFD_FEATURE_EVENT_FORK))
        return FAIL(error, "a fork would wait for its userfaultfd, which nobody reads in a pause");
    struct pause_region *uninherited = list_uninherited(proc_live_thread(take->draft.pid));
    struct pause pause;
    bool ok = take_allows_pause(take, predict_pause(take, uninherited), error) &&
              take_pause(take, &pause, error);
    if (ok) {
        pid_t child = fork_in_pause(take, &pause, uninherited, error);
        ok = take_resume(take, &pause, child, false, error) && copy_child(take, child, error);
        target_end_child(take->target);
    }
    arrfree(uninherited);
    return ok && take_copy_rest(take, error);
}

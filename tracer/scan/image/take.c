#include "tracer/scan/image/take.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"

/* How far past --max-pause the holder waits for us, so that a busy machine fails no scan. */
#define EXTRA_PATIENCE (3 * SECOND)
#define LARGEST_URGENT_SHARED (UINT64_C(8) << 20)

bool take_allows_pause(struct take *take, int64_t predicted, struct error *error)
{
    if (predicted <= take->max_pause)
        return true;
    if (!take->refused_pause || predicted < take->refused_pause)
        take->refused_pause = predicted;
    return FAIL(error, "it would stand still for about %s", units_time(predicted).text);
}

bool take_pause(struct take *take, struct pause *pause, struct error *error)
{
    return target_pause(take->target, take->max_pause + EXTRA_PATIENCE, pause, error);
}

bool take_resume(struct take *take, struct pause *pause, bool ok, bool is_last, struct error *error)
{
    struct error ignored;
    int64_t held;
    bool then_detach = ok && is_last && take->target->then_detach;
    ok = target_resume(pause, then_detach, &held, ok ? error : &ignored) && ok;
    if (held > take->longest_pause)
        take->longest_pause = held;
    return ok;
}

bool take_begin_moment(struct take *take, const struct pause *pause, struct error *error)
{
    take->time = clock_now();
    if (take->target->on_pause)
        take->target->on_pause(take->target->context);
    return target_describe(pause, &take->draft, error) &&
           draft_read_maps(&take->draft, pause->tid, error) && draft_cover(&take->draft, error);
}

bool take_is_urgent(const struct area *area)
{
    const struct mapping *mapping = &area->mapping;
    return area->wanted &&
           (!mapping->shared || mapping->end - mapping->start <= LARGEST_URGENT_SHARED);
}

static bool copy_urgent_areas(struct take *take, struct error *error)
{
    uint64_t stale = 0;
    FOR_EACH (area, take->draft.areas) {
        if (take_is_urgent(area)) {
            draft_survey(area, &take->files, area->mapping.start, area->mapping.end);
            stale += draft_stale_bytes(&take->draft, area);
        }
    }
    /* The process may have grown or written much since the prediction. */
    if (!take_allows_pause(take, budget_pause_to_copy(&take->budget, stale), error))
        return false;
    FOR_EACH (area, take->draft.areas)
        if (area->surveyed && !draft_copy(&take->draft, area, &take->files, error))
            return false;
    return true;
}

bool take_copy_in_pause(struct take *take, struct error *error)
{
    bool exiting = take->target->exit_socket >= 0;
    struct pause pause;
    if (!take_pause(take, &pause, error))
        return false;
    bool ok = take_begin_moment(take, &pause, error) && copy_urgent_areas(take, error) &&
              (!exiting || take_copy_rest(take, error));
    return take_resume(take, &pause, ok, true, error) && take_copy_rest(take, error);
}

bool take_copy_rest(struct take *take, struct error *error)
{
    FOR_EACH (area, take->draft.areas) {
        if (area->surveyed)
            continue;
        draft_survey(area, &take->files, area->mapping.start, area->mapping.end);
        if (area->wanted && !draft_copy(&take->draft, area, &take->files, error))
            return false;
    }
    return true;
}

static bool is_userfaultfd(pid_t tid, int fd, unsigned features)
{
    char path[64], link[32] = "", text[256] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if (readlink(path, link, sizeof link - 1) <= 0 || strcmp(link, "anon_inode:[userfaultfd]") != 0)
        return false;
    snprintf(path, sizeof path, "fdinfo/%d", fd);
    AUTO_CLOSE int info = proc_open(tid, path, O_RDONLY);
    const char *line = read(info, text, sizeof text - 1) > 0 ? strstr(text, "API:") : NULL;
    unsigned found;
    return !line || sscanf(line, "API: %*x:%x", &found) != 1 || (found & features) == features;
}

bool take_finds_userfaultfd(const struct take *take, unsigned features)
{
    pid_t tid = proc_live_thread(take->draft.pid);
    bool found = false;
    int *descriptors = proc_descriptors(tid);
    FOR_EACH (fd, descriptors)
        found = found || is_userfaultfd(tid, *fd, features);
    arrfree(descriptors);
    return found;
}

void take_open_code(struct take *take, pid_t tid)
{
    FOR_EACH (area, take->draft.areas)
        if (area->mapping.executable && area->mapping.inode && !area->mapping.shared)
            mapped_files_add(&take->draft.files, tid, &area->mapping);
}

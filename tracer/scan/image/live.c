#include "tracer/scan/image/live.h"

#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/lines.h"
#include "common/units.h"
#include "tracer/scan/image/method.h"

/* Up to this, a plain stop is no worse than the other methods, and asks less of the target. */
#define SHORT_PAUSE (5 * MILLISECOND)
#define PAUSE_AT_EXIT (3600 * SECOND)

static const struct method {
    const char *name;
    bool (*take)(struct take *take, struct error *error);
} methods[] = {
    [SCAN_BY_STOP] = {"stop", method_stop},
    [SCAN_BY_FORK] = {"fork", method_fork},
    [SCAN_BY_PRECOPY] = {"precopy", method_precopy},
};

const char *live_method_name(enum scan_method method)
{
    return methods[method].name;
}

/* The methods to try in turn, ending with SCAN_BY_ANY. */
static const enum scan_method *rank_methods(const struct budget *budget)
{
    static const enum scan_method small[] = {SCAN_BY_STOP, SCAN_BY_PRECOPY, SCAN_BY_FORK, 0};
    static const enum scan_method large[] = {SCAN_BY_PRECOPY, SCAN_BY_FORK, SCAN_BY_STOP, 0};
    /* Huge pages are quick to fork, and pre-copy would split those that are written. */
    static const enum scan_method huge[] = {SCAN_BY_FORK, SCAN_BY_PRECOPY, SCAN_BY_STOP, 0};
    if (budget_pause_to_copy(budget, budget->private_bytes) <= budget->least_pause + SHORT_PAUSE)
        return small;
    return budget->huge_bytes > budget->private_bytes / 2 ? huge : large;
}

static bool survey(struct take *take, pid_t tid, struct error *error)
{
    if (!draft_read_maps(&take->draft, tid, error))
        return false;
    FOR_EACH (area, take->draft.areas)
        draft_survey(area, &take->files, area->mapping.start, area->mapping.end);
    return true;
}

/* Says what stood in the way of each method, and what to do. */
static bool refuse(const struct take *take, const char *reasons, bool chosen, struct error *error)
{
    const char *other = chosen ? "leave out --method" : "scan a core file of it with --core";
    if (!take->refused_pause)
        return FAIL(error, "%s; %s", reasons, other);
    int64_t enough_ms = take->refused_pause / MILLISECOND * 5 / 4 + 1;
    return FAIL(error, "%s; --max-pause is %s, so allow more with --max-pause %ldms%s%s", reasons,
                units_time(take->max_pause).text, enough_ms, chosen ? ", or " : "",
                chosen ? other : "");
}

static bool try_methods(struct take *take, enum scan_method chosen, enum scan_method *used,
                        struct error *error)
{
    AUTO_FREE char *reasons = NULL;
    const enum scan_method only[] = {chosen, SCAN_BY_ANY};
    for (const enum scan_method *next = chosen ? only : rank_methods(&take->budget); *next;
         next++) {
        /* A method that has failed has left its own areas in the draft. */
        if (reasons && !survey(take, proc_live_thread(take->draft.pid), error))
            return false;
        if (!draft_cover(&take->draft, error))
            return false;
        *used = *next;
        if (methods[*next].take(take, error))
            return true;
        /* No other method would mend these. */
        if (!proc_live_thread(take->draft.pid) || take->target->is_unfit)
            return false;
        lines_extend(&reasons, "%sby %s, %s", reasons ? "; " : "", methods[*next].name,
                     error->message);
    }
    return refuse(take, reasons, chosen, error);
}

bool live_take_image(struct scan_target *target, const struct scan_options *options,
                     struct image *image, struct live_outcome *outcome, struct error *error)
{
    bool exiting = target->exit_socket >= 0;
    struct take take = {.target = target,
                        .draft = {.pid = target->pid, .mirror.file = -1},
                        .max_pause = exiting              ? PAUSE_AT_EXIT
                                     : options->max_pause ? options->max_pause
                                                          : SCAN_USUAL_MAX_PAUSE};
    pid_t tid = target_live_thread(target);
    bool ok = memory_files_open(&take.files, tid, error) && survey(&take, tid, error);
    if (ok) {
        take_open_code(&take, tid);
        budget_estimate(&take.budget, &take.draft);
        ok = budget_place_image(&take.budget, &take.draft.mirror, error) &&
             try_methods(&take, exiting ? SCAN_BY_STOP : options->method, &outcome->method, error);
    }
    if (ok) {
        take_open_code(&take, tid);
        draft_finish(&take.draft, image);
        outcome->time = take.time;
        outcome->longest_pause = take.longest_pause;
        outcome->room = budget_analysis_room(&take.budget);
    }
    memory_files_close(&take.files);
    draft_destroy(&take.draft);
    return ok;
}

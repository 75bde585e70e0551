/* Lists from which to choose the process or the thread of the filter. */
#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "tui/views/view.h"

/* The list is not refreshed, so that it cannot move under the cursor. */
struct chooser {
    struct pager pager;
    char **choices; /* an stb_ds array: for each line, the filter's text; NULL for everything */
};

static void free_chooser(void *state)
{
    struct chooser *chooser = state;
    pager_clear(&chooser->pager);
    lines_free(chooser->choices);
}

static void add_line(struct chooser *chooser, char *line, int64_t id, const char *present)
{
    char *choice = id ? xformat("%" PRId64, id) : NULL;
    if (choice && present && strcmp(choice, present) == 0)
        chooser->pager.list.selected = arrlen(chooser->choices);
    pager_add(&chooser->pager, STYLE_PLAIN, line);
    arrput(chooser->choices, choice);
}

static void begin(struct chooser *chooser, const char *everything)
{
    free_chooser(chooser);
    *chooser = (struct chooser){.pager.has_cursor = true};
    add_line(chooser, xstrdup(everything), 0, NULL);
}

/* An exec starts a new row with the same PID, which only the row's id tells apart. */
static int64_t number_of(const struct summary *summary, const struct summary_process *process)
{
    bool shares_pid = false;
    FOR_EACH (other, summary->processes) {
        if (other->pid == process->id)
            return process->pid;
        shares_pid |= other != process && other->pid == process->pid;
    }
    return shares_pid ? process->id : process->pid;
}

static void enter_processes(struct browser *browser, void *chooser)
{
    const struct profile *profile = browser->model.profile;
    struct summary_total *totals = NULL;
    FOR_EACH (total, profile->summary->totals)
        if (total->kind == profile->filter.kind)
            arrput(totals, *total);
    summary_sort_totals(totals);
    begin(chooser, " All processes");
    FOR_EACH (total, totals)
        add_line(chooser,
                 xformat("%8" PRId64 "  peak %s%-10s  %s", total->process->pid,
                         profile->estimated ? "~" : "", units_size(total->figures.peak_bytes).text,
                         total->process->command),
                 number_of(profile->summary, total->process), profile->filter.process);
    arrfree(totals);
}

static void enter_threads(struct browser *browser, void *chooser)
{
    const struct profile *profile = browser->model.profile;
    const struct summary *summary = profile->summary;
    begin(chooser, " All threads");
    FOR_EACH (thread, summary->threads) {
        const struct summary_process *process = summary_find_process(summary, thread->process_id);
        if (process && filter_has_process(&profile->filter, summary, process))
            add_line(chooser,
                     xformat("%8" PRId64 "  %-16s  in %" PRId64 " %s", thread->tid, thread->name,
                             process->pid, process->command),
                     thread->tid, profile->filter.thread);
    }
}

static bool act(struct browser *browser, void *state, enum action action)
{
    const struct chooser *chooser = state;
    if (action != ACTION_ENTER)
        return false;
    const char *choice = chooser->choices[chooser->pager.list.selected];
    struct filter filter = browser->model.filter;
    filter.thread = NULL;
    *(browser->current == VIEW_PROCESSES ? &filter.process : &filter.thread) =
        choice ? model_keep(&browser->model, choice) : NULL;
    view_filter(browser, &filter);
    view_show(browser, browser->tab);
    return true;
}

static struct pager *pager_of(void *chooser)
{
    return &((struct chooser *)chooser)->pager;
}

static const struct hint hints[] = {{ACTION_ENTER, "choose"}, {ACTION_SEARCH, "search"}, {0}};

#define CHOOSER_OPERATIONS                                                                         \
    .hints = hints, .state_size = sizeof(struct chooser), .free = free_chooser, .pager = pager_of, \
    .act = act

const struct view processes_view = {.enter = enter_processes, CHOOSER_OPERATIONS};
const struct view threads_view = {.enter = enter_threads, CHOOSER_OPERATIONS};

/* What was never freed, with the verdicts of `alloctrace leaks`. Enter shows a site's stack. */
#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/tails.h"
#include "db/describe/describe.h"
#include "db/describe/leak_lines.h"
#include "db/read/profile_load.h"
#include "tui/views/entries.h"

enum { MOST_OF_A_VERDICT = 500 };

static void add_leak(struct entries *entries, const struct leak_lines *lines,
                     const struct leak *leak)
{
    const struct frame *frame = profile_frame(entries->profile, leak->site->link);
    AUTO_FREE char *start = leak_lines_start(lines, leak);
    char *line = xformat("%s%s  %s", start, frame->short_name, describe_frame_place(frame).text);
    int64_t key = leak->site->id;
    if (entries_add(entries, key, leak->verdict == VERDICT_GROWING ? STYLE_WARNING : STYLE_PLAIN,
                    line, leak->site->link))
        entries_add_stack(entries, leak->site->unfolded_link);
    else
        entries_add_callers(entries, leak->site->link);
    char *evidence = leak_lines_evidence(leak);
    if (evidence)
        entries_add_detail(entries, evidence);
}

static void list_leaks(struct entries *entries, const struct leak *leaks)
{
    struct leak_lines lines = leak_lines_for(entries->profile, leaks);
    struct leak_sum suppressed = {0}, total = leaks_total(leaks);
    size_t of_verdict[VERDICTS] = {0}, omitted = 0;
    entries_add_text(entries, STYLE_STRONG, leak_lines_heading(&lines));
    FOR_EACH (leak, leaks) {
        if (leak->rule != SUPPRESS_NONE)
            leaks_add(&suppressed, leak);
        else if (of_verdict[leak->verdict]++ < MOST_OF_A_VERDICT)
            add_leak(entries, &lines, leak);
        else
            omitted++;
    }
    AUTO_FREE char *live = leak_lines_sum(entries->profile, total);
    AUTO_FREE char *known = leak_lines_sum(entries->profile, suppressed);
    entries_add_text(entries, STYLE_STRONG, xformat("Not freed: %s", live));
    if (omitted)
        entries_add_text(entries, STYLE_PLAIN, xformat("Smaller sites, not listed: %zu", omitted));
    if (suppressed.sites)
        entries_add_text(entries, STYLE_PLAIN, xformat("Suppressed by default: %s", known));
}

struct leaks_view {
    struct entries entries;
    struct leak *leaks; /* an stb_ds array */
};

/* A verdict needs the whole history, so the range of time applies to the live blocks alone. */
static bool load(struct browser *browser, void *state, struct profile **loaded, struct error *error)
{
    struct leaks_view *view = state;
    struct trace *trace = browser->model.traces[DIFF_NEW];
    struct filter filter = browser->model.filter;
    struct leak_query query = {
        .since_ns = filter.since_ns, .until_ns = filter.until_ns, .frames = TAILS_USUAL_FRAMES};
    if (summary_is_only_scan(browser->model.profile->summary))
        return FAIL(error, "verdicts need a recording; Lost has what this scan found");
    filter.holders = false;
    if (browser->model.mark)
        query.since_ns = browser->model.mark->time_ns;
    filter.since_ns = 0;
    filter.until_ns = filter.at_ns = FILTER_END;
    if (!(*loaded = profile_load(trace, &filter, error)))
        return false;
    struct suppressions suppressions = {0};
    AUTO_FREE uint32_t *rules = suppress_sites(&suppressions, *loaded, trace, error);
    lines_free(suppressions.patterns);
    query.rules = rules;
    struct leak *leaks;
    if (!rules || !leaks_find(*loaded, trace, &query, &leaks, error))
        return false;
    arrfree(view->leaks);
    view->leaks = leaks;
    return true;
}

static void list(struct browser *browser, void *state)
{
    struct leaks_view *view = state;
    list_leaks(&view->entries, view->leaks);
    entries_add_notes(&view->entries, browser->area.width);
}

static void prepare(struct browser *browser, void *state)
{
    entries_prepare(browser, state, load, list);
}

static void free_view(void *state)
{
    struct leaks_view *view = state;
    entries_free(&view->entries);
    arrfree(view->leaks);
}

const struct view leaks_view = {
    .title = "Leaks",
    .hints = (const struct hint[]){{ACTION_ENTER, "stack"},
                                   {ACTION_SEARCH, "search"},
                                   {ACTION_FUNCTION, "filter"},
                                   {ACTION_SKIP, "skip"},
                                   {ACTION_EDIT, "edit"},
                                   {0}},
    .state_size = sizeof(struct leaks_view),
    .free = free_view,
    .prepare = prepare,
    ENTRIES_OPERATIONS,
};

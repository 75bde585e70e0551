/* The views that are only text: the summary and the help. */
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/units.h"
#include "db/describe/notes.h"
#include "db/describe/overview.h"
#include "tui/views/view.h"

enum { LABEL_WIDTH = 10, MOST_PROCESSES = 100, KEYS_WIDTH = 18 };

struct text {
    struct pager pager;
    uint64_t generation; /* and width, that it was made for */
    int width;
};

static struct pager *pager_of(void *text)
{
    return &((struct text *)text)->pager;
}

static void free_text(void *text)
{
    pager_clear(pager_of(text));
}

static void add_wrapped_lines(struct pager *pager, char **lines, int width, int indent)
{
    FOR_EACH (line, lines)
        pager_add_wrapped(pager, STYLE_PLAIN, *line, width, indent);
    lines_free(lines);
}

static void add_notes(struct pager *pager, char **notes, int width)
{
    FOR_EACH (note, notes) {
        AUTO_FREE char *line = xformat("Note      %s", *note);
        pager_add_wrapped(pager, STYLE_STRONG, line, width, LABEL_WIDTH);
    }
    lines_free(notes);
}

static void list_summary(const struct model *model, struct pager *pager, int width)
{
    const struct profile *profile = model->profile;
    char **recording = NULL, **totals = NULL, **coverage = NULL;
    for (enum diff_end end = 0; model->sides && end < DIFF_ENDS; end++) {
        int64_t at = model->sides[end].at_ns;
        arrput(recording, xformat("%s       %s, at %s", end == DIFF_OLD ? "OLD" : "NEW",
                                  model->sides[end].path,
                                  at == FILTER_END    ? "its end"
                                  : at == FILTER_PEAK ? "its peak"
                                                      : units_time(at).text));
    }
    if (!model->sides)
        arrput(recording, xformat("Trace     %s", trace_path(model->traces[DIFF_NEW])));
    overview_recording(profile->summary, &recording);
    overview_rss(profile->summary, &profile->filter, &recording);
    for (size_t i = 0; i < FILTER_MAX_PATTERNS && model->filter.skips[i]; i++)
        arrput(recording, xformat("Folded    %s", model->filter.skips[i]));
    for (size_t i = 0; i < FILTER_MAX_PATTERNS && model->filter.own[i]; i++)
        arrput(recording, xformat("Own code  %s", model->filter.own[i]));
    overview_totals(profile->summary, &profile->filter, MOST_PROCESSES, &totals);
    overview_coverage(profile->summary, &coverage);

    pager_clear(pager);
    add_wrapped_lines(pager, recording, width, LABEL_WIDTH);
    add_notes(pager, notes_of(profile), width);
    pager_add(pager, STYLE_PLAIN, xstrdup(""));
    pager_add_table(pager, totals);
    pager_add(pager, STYLE_PLAIN, xstrdup(""));
    add_wrapped_lines(pager, coverage, width, 2);
}

static void prepare_summary(struct browser *browser, void *state)
{
    struct text *text = state;
    if (text->generation != browser->model.generation || text->width != browser->area.width)
        list_summary(&browser->model, &text->pager, browser->area.width);
    text->generation = browser->model.generation;
    text->width = browser->area.width;
}

static void prepare_help(struct browser *browser, void *state)
{
    struct pager *pager = pager_of(state);
    static const char *const marks[] = {
        "~ marks an estimate, and + after a line number means more lines than that one",
        "A row whose mark points up is further out than its indent can show",
    };
    pager_clear(pager);
    for (enum action action = ACTION_NONE + 1; action < ACTIONS; action++) {
        const struct binding *binding = keys_binding(action);
        char keys[KEYS_PER_ACTION * sizeof(struct units_text)] = "", *next = keys;
        for (int i = 0; i < KEYS_PER_ACTION && binding->keys[i]; i++)
            next = stpcpy(stpcpy(next, " "), keys_name(binding->keys[i]).text);
        if (keys_section(action))
            pager_add(pager, STYLE_STRONG, xstrdup(keys_section(action)));
        AUTO_FREE char *line = xformat(" %-*s%s", KEYS_WIDTH - 1, keys, binding->help);
        pager_add_wrapped(pager, STYLE_PLAIN, line, browser->area.width, KEYS_WIDTH);
    }
    pager_add(pager, STYLE_STRONG, xstrdup("Columns"));
    for (enum metric metric = 0; metric < METRICS; metric++)
        pager_add(pager, STYLE_PLAIN,
                  xformat("  %-7s%s", metric_table[metric].heading, metric_table[metric].help));
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        pager_add(pager, STYLE_PLAIN, xformat("  %s", marks[i]));
}

#define TEXT_OPERATIONS                                                                            \
    .hints = hints, .state_size = sizeof(struct text), .free = free_text, .pager = pager_of

static const struct hint hints[] = {{ACTION_PAGE_DOWN, "more"}, {ACTION_SEARCH, "search"}, {0}};

const struct view summary_view = {.title = "Summary", .prepare = prepare_summary, TEXT_OPERATIONS};
const struct view help_view = {.prepare = prepare_help, TEXT_OPERATIONS};

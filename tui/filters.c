#include "tui/filters.h"

#include <string.h>

#include "common/containers.h"

void filters_set_function(struct browser *browser, const char *pattern)
{
    struct filter filter = browser->model.filter;
    filter.function = *pattern ? model_keep(&browser->model, pattern) : NULL;
    view_filter(browser, &filter);
}

void filters_add_skip(struct browser *browser, const char *pattern)
{
    struct filter filter = browser->model.filter;
    size_t count = 0;
    while (count < FILTER_MAX_PATTERNS && filter.skips[count])
        count++;
    if (!*pattern)
        memset(filter.skips, 0, sizeof filter.skips);
    else if (count < FILTER_MAX_PATTERNS)
        filter.skips[count] = model_keep(&browser->model, pattern);
    else
        VIEW_SAY(browser, "There can be at most %d patterns; c clears them", FILTER_MAX_PATTERNS);
    view_filter(browser, &filter);
}

/* A time is about live bytes, whatever the order was before. */
static bool load_moment(struct browser *browser, const struct filter *filter, int64_t mark_ns)
{
    if (browser->model.sides)
        return FAIL(&browser->message, "To compare other moments, give them as FILE@TIME");
    browser->model.metric_is_users = false;
    return view_load(browser, filter, mark_ns);
}

bool filters_set_times(struct browser *browser, int64_t since_ns, int64_t until_ns, int64_t at_ns)
{
    struct filter filter = browser->model.filter;
    filter.since_ns = since_ns;
    filter.until_ns = until_ns;
    filter.at_ns = at_ns;
    return load_moment(browser, &filter, model_mark_time(&browser->model));
}

bool filters_mark(struct browser *browser, int64_t time_ns)
{
    struct filter filter = browser->model.filter;
    filter.at_ns = FILTER_END;
    return load_moment(browser, &filter, time_ns);
}

static void toggle_mark(struct browser *browser)
{
    struct model *model = &browser->model;
    if (model->mark)
        view_load(browser, &model->filter, NO_MARK);
    else if (model->sides || model_is_live(model) || model->filter.at_ns != FILTER_END)
        filters_mark(browser, model->profile->filter.at_ns);
    else
        VIEW_SAY(browser, "The recording has ended; mark a moment on the timeline instead");
}

static bool has_blocks(const struct summary *summary, enum kind kind)
{
    FOR_EACH (total, summary->totals)
        if (total->kind == kind && total->figures.count)
            return true;
    return false;
}

static enum kind next_kind(const struct profile *profile)
{
    enum kind kind = profile->filter.kind;
    do
        kind = (kind + 1) % KIND_COUNT;
    while (kind == KIND_CUSTOM && !has_blocks(profile->summary, kind));
    return kind;
}

bool filters_act(struct browser *browser, enum action action)
{
    struct filter filter = browser->model.filter;
    switch (action) {
    case ACTION_KIND:
        filter.kind = next_kind(browser->model.profile);
        view_filter(browser, &filter);
        return true;
    case ACTION_WRAPPERS:
        filter.keep_wrappers = !filter.keep_wrappers;
        if (view_filter(browser, &filter))
            VIEW_SAY(browser, "Allocator wrappers are %s",
                     filter.keep_wrappers ? "shown" : "folded into their callers");
        return true;
    case ACTION_PEAK:
        filters_set_times(browser, 0, FILTER_END,
                          filter.at_ns == FILTER_PEAK ? FILTER_END : FILTER_PEAK);
        return true;
    case ACTION_MARK:
        toggle_mark(browser);
        return true;
    case ACTION_CLEAR:
        filter = FILTER_ALL;
        filter.keep_wrappers = browser->model.filter.keep_wrappers;
        memcpy(filter.own, browser->model.filter.own, sizeof filter.own);
        view_load(browser, &filter, NO_MARK);
        return true;
    default:
        return false;
    }
}

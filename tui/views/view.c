#include "tui/views/view.h"

#include "db/analysis/search.h"

const struct view *view_get(enum view_id id)
{
    static const struct view *const views[VIEWS] = {
        [VIEW_TREE] = &tree_view,         [VIEW_SITES] = &sites_view,
        [VIEW_TIMELINE] = &timeline_view, [VIEW_FLAME] = &flame_view,
        [VIEW_SQL] = &sql_view,           [VIEW_SUMMARY] = &summary_view,
        [VIEW_LEAKS] = &leaks_view,       [VIEW_DETAILS] = &details_view,
        [VIEW_HELP] = &help_view,         [VIEW_PROCESSES] = &processes_view,
        [VIEW_THREADS] = &threads_view,   [VIEW_HOLDERS] = &holders_view,
        [VIEW_LOST] = &lost_view,         [VIEW_MEMORY] = &memory_view,
    };
    return views[id];
}

int view_tab_count(const struct browser *browser)
{
    return browser->model.has_scans ? TABS : VIEW_HOLDERS;
}

void view_show(struct browser *browser, enum view_id id)
{
    browser->current = id;
    if (id < TABS)
        browser->tab = id;
    if (view_get(id)->frame == view_selected_frame)
        browser->tree_view = id;
    if (view_get(id)->enter)
        view_get(id)->enter(browser, browser->states[id]);
}

struct selection *view_selection(struct browser *browser)
{
    struct model *model = &browser->model;
    struct selection *selection =
        &model->selections[browser->tree_view == VIEW_SITES ? SELECTION_SITES : SELECTION_TREE];
    selection_prepare(selection, model->profile, model->metric, busy_progress(&browser->busy));
    return selection;
}

const struct frame *view_frame(struct browser *browser)
{
    const struct view *view = view_get(browser->current);
    return view->frame ? view->frame(browser, browser->states[browser->current]) : NULL;
}

struct pager *view_pager(struct browser *browser)
{
    const struct view *view = view_get(browser->current);
    return view->pager ? view->pager(browser->states[browser->current]) : NULL;
}

bool view_load(struct browser *browser, const struct filter *filter, int64_t mark_ns)
{
    struct error error;
    return model_load(&browser->model, filter, mark_ns, &error) ||
           FAIL(&browser->message, "Nothing changed: %s", error.message);
}

bool view_filter(struct browser *browser, const struct filter *filter)
{
    return view_load(browser, filter, model_mark_time(&browser->model));
}

int view_heading_height(const struct browser *browser)
{
    return browser->area.height > 1;
}

void view_draw_empty(struct browser *browser, int row)
{
    const struct model *model = &browser->model;
    struct pen pen = draw_row(browser->area, row, STYLE_PLAIN);
    draw_format(&pen, STYLE_PLAIN, " No %s%s. The summary may say why; c clears the filters.",
                model->profile->is_difference ? "change" : "allocations",
                model_is_live(model) ? " yet" : "");
}

bool view_search_tree(struct browser *browser, void *state, const char *text, bool forward)
{
    (void)state;
    struct selection *selection = view_selection(browser);
    struct search_query query = {text, forward, !browser->unfolded, busy_progress(&browser->busy)};
    struct call_node *found = search_tree(selection->tree, selection->node, &query);
    if (found)
        selection_move(selection, found);
    return found;
}

const struct frame *view_selected_frame(struct browser *browser, void *state)
{
    (void)state;
    return selection_frame(view_selection(browser));
}

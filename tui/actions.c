#include "tui/actions.h"

#include "common/containers.h"
#include "db/analysis/outline.h"
#include "tui/filters.h"
#include "tui/views/source.h"

static void search(struct browser *browser, bool forward)
{
    const struct view *view = view_get(browser->current);
    char **history = browser->prompts[ASK_SEARCH].history;
    struct pager *pager = view_pager(browser);
    if (!history) {
        VIEW_SAY(browser, "Press / first, to say what to search for");
        return;
    }
    const char *text = arrlast(history);
    if (view->search ? !view->search(browser, browser->states[browser->current], text, forward)
                     : !pager || !pager_search(pager, text, forward))
        VIEW_SAY(browser, "%s: %s", browser->busy.cancelled ? "Cancelled" : "Not found", text);
}

static void ask(struct browser *browser, enum question question)
{
    const struct frame *frame = view_frame(browser);
    bool suggests = question != ASK_SEARCH && frame && !frame->artificial;
    browser->question = question;
    prompt_suggest(&browser->prompts[question], suggests ? frame->short_name : "");
}

void actions_answer(struct browser *browser, int key)
{
    enum question question = browser->question;
    struct prompt *prompt = &browser->prompts[question];
    if (key == '\r' || key == ESCAPE || key == CONTROL('c'))
        browser->question = ASK_NOTHING;
    if (key != '\r') {
        prompt_key(prompt, key);
        return;
    }
    prompt_remember(prompt);
    if (question == ASK_SEARCH)
        search(browser, true);
    else if (question == ASK_FUNCTION)
        filters_set_function(browser, prompt->text);
    else
        filters_add_skip(browser, prompt->text);
}

static void sort(struct model *model, int step)
{
    struct error why;
    do
        model->metric = (enum metric)(((int)model->metric + step + METRICS) % METRICS);
    while (!profile_has_metric(model->profile, model->metric, &why));
    model->metric_is_users = true;
}

/* Returns false if the action is not one on the selected tree. */
static bool arrange(struct browser *browser, enum action action)
{
    struct selection *selection = view_selection(browser);
    if (action == ACTION_INVERT && !selection->is_flat) {
        selection->direction = selection->direction == TOP_DOWN ? BOTTOM_UP : TOP_DOWN;
        selection_drop(selection);
    } else if (action == ACTION_GROUP) {
        selection->grouping = (selection->grouping + 1) % GROUPINGS;
        selection_drop(selection);
    } else if (action == ACTION_HEAVIEST) {
        selection_move(selection, outline_heaviest_path(selection->tree, selection->node,
                                                        busy_progress(&browser->busy)));
    } else if (action == ACTION_CHAINS) {
        browser->unfolded = !browser->unfolded;
    } else {
        return false;
    }
    return true;
}

static void edit(struct browser *browser)
{
    const struct frame *frame = view_frame(browser);
    model_release(&browser->model);
    if (frame)
        source_edit(frame, &browser->message);
    else
        VIEW_SAY(browser, "Select a line of code first");
}

/* The key of a view without a tab also closes it. */
static void toggle(struct browser *browser, enum view_id id)
{
    view_show(browser, browser->current == id ? browser->tab : id);
}

static bool go_to_view(struct browser *browser, enum action action)
{
    int tabs = view_tab_count(browser), step = action == ACTION_NEXT_VIEW ? 1 : tabs - 1;
    if (action >= ACTION_TREE && action < ACTION_TREE + TABS)
        view_show(browser, (enum view_id)(action - ACTION_TREE));
    else if (action == ACTION_NEXT_VIEW || action == ACTION_PREVIOUS_VIEW)
        view_show(browser, (enum view_id)(((int)browser->tab + step) % tabs));
    else if (action == ACTION_DETAILS)
        toggle(browser, VIEW_DETAILS);
    else if (action == ACTION_HELP)
        toggle(browser, VIEW_HELP);
    else if (action == ACTION_PROCESS || action == ACTION_THREAD)
        toggle(browser, action == ACTION_PROCESS ? VIEW_PROCESSES : VIEW_THREADS);
    else if ((action == ACTION_BACK || action == ACTION_QUIT) && browser->current >= TABS)
        view_show(browser, browser->tab);
    else
        return false;
    return true;
}

void actions_do(struct browser *browser, enum action action)
{
    const struct view *view = view_get(browser->current);
    struct pager *pager = view_pager(browser);
    if ((view->act && view->act(browser, browser->states[browser->current], action)) ||
        (pager && pager_act(pager, action)) || go_to_view(browser, action) ||
        (browser->current == browser->tree_view && arrange(browser, action)) ||
        filters_act(browser, action))
        return;
    switch (action) {
    case ACTION_SEARCH:
        ask(browser, ASK_SEARCH);
        break;
    case ACTION_FUNCTION:
        ask(browser, ASK_FUNCTION);
        break;
    case ACTION_SKIP:
        ask(browser, ASK_SKIP);
        break;
    case ACTION_NEXT:
    case ACTION_PREVIOUS:
        search(browser, action == ACTION_NEXT);
        break;
    case ACTION_SORT:
    case ACTION_SORT_BACK:
        sort(&browser->model, action == ACTION_SORT ? 1 : -1);
        break;
    case ACTION_NAMES:
        browser->whole_names = !browser->whole_names;
        break;
    case ACTION_EDIT:
        edit(browser);
        break;
    case ACTION_REDRAW:
        clearok(curscr, TRUE);
        break;
    case ACTION_SUSPEND:
        terminal_suspend();
        break;
    case ACTION_QUIT:
    case ACTION_EXIT:
        browser->quitting = true;
        break;
    default:
        break;
    }
}

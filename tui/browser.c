#include "tui/browser.h"

#include "common/clock.h"
#include "common/containers.h"
#include "tui/actions.h"
#include "tui/chrome.h"

/* A refresh that is slow comes less often, to leave the machine to the recorder and its target. */
enum { REST_PER_REFRESH = 4, WHEEL_STEPS = 3 };

static void click(struct browser *browser, struct input input)
{
    const struct view *view = view_get(browser->current);
    struct pager *pager = view_pager(browser);
    int row = input.y - browser->area.top;
    if (row < 0 || row >= browser->area.height)
        actions_do(browser, chrome_action_at(browser, input.y, input.x));
    else if (view->click && view->click(browser, browser->states[browser->current], row, input.x))
        return;
    else if (pager && pager_click(pager, input.y) && pager->has_cursor)
        actions_do(browser, ACTION_ENTER);
}

static void prepare(struct browser *browser)
{
    const struct view *view = view_get(browser->current);
    browser->area = chrome_area(browser);
    if (view->prepare)
        view->prepare(browser, browser->states[browser->current]);
}

static void handle(struct browser *browser, struct input input)
{
    const struct view *view = view_get(browser->current);
    if (input.key == SPECIAL(KEY_RESIZE))
        return;
    *browser->message.message = '\0';
    if (input.key == HANGUP) {
        browser->quitting = true;
    } else if (browser->question) {
        actions_answer(browser, input.key);
    } else if (input.key == CLICK) {
        click(browser, input);
    } else if (input.key == WHEEL_UP || input.key == WHEEL_DOWN) {
        for (int i = 0; i < WHEEL_STEPS; i++, prepare(browser))
            actions_do(browser, input.key == WHEEL_UP ? ACTION_UP : ACTION_DOWN);
    } else if (!view->key || !view->key(browser, browser->states[browser->current], input.key)) {
        actions_do(browser, keys_action(input.key));
    }
}

static void draw(struct browser *browser)
{
    const struct view *view = view_get(browser->current);
    erase();
    if (view->draw)
        view->draw(browser, browser->states[browser->current]);
    else
        pager_draw(view_pager(browser), browser->area);
    chrome_draw(browser);
    if (arrlen(browser->busy.typed) == 0)
        refresh();
}

static void load_again(struct browser *browser)
{
    struct model *model = &browser->model;
    struct error error;
    if (!model_load(model, &model->filter, model_mark_time(model), &error) &&
        !browser->busy.cancelled)
        VIEW_SAY(browser, "Not refreshed: %s", error.message);
}

static void loop(struct browser *browser)
{
    int64_t refresh_at = clock_now() + SECOND;
    while (!browser->quitting) {
        prepare(browser);
        model_release(&browser->model);
        draw(browser);
        int64_t now = clock_now(), rest = (now - browser->busy.began_at) * REST_PER_REFRESH;
        if (browser->busy.unasked)
            refresh_at = browser->busy.began_at + (rest > SECOND ? rest : SECOND);

        bool is_live = model_is_live(&browser->model);
        int wait = refresh_at > now ? (int)((refresh_at - now) / MILLISECOND) + 1 : 0;
        struct input input = busy_read(&browser->busy, is_live ? wait : -1);
        bool refreshes = input.key == NO_KEY && is_live && clock_now() >= refresh_at;
        busy_begin(&browser->busy, refreshes);
        if (refreshes)
            load_again(browser);
        else if (input.key != NO_KEY)
            handle(browser, input);
    }
}

static bool open_model(struct browser *browser, const struct browser_options *options,
                       struct error *error)
{
    struct model *model = &browser->model;
    *model = (struct model){
        .sides = options->sides,
        .metric = options->metric,
        .metric_is_users = options->metric != METRICS,
        .selections =
            {[SELECTION_TREE] = {.direction = options->direction, .grouping = GROUP_FUNCTION},
             [SELECTION_SITES] = {.direction = BOTTOM_UP, .grouping = GROUP_LINE, .is_flat = true}},
    };
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        if ((model->traces[end] = options->traces[end]))
            trace_set_progress(model->traces[end], busy_progress(&browser->busy));
    busy_begin(&browser->busy, false);
    return model_load(model, &options->filter, NO_MARK, error) &&
           (options->metric == METRICS ||
            profile_has_metric(model->profile, options->metric, error));
}

static void browser_free(struct browser *browser)
{
    for (enum view_id id = 0; id < VIEWS; id++) {
        if (view_get(id)->free)
            view_get(id)->free(browser->states[id]);
        free(browser->states[id]);
    }
    for (enum question question = 0; question < QUESTIONS; question++)
        prompt_free(&browser->prompts[question]);
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        if (browser->model.traces[end])
            trace_set_progress(browser->model.traces[end], (struct progress){0});
    model_free(&browser->model);
    busy_free(&browser->busy);
    free(browser);
}

bool browser_run(const struct browser_options *options, struct error *error)
{
    if (!terminal_start(error))
        return false;
    draw_start(options->ascii);
    struct browser *browser = xcalloc(1, sizeof *browser);
    for (enum view_id id = 0; id < VIEWS; id++)
        browser->states[id] = xcalloc(1, view_get(id)->state_size);
    bool opened = open_model(browser, options, error), cancelled = browser->busy.cancelled;
    if (opened && !options->sides && summary_is_only_scan(browser->model.profile->summary))
        view_show(browser, VIEW_HOLDERS);
    if (opened)
        loop(browser);
    terminal_stop();
    browser_free(browser);
    return opened || cancelled;
}

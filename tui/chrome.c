#include "tui/chrome.h"

#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/describe.h"
#include "db/describe/notes.h"
#include "db/read/names.h"

/* The least height of a screen that has each of these rows. */
enum { FOR_KEY_BAR = 4, FOR_TABS = 6, FOR_FILTER = 8, FOR_STATUS = 10 };

enum { MOST_BUTTONS = 16, ROOM_BESIDE_TABS = 12 };

struct button {
    enum action action;
    const char *label;
    int x, end;
};

/* Below this, the state and duration of an unfinished trace need the space between the tabs. */
enum { ROOMY_COLUMNS = 86 };

struct buttons {
    struct button items[MOST_BUTTONS];
    int count, end;
    bool is_tight; /* one space lies between two, and not two */
};

static struct units_text key_of(enum action action)
{
    return keys_name(keys_binding(action)->keys[0]);
}

static int button_width(struct hint hint)
{
    return (int)(strlen(key_of(hint.action).text) + strlen(hint.label)) + (*hint.label ? 3 : 2);
}

static void add_button(struct buttons *buttons, struct hint hint)
{
    int x = buttons->end;
    buttons->end += button_width(hint) - buttons->is_tight;
    buttons->items[buttons->count++] = (struct button){hint.action, hint.label, x, buttons->end};
}

/* Where the tabs of a scan do not fit, others that are not in use show their key alone. */
static struct buttons tabs(const struct browser *browser)
{
    static const enum view_id first_to_shrink[] = {VIEW_FLAME, VIEW_TIMELINE, VIEW_SQL, VIEW_SITES};
    bool is_shrunk[TABS] = {0};
    bool is_tight =
        COLS < ROOMY_COLUMNS && browser->model.profile->summary->state != TRACE_FINISHED;
    for (size_t shrunk = 0;; shrunk++) {
        struct buttons buttons = {.is_tight = is_tight};
        for (int id = 0; id < view_tab_count(browser); id++)
            add_button(&buttons,
                       (struct hint){(enum action)(ACTION_TREE + id),
                                     is_shrunk[id] ? "" : view_get((enum view_id)id)->title});
        if (!browser->model.has_scans || buttons.end + ROOM_BESIDE_TABS <= COLS ||
            shrunk == COUNT_OF(first_to_shrink))
            return buttons;
        is_shrunk[first_to_shrink[shrunk]] = first_to_shrink[shrunk] != browser->tab;
    }
}

static const char *typing_hints(const struct browser *browser)
{
    const struct view *view = view_get(browser->current);
    return view->typing_hints ? view->typing_hints(browser->states[browser->current]) : NULL;
}

/* The ways to get help and to get out are there however narrow the screen is. */
static struct buttons key_bar(const struct browser *browser)
{
    struct hint help = {ACTION_HELP, "help"};
    struct hint quit = {ACTION_QUIT, browser->current < TABS ? "quit" : "back"};
    struct buttons buttons = {0};
    if (typing_hints(browser))
        return buttons;
    for (const struct hint *hint = view_get(browser->current)->hints; hint && hint->action; hint++)
        if (buttons.count + 2 < MOST_BUTTONS &&
            buttons.end + button_width(*hint) + button_width(help) + button_width(quit) <= COLS)
            add_button(&buttons, *hint);
    add_button(&buttons, help);
    add_button(&buttons, quit);
    return buttons;
}

enum action chrome_action_at(struct browser *browser, int y, int x)
{
    struct buttons buttons = y == 0 ? tabs(browser) : key_bar(browser);
    for (int i = 0; i < buttons.count && (y == 0 || y == LINES - 1); i++)
        if (x >= buttons.items[i].x && x < buttons.items[i].end)
            return buttons.items[i].action;
    return ACTION_NONE;
}

static struct pen screen_row(int y, enum style style)
{
    return draw_row((struct area){0, LINES, COLS}, y, style);
}

static void draw_tabs(const struct browser *browser)
{
    const struct summary *summary = browser->model.profile->summary;
    struct pen pen = screen_row(0, STYLE_PLAIN);
    struct buttons buttons = tabs(browser);
    for (int i = 0; i < buttons.count; i++)
        draw_format(&pen, i == (int)browser->tab ? STYLE_SELECTED : STYLE_PLAIN, " %s%s%s%s",
                    key_of(buttons.items[i].action).text, *buttons.items[i].label ? " " : "",
                    buttons.items[i].label, buttons.is_tight ? "" : " ");
    AUTO_FREE char *program = summary_program(summary->command);
    AUTO_FREE char *what =
        xformat(" %s", summary->state == TRACE_FINISHED ? program : describe_state(summary));
    AUTO_FREE char *duration = xformat(", %s", units_time(summary->duration_ns).text);
    if (!summary_is_only_scan(summary) &&
        pen.x + draw_width(what) + draw_width(duration) <= pen.end)
        lines_extend(&what, "%s", duration);
    draw_at_right(&pen, summary->state == TRACE_FINISHED ? STYLE_STRONG : STYLE_WARNING, what);
}

static void draw_filter(const struct browser *browser)
{
    const struct model *model = &browser->model;
    const struct profile *profile = model->profile;
    struct pen pen = screen_row(1, STYLE_PLAIN);
    char **sentences = notes_of(profile);
    ptrdiff_t notes = arrlen(sentences);
    lines_free(sentences);
    AUTO_FREE char *remark = profile->summary->lost_events
                                 ? xstrdup("lost events: see Summary")
                                 : xformat("%td note%s in Summary", notes, notes == 1 ? "" : "s");
    if (notes)
        draw_at_right(&pen, profile->summary->lost_events ? STYLE_WARNING : STYLE_PLACE, remark);

    struct filter filter = profile->filter;
    if (model->sides)
        filter.at_ns = FILTER_END;
    AUTO_FREE char *description = describe_filter(&filter);
    draw_format(&pen, STYLE_STRONG, " %s%s", description, model->sides ? ", NEW less OLD" : "");
    if (model->mark)
        draw_format(&pen, STYLE_STRONG, ", growth since %s", units_time(model->mark->time_ns).text);
    const char *separator = ":";
    if (profile_usual_metric(profile) == METRIC_PEAK) {
        draw_format(&pen, STYLE_PLAIN, ": peak %s",
                    describe_figure(profile, &profile->total, METRIC_PEAK).text);
        separator = ",";
    }
    draw_format(&pen, STYLE_PLAIN, "%s live %s", separator,
                describe_figure(profile, &profile->total, METRIC_LIVE).text);
    AUTO_FREE char *count =
        xformat(", %s %s", describe_figure(profile, &profile->total, METRIC_COUNT).text,
                profile->filter.holders ? "blocks" : "allocations");
    if (pen.x + draw_width(count) <= pen.end)
        draw_text(&pen, STYLE_PLAIN, count);
}

/* The rows that a whole name takes, up to half of the screen. */
static int name_height(struct browser *browser)
{
    const struct frame *frame = view_frame(browser);
    if (!browser->whole_names || !frame || LINES < FOR_STATUS)
        return 0;
    return (int)clamp((draw_width(frame->name) + COLS - 1) / COLS, 1, LINES / 2 - 2);
}

struct area chrome_area(struct browser *browser)
{
    int top = (LINES >= FOR_TABS) + (LINES >= FOR_FILTER);
    int bottom = (LINES >= FOR_KEY_BAR) + (LINES >= FOR_STATUS) + name_height(browser);
    return (struct area){top, LINES - top - bottom, COLS};
}

static void draw_status(struct browser *browser)
{
    const struct frame *frame = view_frame(browser);
    if (!frame || LINES < FOR_STATUS)
        return;
    int top = browser->area.top + browser->area.height;
    for (int y = top; y < LINES - 2; y++) {
        struct pen pen = screen_row(y, STYLE_PLAIN);
        draw_piece(&pen, STYLE_STRONG, frame->name, (y - top) * COLS);
    }
    struct pen pen = screen_row(LINES - 2, STYLE_PLAIN);
    if (browser->whole_names && frame->file) {
        draw_format(&pen, STYLE_PLACE, "%s:%d", frame->file, frame->line);
        return;
    }
    draw_format(&pen, STYLE_STRONG, "%s  ", frame->short_name);
    if (frame->file)
        draw_format(&pen, STYLE_PLACE, "%s  ", describe_frame_place(frame).text);
    if (frame->module && pen.x + draw_width(names_base(frame->module)) <= pen.end)
        draw_text(&pen, STYLE_PLAIN, names_base(frame->module));
}

static void draw_key_bar(const struct browser *browser)
{
    struct pen pen = screen_row(LINES - 1, STYLE_HEADING);
    struct buttons buttons = key_bar(browser);
    if (typing_hints(browser))
        draw_text(&pen, STYLE_HEADING, typing_hints(browser));
    for (int i = 0; i < buttons.count; i++) {
        draw_format(&pen, STYLE_STRONG, " %s", key_of(buttons.items[i].action).text);
        draw_format(&pen, STYLE_HEADING, " %s ", buttons.items[i].label);
    }
}

void chrome_draw(struct browser *browser)
{
    static const char *const questions[QUESTIONS] = {
        [ASK_SEARCH] = "Search: ",
        [ASK_FUNCTION] = "Only stacks through: ",
        [ASK_SKIP] = "Fold into callers: ",
    };
    if (LINES >= FOR_TABS)
        draw_tabs(browser);
    if (LINES >= FOR_FILTER)
        draw_filter(browser);
    if (LINES >= FOR_KEY_BAR)
        draw_key_bar(browser);
    draw_status(browser);
    if (browser->question) {
        prompt_draw(&browser->prompts[browser->question], screen_row(LINES - 1, STYLE_PLAIN),
                    questions[browser->question]);
    } else if (*browser->message.message) {
        struct pen pen = screen_row(LINES - 1 - (LINES >= FOR_STATUS), STYLE_PLAIN);
        draw_text(&pen, STYLE_WARNING, browser->message.message);
    }
}

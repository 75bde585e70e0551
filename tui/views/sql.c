/* A prompt for SQL, above the rows of the last query or else the list of views. */
#include <string.h>

#include "common/containers.h"
#include "db/describe/table.h"
#include "db/read/sql.h"
#include "tui/views/view.h"

enum { MOST_ROWS = 10000, MOST_CELL_BYTES = 2000 };

struct console {
    struct prompt prompt;
    bool is_typing; /* or else the keys move through the rows */
    struct pager pager;
    struct error outcome; /* of the last query */
    bool failed;
    /* While a query runs: */
    struct table table;
    int64_t rows;
    int width;
};

static void begin_table(void *context, const char *const *names, size_t count)
{
    struct console *console = context;
    console->table = (struct table){.columns = count};
    for (size_t i = 0; i < count; i++)
        table_add(&console->table, names[i], false);
}

static bool add_row(void *context, const struct sql_value *values)
{
    struct console *console = context;
    if (console->rows++ == MOST_ROWS)
        return false;
    for (size_t i = 0; i < console->table.columns; i++) {
        const char *text = values[i].type == SQL_NULL ? "NULL" : values[i].text;
        AUTO_FREE char *cell =
            xformat("%.*s%s", MOST_CELL_BYTES, text, strlen(text) > MOST_CELL_BYTES ? "..." : "");
        table_add(&console->table, cell, values[i].type == SQL_NUMBER);
    }
    return true;
}

static void end_table(void *context)
{
    struct console *console = context;
    char **lines = NULL;
    table_drain(&console->table, &lines);
    table_free(&console->table);
    pager_add_table(&console->pager, lines);
}

static bool add_view(void *context, const struct sql_value *values)
{
    struct console *console = context;
    AUTO_FREE char *line = xformat("%-10s %s", values[0].text, values[1].text);
    pager_add_wrapped(&console->pager, STYLE_PLAIN, line, console->width, 11);
    return true;
}

/* Runs the prompt's text, which stays there to be mended if it fails. */
static void run(struct browser *browser, struct console *console)
{
    struct trace *trace = browser->model.traces[DIFF_NEW];
    const char *text = console->prompt.text;
    struct sql_sink views = {.row = add_view, .context = console};
    struct sql_sink rows = {begin_table, add_row, end_table, console};
    struct error error;
    pager_clear(&console->pager);
    console->pager = (struct pager){.has_heading = *text};
    console->rows = 0;
    console->width = browser->area.width;
    prompt_remember(&console->prompt);
    console->failed =
        *text ? !sql_run(trace, text, &rows, &error) : !sql_list_views(trace, &views, &error);
    if (console->failed) {
        pager_add_wrapped(&console->pager, STYLE_WARNING, error.message, console->width, 0);
        error_set(&console->outcome, browser->busy.cancelled ? "Cancelled" : "Failed");
        return;
    }
    if (!*text)
        error_set(&console->outcome, "Views and columns; an empty query lists them again");
    else if (console->rows > MOST_ROWS)
        error_set(&console->outcome, "The first %s rows ('alloctrace sql' gives all): %s",
                  units_count(MOST_ROWS).text, text);
    else
        error_set(&console->outcome, "%s row%s: %s", units_count(console->rows).text,
                  console->rows == 1 ? "" : "s", text);
    prompt_set(&console->prompt, "");
}

static void enter(struct browser *browser, void *state)
{
    struct console *console = state;
    console->is_typing = true;
    if (!*console->outcome.message)
        run(browser, console);
}

static void draw(struct browser *browser, void *state)
{
    struct console *console = state;
    struct area area = browser->area;
    struct pen pen = draw_row(area, 0, STYLE_PLAIN);
    if (console->is_typing)
        prompt_draw(&console->prompt, pen, "sql> ");
    else
        draw_format(&pen, STYLE_PLAIN, "sql> %s", console->prompt.text);
    pen = draw_row(area, 1, STYLE_HEADING);
    draw_text(&pen, STYLE_HEADING, console->outcome.message);
    int header = area.height > 2 || console->is_typing ? 2 : 0;
    pager_draw(&console->pager, (struct area){area.top + header, area.height - header, area.width});
}

static bool take_key(struct browser *browser, void *state, int key)
{
    struct console *console = state;
    bool is_sideways = key == SPECIAL(KEY_LEFT) || key == SPECIAL(KEY_RIGHT);
    if (!console->is_typing || (is_sideways && !*console->prompt.text))
        return false;
    if (key == '\r')
        run(browser, console);
    else if (key == ESCAPE || (key == CONTROL('c') && !*console->prompt.text))
        console->is_typing = false;
    else if (key == CONTROL('c'))
        prompt_set(&console->prompt, "");
    else
        return prompt_key(&console->prompt, key);
    return true;
}

static bool act(struct browser *browser, void *console, enum action action)
{
    if (action == ACTION_ENTER)
        enter(browser, console);
    return action == ACTION_ENTER;
}

static struct pager *pager_of(void *console)
{
    return &((struct console *)console)->pager;
}

static const char *typing_hints(void *console)
{
    return ((struct console *)console)->is_typing
               ? " Enter run  Up history  PgDn scroll  Tab next view  Esc leave the prompt"
               : NULL;
}

static void free_console(void *state)
{
    struct console *console = state;
    prompt_free(&console->prompt);
    pager_clear(&console->pager);
}

const struct view sql_view = {
    .title = "SQL",
    .hints = (const struct hint[]){{ACTION_ENTER, "type a query"}, {ACTION_SEARCH, "search"}, {0}},
    .typing_hints = typing_hints,
    .state_size = sizeof(struct console),
    .free = free_console,
    .enter = enter,
    .draw = draw,
    .pager = pager_of,
    .key = take_key,
    .act = act,
};

#include "tui/views/entries.h"

#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/tails.h"
#include "db/describe/describe.h"
#include "db/describe/notes.h"

enum { DETAIL_INDENT = 8, LABEL_WIDTH = 6 };

static void clear_lines(struct entries *entries)
{
    pager_clear(&entries->pager);
    arrfree(entries->lines);
}

void entries_free(struct entries *entries)
{
    clear_lines(entries);
    hmfree(entries->open);
    profile_free(entries->profile);
}

static void add_line(struct entries *entries, enum style style, char *text, struct entry_line line)
{
    pager_add(&entries->pager, style, text);
    arrput(entries->lines, line);
}

bool entries_add(struct entries *entries, int64_t key, enum style style, char *text, uint32_t link)
{
    add_line(entries, style, text, (struct entry_line){key, link, true});
    return entries_is_open(entries, key);
}

static void add_detail(struct entries *entries, char *text, uint32_t link)
{
    struct entry_line line = {arrlast(entries->lines).key, link, false};
    add_line(entries, STYLE_PLACE, xformat("%*s%s", DETAIL_INDENT, "", text), line);
    free(text);
}

void entries_add_detail(struct entries *entries, char *text)
{
    add_detail(entries, text, arrlast(entries->lines).link);
}

void entries_add_text(struct entries *entries, enum style style, char *text)
{
    add_line(entries, style, text, (struct entry_line){.key = NO_ENTRY});
}

void entries_add_stack(struct entries *entries, uint32_t link)
{
    for (int depth = 0; link; link = entries->profile->links[link].caller, depth++) {
        const struct frame *frame = profile_frame(entries->profile, link);
        add_detail(
            entries,
            xformat("%3d  %s  %s", depth, frame->short_name, describe_frame_place(frame).text),
            link);
    }
}

void entries_add_callers(struct entries *entries, uint32_t link)
{
    char *callers = describe_callers(entries->profile, link, TAILS_USUAL_FRAMES);
    if (callers)
        entries_add_detail(entries, callers);
}

void entries_add_wrapped(struct entries *entries, enum style style, const char *text, int width,
                         int hanging)
{
    pager_add_wrapped(&entries->pager, style, text, width, hanging);
    while (arrlen(entries->lines) < arrlen(entries->pager.lines))
        arrput(entries->lines, (struct entry_line){.key = NO_ENTRY});
}

void entries_add_notes(struct entries *entries, int width)
{
    char **notes = notes_of(entries->profile);
    FOR_EACH (note, notes) {
        AUTO_FREE char *line = xformat("Note  %s", *note);
        entries_add_wrapped(entries, STYLE_PLAIN, line, width, LABEL_WIDTH);
    }
    lines_free(notes);
}

bool entries_is_open(struct entries *entries, int64_t key)
{
    return hmget(entries->open, key);
}

void entries_set_open(struct entries *entries, int64_t key, bool open)
{
    hmput(entries->open, key, open);
    entries->width = 0;
}

static const struct entry_line *selected_line(const struct entries *entries)
{
    ptrdiff_t index = entries->pager.list.selected;
    return index >= 0 && index < arrlen(entries->lines) ? &entries->lines[index] : NULL;
}

int64_t entries_selected(const struct entries *entries)
{
    const struct entry_line *line = selected_line(entries);
    return line ? line->key : NO_ENTRY;
}

void entries_select(struct entries *entries, int64_t key)
{
    entries->wanted_key = key;
    entries->is_wanted = true;
    entries->width = 0;
}

/* If a key stops a refresh, the old lines stay. */
static void load_anew(struct browser *browser, struct entries *entries, entries_loader *load)
{
    struct profile *profile = NULL;
    struct error error;
    entries->generation = browser->model.generation;
    bool ok = load(browser, entries, &profile, &error);
    if (!ok) {
        profile_free(profile);
        profile = NULL;
        if (entries->profile && browser->busy.unasked && browser->busy.cancelled)
            return;
        clear_lines(entries);
        AUTO_FREE char *why = xformat("Not shown: %s.", error.message);
        entries_add_wrapped(entries, STYLE_PLAIN, why, browser->area.width, 0);
    }
    profile_free(entries->profile);
    entries->profile = profile;
    entries->pager.has_cursor = entries->pager.has_heading = ok;
    entries->width = 0;
}

/* The first line of the entry with this key; or of any, for NO_ENTRY; or -1. */
static ptrdiff_t find_entry(const struct entries *entries, int64_t key)
{
    FOR_EACH (line, entries->lines)
        if (line->is_first && (line->key == key || key == NO_ENTRY))
            return line - entries->lines;
    return -1;
}

void entries_prepare(struct browser *browser, void *state, entries_loader *load,
                     void (*list)(struct browser *browser, void *state))
{
    struct entries *entries = state;
    if (entries->generation != browser->model.generation)
        load_anew(browser, entries, load);
    if (!entries->profile || entries->width == browser->area.width)
        return;
    ptrdiff_t *cursor = &entries->pager.list.selected;
    int64_t key = entries->is_wanted ? entries->wanted_key : entries_selected(entries);
    ptrdiff_t within =
        entries->is_wanted || key == NO_ENTRY ? 0 : *cursor - find_entry(entries, key);
    clear_lines(entries);
    list(browser, state);
    if ((key != NO_ENTRY || *cursor <= 0) && find_entry(entries, key) >= 0)
        *cursor = find_entry(entries, key) + within;
    entries->width = browser->area.width;
    entries->is_wanted = false;
}

struct pager *entries_pager(void *state)
{
    return &((struct entries *)state)->pager;
}

bool entries_act(struct browser *browser, void *state, enum action action)
{
    (void)browser;
    struct entries *entries = state;
    int64_t key = entries_selected(entries);
    if (key == NO_ENTRY ||
        (action != ACTION_ENTER && action != ACTION_TOGGLE && action != ACTION_DETAILS))
        return false;
    entries_set_open(entries, key, !entries_is_open(entries, key));
    entries_select(entries, key);
    return true;
}

const struct frame *entries_frame(struct browser *browser, void *state)
{
    (void)browser;
    const struct entries *entries = state;
    const struct entry_line *line = selected_line(entries);
    return line && line->link ? profile_frame(entries->profile, line->link) : NULL;
}

/* A view is a table of operations, and these are the things that views share. */
#pragma once

#include "tui/busy.h"
#include "tui/model.h"
#include "tui/widgets/pager.h"
#include "tui/widgets/prompt.h"

/* Those with a tab come first, in the order of their keys. */
enum view_id {
    VIEW_TREE,
    VIEW_SITES,
    VIEW_TIMELINE,
    VIEW_FLAME,
    VIEW_SQL,
    VIEW_SUMMARY,
    VIEW_LEAKS,
    VIEW_HOLDERS,
    VIEW_LOST,
    VIEW_MEMORY,
    VIEW_DETAILS,
    VIEW_HELP,
    VIEW_PROCESSES,
    VIEW_THREADS,
    VIEWS,
    TABS = VIEW_DETAILS,
};

/* What the bottom line is asking for. */
enum question { ASK_NOTHING, ASK_SEARCH, ASK_FUNCTION, ASK_SKIP, QUESTIONS };

struct browser {
    struct model model;
    struct busy busy;
    enum view_id current;
    enum view_id tab;       /* the last view with a tab, which the others go back to */
    enum view_id tree_view; /* the last view with a selection */
    void *states[VIEWS];
    struct area area; /* of the current view */
    bool unfolded;    /* start-up frames and chains each have a row */
    bool whole_names;
    bool quitting;
    enum question question;
    struct prompt prompts[QUESTIONS];
    struct error message; /* shown until the next key */
};

/* Each operation is given the view's own state, which starts as zeros. Any may be NULL. */
struct view {
    const char *title;
    const struct hint *hints;
    /* What the key bar says instead while letters are typed as text, or else NULL. */
    const char *(*typing_hints)(void *state);
    size_t state_size;
    void (*free)(void *state);
    /* The user has come to the view. */
    void (*enter)(struct browser *browser, void *state);
    /* Does all that may be slow. It comes before each `draw`, and between any two keys. */
    void (*prepare)(struct browser *browser, void *state);
    void (*draw)(struct browser *browser, void *state);
    /* The text that stands in for `draw`, `act`, `click` and `search` where they do nothing. */
    struct pager *(*pager)(void *state);
    /* These return whether they dealt with it. `key` sees a key before the key map does. */
    bool (*key)(struct browser *browser, void *state, int key);
    bool (*act)(struct browser *browser, void *state, enum action action);
    bool (*click)(struct browser *browser, void *state, int row, int column);
    /* Returns whether there is a match. */
    bool (*search)(struct browser *browser, void *state, const char *text, bool forward);
    /* The frame under the cursor, or NULL. */
    const struct frame *(*frame)(struct browser *browser, void *state);
};

extern const struct view tree_view, sites_view, timeline_view, flame_view, sql_view, summary_view,
    leaks_view, holders_view, lost_view, memory_view, details_view, help_view, processes_view,
    threads_view;

const struct view *view_get(enum view_id id);

/* How many views have a tab: those of a scan have one only if the trace has a scan. */
int view_tab_count(const struct browser *browser);

void view_show(struct browser *browser, enum view_id id);

/* The selection of the last view that has one, with its tree made and sorted. */
struct selection *view_selection(struct browser *browser);

/* The frame under the cursor of the current view, or NULL. */
const struct frame *view_frame(struct browser *browser);

/* The pager of the current view, or NULL. */
struct pager *view_pager(struct browser *browser);

/* As model_load, but tells the user of a failure. */
bool view_load(struct browser *browser, const struct filter *filter, int64_t mark_ns);

/* The same, with the mark as it is. */
bool view_filter(struct browser *browser, const struct filter *filter);

/* The rows that a view's heading takes: one, or none if that is all there is. */
int view_heading_height(const struct browser *browser);

/* Says, on this row of the view's area, that there is nothing to show. */
void view_draw_empty(struct browser *browser, int row);

#define VIEW_SAY(browser, ...) error_set(&(browser)->message, __VA_ARGS__)

/* Operations for views of the selection. */
bool view_search_tree(struct browser *browser, void *state, const char *text, bool forward);
const struct frame *view_selected_frame(struct browser *browser, void *state);

/* The key map. The help and the key bar are made from it. */
#pragma once

#include "common/units.h"

enum action {
    ACTION_NONE,
    /* Moving */
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_HOME,
    ACTION_END,
    ACTION_ENTER,
    ACTION_TOGGLE,
    ACTION_BACK,
    ACTION_SEARCH,
    ACTION_NEXT,
    ACTION_PREVIOUS,
    /* Views, those with a tab first, in the order of their tabs */
    ACTION_TREE,
    ACTION_SITES,
    ACTION_TIMELINE,
    ACTION_FLAME,
    ACTION_SQL,
    ACTION_SUMMARY,
    ACTION_LEAKS,
    ACTION_HOLDERS,
    ACTION_LOST,
    ACTION_MEMORY,
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_DETAILS,
    ACTION_EDIT,
    /* Arranging */
    ACTION_SORT,
    ACTION_SORT_BACK,
    ACTION_INVERT,
    ACTION_GROUP,
    ACTION_HEAVIEST,
    ACTION_CHAINS,
    ACTION_NAMES,
    ACTION_WRAPPERS,
    ACTION_SKIP,
    /* Filters */
    ACTION_FUNCTION,
    ACTION_PROCESS,
    ACTION_THREAD,
    ACTION_KIND,
    ACTION_PEAK,
    ACTION_MARK,
    ACTION_CLEAR,
    /* The browser itself */
    ACTION_HELP,
    ACTION_REDRAW,
    ACTION_SUSPEND,
    ACTION_QUIT,
    ACTION_EXIT,
    ACTIONS
};

enum { KEYS_PER_ACTION = 3 };

struct binding {
    int keys[KEYS_PER_ACTION]; /* NO_KEY after the last */
    const char *help;
};

/* An entry of the key bar. A list of them ends with ACTION_NONE. */
struct hint {
    enum action action;
    const char *label;
};

const struct binding *keys_binding(enum action action);
enum action keys_action(int key);

/* The heading to put above this action in the help, or NULL. */
const char *keys_section(enum action action);

/* Such as "q", "Enter" or "^F". */
struct units_text keys_name(int key);

/* The keys that change which blocks all views show. A failure is told to the user. */
#pragma once

#include "tui/views/view.h"

/* Returns false if the action is not one of these. */
bool filters_act(struct browser *browser, enum action action);

/* An empty pattern takes away the filter, or all patterns to skip. */
void filters_set_function(struct browser *browser, const char *pattern);
void filters_add_skip(struct browser *browser, const char *pattern);

/* Shows what was allocated in a range and live at a moment, as in `struct filter`. */
bool filters_set_times(struct browser *browser, int64_t since_ns, int64_t until_ns, int64_t at_ns);

/* Shows growth since a time, or since now for FILTER_END. */
bool filters_mark(struct browser *browser, int64_t time_ns);

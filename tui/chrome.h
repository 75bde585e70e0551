/* The rows around a view: tabs, the filter, a status line and the key bar, as far as they fit. */
#pragma once

#include "tui/views/view.h"

/* The rows that are left for the view; at least one. */
struct area chrome_area(struct browser *browser);

/* Call it after the view has drawn, since on a tiny screen a question covers a row of that. */
void chrome_draw(struct browser *browser);

/* What a click on a tab or on the key bar asks for, or ACTION_NONE. */
enum action chrome_action_at(struct browser *browser, int y, int x);
